"""What each stage computes and writes.

A stage first computes, and returns how to write the result, so that a failure leaves the earlier
result whole. Imports are local, since a cached stage must not pay for loading torch or Open3D.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from planargs.core.files import read_json, write_json
from planargs.core.progress import note, track
from planargs.geometry.frame import Frame
from planargs.geometry.plane import Plane
from planargs.pipeline.settings import Device, Settings
from planargs.scene.gaussians import Gaussians, load_gaussians, save_gaussians
from planargs.scene.mesh import write_mesh
from planargs.scene.prior import Prior, load_measured, load_prior, save_measured, save_prior
from planargs.scene.scene import Scene, load_scene, save_scene

SCENE_FILE = "cache/scene.npz"
MEASURED_FILE = "cache/measured.npz"
PRIOR_FILE = "cache/prior.npz"
GAUSSIANS_FILE = "cache/gaussians.npz"
CHECKPOINT_FILE = "checkpoint.npz"
_NAMES_SHOWN = 3


@dataclass
class Job:
    """What one stage may read: the command's wishes, and the stored results of earlier stages.

    Stages run in order, so a result is never loaded before it is up to date.
    """

    photos: Path
    out: Path
    settings: Settings
    holdout: int
    wished_device: Device
    key: str = ""
    """Of the stage that is running."""

    @cached_property
    def device(self) -> str:
        from planargs.render.device import choose_device

        return choose_device(self.wished_device)

    @cached_property
    def scene(self) -> Scene:
        return load_scene(self.out / SCENE_FILE)

    @cached_property
    def prior(self) -> Prior:
        return load_prior(self.out / PRIOR_FILE)

    @cached_property
    def gaussians(self) -> Gaussians:
        return load_gaussians(self.out / GAUSSIANS_FILE)


@dataclass(frozen=True)
class Product:
    writers: dict[str, Callable[[Path], object]]
    """By path in the output folder."""
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Stage:
    after: str | None
    section: str | None
    """The part of the settings that it reads."""
    compute: Callable[[Job], Product]
    revision: int = 1
    """Raised when the code gives another result or format, so that stored ones are made again."""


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


def _measure_depth(job: Job) -> Product:
    from planargs.depth.stereo import stereo_depth

    measured = stereo_depth(job.scene, job.settings.stereo)
    return Product({MEASURED_FILE: partial(save_measured, views=measured)}, {"depth": "stereo"})


def _find_planes(job: Job) -> Product:
    from planargs.planes.completion import complete_with_planes

    prior = complete_with_planes(job.scene, load_measured(job.out / MEASURED_FILE))
    if not prior.planes:
        note("No plane was found, so training goes on without its plane terms.")
    entries = [_plane_entry(plane, job.scene.frame) for plane in prior.planes]
    return Product(
        {
            PRIOR_FILE: partial(save_prior, prior=prior),
            "planes.json": partial(write_json, value=entries),
        },
        {"planes": len(entries), "planes_from": "geometry"},
    )


def _plane_entry(plane: Plane, frame: Frame) -> dict[str, Any]:
    offset = plane.normal @ frame.to_input(plane.normal * plane.offset)
    return {
        "label": plane.label,
        "normal": plane.normal.tolist(),
        "offset": float(offset),
        "area": plane.area * frame.unit**2,
    }


def _train(job: Job) -> Product:
    from planargs.train.loop import train

    checkpoint, owner = job.out / CHECKPOINT_FILE, job.out / "cache/checkpoint.json"
    device = job.device
    if not owner.exists() or read_json(owner) != job.key:
        checkpoint.unlink(missing_ok=True)
        write_json(owner, job.key)
    gaussians = train(job.scene, job.prior, job.settings.train, device, checkpoint)
    facts = {"device": device, "gaussians": len(gaussians.positions)}
    return Product({GAUSSIANS_FILE: partial(save_gaussians, gaussians=gaussians)}, facts)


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
    "scene": Stage(None, "photos", _read_photos),
    "depth": Stage("scene", "stereo", _measure_depth),
    "planes": Stage("depth", None, _find_planes),
    "train": Stage("planes", "train", _train),
    "splats": Stage("train", None, _export_splats),
    "mesh": Stage("splats", "mesh", _mesh_splats),
    "mesh-prior": Stage("planes", "mesh", _mesh_prior),
}
