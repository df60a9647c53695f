"""Rendering finished Gaussians to arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch.nn.functional import normalize

from planargs.geometry.camera import Camera
from planargs.render.contract import Backend, pose_of, unbiased_depth, visible_rows
from planargs.render.device import backend_for, kernels_own_the_cores
from planargs.render.table import Table, to_table
from planargs.scene.gaussians import Gaussians

MIN_OPACITY = 0.5
"""A pixel that is less covered shows no surface."""


@dataclass(frozen=True, eq=False)
class RenderedView:
    colour: Float[np.ndarray, "height width 3"]
    """RGB from 0 to 1, over black."""
    depth: Float[np.ndarray, "height width"]
    """Unbiased; 0 where there is no surface."""
    normal: Float[np.ndarray, "height width 3"]
    """Unit length, in the camera frame, facing the camera; 0 where depth is."""
    opacity: Float[np.ndarray, "height width"]


def render_views(
    gaussians: Gaussians, cameras: Sequence[Camera], device: str
) -> Iterator[RenderedView]:
    backend, table = backend_for(device), to_table(gaussians, device)
    for camera in cameras:
        with kernels_own_the_cores():
            view = _render(backend, table, camera)
        yield view


def _render(backend: Backend, table: Table, camera: Camera) -> RenderedView:
    _, seen = visible_rows(backend, table, camera)
    splats = backend.project(seen, camera, pose_of(camera, table))
    maps = backend.blend(splats, camera.width, camera.height)
    rays = torch.from_numpy(camera.rays()).to(table).permute(2, 0, 1)
    depth = unbiased_depth(maps.plane, rays) * (maps.opacity[0] >= MIN_OPACITY)
    normal = normalize(maps.plane[:3].permute(1, 2, 0).contiguous(), dim=2) * (depth > 0)[..., None]
    images = maps.colour.clamp(0, 1).permute(1, 2, 0), depth, normal, maps.opacity[0]
    return RenderedView(*(image.contiguous().cpu().numpy() for image in images))
