"""The list of stages, and those that come before and after the prior."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from planargs.core.errors import PlanargsError
from planargs.core.files import read_arrays, read_json, write_json
from planargs.core.progress import track
from planargs.pipeline import capture_stages, depth_stages, prior_stages
from planargs.pipeline.job import CHECKPOINT_FILE, GAUSSIANS_FILE, Job, Product, Stage
from planargs.pipeline.settings import completed_section
from planargs.pipeline.workspace import stage_key
from planargs.scene.gaussians import save_gaussians
from planargs.scene.mesh import write_mesh

_SMALLER_MAPS = "Lower --stereo.focal-length, or use fewer photos"
_FEWER_GAUSSIANS = "Lower --train.max-gaussians"
_COARSER_MESH = "Raise --mesh.voxel"


def _train(job: Job) -> Product:
    from planargs.train.loop import train

    device, checkpoint = job.device, _claim_checkpoint(job)
    gaussians = train(job.scene, job.prior, job.settings.train, device, checkpoint)
    facts = {"device": device, "gaussians": len(gaussians.positions)}
    return Product({GAUSSIANS_FILE: partial(save_gaussians, gaussians=gaussians)}, facts)


def _claim_checkpoint(job: Job) -> Path:
    """Its path. The checkpoint of another training goes."""
    from planargs.train.state import FORMAT as CHECKPOINT_FORMAT

    checkpoint, owner = job.out / CHECKPOINT_FILE, job.out / "cache/checkpoint.json"
    wanted = asdict(job.settings.train)
    accepted = [wanted]
    with suppress(FileNotFoundError, PlanargsError):
        # An earlier version made its key from fewer settings.
        stored = read_arrays(checkpoint, CHECKPOINT_FORMAT)[0]["settings"]
        accepted += [stored] * (completed_section("train", {"train": stored}) == wanted)
    revision = STAGES["train"].revision
    keys = [stage_key("train", revision, job.source, {"train": values}) for values in accepted]
    if not owner.exists() or read_json(owner) not in keys:
        checkpoint.unlink(missing_ok=True)
    write_json(owner, keys[0])
    return checkpoint


def _export_splats(job: Job) -> Product:
    from planargs.scene.splat_file import write_splats

    frame = job.scene.frame
    write = partial(write_splats, gaussians=job.gaussians, frame=frame)
    return Product({"splats.ply": write}, {"splats_offset": frame.float32_offset.tolist()})


def _mesh_splats(job: Job) -> Product:
    from planargs.mesh.surface import fusion_cameras
    from planargs.render.views import render_views

    cameras = fusion_cameras(job.scene, job.prior)
    views = track("Rendering depth", render_views(job.gaussians, cameras, job.device), len(cameras))
    return _mesh(job, (view.depth for view in views), "mesh.ply")


def _mesh_prior(job: Job) -> Product:
    return _mesh(job, (view.depth for view in job.prior.views), "mesh-prior.ply")


def _mesh(job: Job, depths: Iterable[np.ndarray], name: str) -> Product:
    from planargs.mesh.surface import final_mesh

    mesh = final_mesh(job.scene, job.prior, depths, job.settings.mesh)
    return Product({name: partial(write_mesh, mesh=mesh)}, {"triangles": len(mesh.faces)})


STAGES = {
    "unpack": Stage(None, None, capture_stages.unpack_archive, capture_stages.archive_inputs),
    "frames": Stage(
        "unpack",
        None,
        capture_stages.take_frames,
        capture_stages.frame_inputs,
        saving="Export the video at a smaller size",
    ),
    "poses": Stage(
        "frames",
        None,
        capture_stages.find_poses,
        capture_stages.pose_inputs,
        saving="Use fewer photos",
    ),
    "scene": Stage("poses", "photos", capture_stages.read_photos, capture_stages.scene_inputs),
    "estimate": Stage(
        "scene",
        "models",
        depth_stages.estimate_depth,
        depth_stages.estimate_inputs,
        saving="Lower --models.key-views, or use --depth stereo",
    ),
    "depth": Stage(
        "estimate",
        "stereo",
        depth_stages.measure_depth,
        depth_stages.depth_inputs,
        saving=_SMALLER_MAPS,
    ),
    "regions": Stage(
        "depth",
        "models",
        prior_stages.find_regions,
        prior_stages.region_inputs,
        saving='Lower --models.key-views, or use --prompts ""',
    ),
    "planes": Stage(
        "regions", "planes", prior_stages.find_planes, revision=2, saving=_SMALLER_MAPS
    ),
    "pictures": Stage("planes", None, prior_stages.draw_pictures, saving="Leave out --vis"),
    "train": Stage("planes", "train", _train, saving=f"{_FEWER_GAUSSIANS} or --photos.max-pixels"),
    "splats": Stage("train", None, _export_splats, saving=_FEWER_GAUSSIANS),
    "mesh": Stage("splats", "mesh", _mesh_splats, saving=_COARSER_MESH),
    "mesh-prior": Stage("planes", "mesh", _mesh_prior, saving=_COARSER_MESH),
}
PREPROCESSING = ("unpack", "frames", "poses", "scene", "estimate", "depth", "regions", "planes")
