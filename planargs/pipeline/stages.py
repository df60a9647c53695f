"""The list of stages, and those that come before and after the prior."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from planargs.core.errors import PlanargsError
from planargs.core.files import read_arrays, read_json, write_json
from planargs.core.progress import note, track
from planargs.pipeline import prior_stages
from planargs.pipeline.job import CHECKPOINT_FILE, GAUSSIANS_FILE, SCENE_FILE, Job, Product, Stage
from planargs.pipeline.settings import completed_section
from planargs.pipeline.workspace import stage_key
from planargs.scene.gaussians import save_gaussians
from planargs.scene.mesh import write_mesh
from planargs.scene.scene import save_scene

_NAMES_SHOWN = 3
_SMALLER_MAPS = "Lower --stereo.focal-length, or use fewer photos"
_FEWER_GAUSSIANS = "Lower --train.max-gaussians"
_COARSER_MESH = "Raise --mesh.voxel"


def _read_photos(job: Job) -> Product:
    from planargs.capture.build import build_scene
    from planargs.capture.capture import read_capture
    from planargs.capture.colmap_export import write_colmap
    from planargs.depth.poses import refine_poses

    capture = read_capture(job.photos)
    note(f"Found {len(capture.photos)} posed photos: {capture.source}.")
    if capture.skipped:
        more = len(capture.skipped) - _NAMES_SHOWN
        rest = f"; and {more} more, listed in report.json" if more > 0 else ""
        note(f"Skipped {'; '.join(capture.skipped[:_NAMES_SHOWN])}{rest}.")
    given = build_scene(capture, job.settings.photos.max_pixels, job.holdout)
    scene = refine_poses(given) if job.settings.photos.poses == "refine" else given
    loaded = {view.name for view in scene.views + scene.held_out}
    damaged = [f"{photo.name}: damaged" for photo in capture.photos if photo.name not in loaded]
    facts = {
        "poses": capture.source,
        "poses_refined": scene is not given,
        "views": len(scene.views),
        "held_out": [view.name for view in scene.held_out],
        "skipped": capture.skipped + damaged,
        "working_unit": scene.frame.unit,
    }
    writers: dict[str, Callable[[Path], object]] = {
        SCENE_FILE: partial(save_scene, scene=scene),
        "sparse": partial(write_colmap, capture=capture, scene=scene),
    }
    return Product(writers, facts)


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
    "scene": Stage(None, "photos", _read_photos, lambda job: {"holdout": job.holdout}),
    "estimate": Stage(
        "scene",
        "models",
        prior_stages.estimate_depth,
        prior_stages.estimate_inputs,
        saving="Lower --models.key-views, or use --depth stereo",
    ),
    "depth": Stage(
        "estimate",
        "stereo",
        prior_stages.measure_depth,
        prior_stages.depth_inputs,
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
PREPROCESSING = ("scene", "estimate", "depth", "regions", "planes")
