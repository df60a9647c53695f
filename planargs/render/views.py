"""Rendering finished Gaussians to arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from planargs.geometry.camera import Camera
from planargs.render.contract import Backend, pose_of, unbiased_depth, visible_rows
from planargs.render.device import backend_for, kernels_own_the_cores
from planargs.render.table import Table, to_table
from planargs.scene.gaussians import Gaussians

MIN_OPACITY = 0.5
"""A pixel that is less covered shows no surface."""
_STEP_PIXELS = 2.0


@dataclass(frozen=True, eq=False)
class RenderedView:
    colour: Float[np.ndarray, "height width 3"]
    """RGB from 0 to 1, over black."""
    depth: Float[np.ndarray, "height width"]
    """Unbiased; 0 where there is no surface, or the pixel mixes two at an outline."""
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
    rays = torch.from_numpy(camera.rays()).to(table).permute(2, 0, 1).contiguous()
    depth = unbiased_depth(maps.plane, rays) * (maps.opacity[0] >= MIN_OPACITY)
    normal = maps.plane[:3] * ((maps.plane[:3] ** 2).sum(dim=0) + 1e-12).rsqrt()
    known = (depth > 0) & ~_between_surfaces(depth, normal, rays, camera)
    images = (
        maps.colour.clamp(0, 1).permute(1, 2, 0),
        depth * known,
        (normal * known).permute(1, 2, 0),
        maps.opacity[0],
    )
    return RenderedView(*(image.contiguous().cpu().numpy() for image in images))


def _between_surfaces(
    depth: Float[Tensor, "height width"],
    normal: Float[Tensor, "3 height width"],
    rays: Float[Tensor, "3 height width"],
    camera: Camera,
) -> Bool[Tensor, "height width"]:
    """Pixels whose plane misses their neighbours on both sides.

    At an outline the near surface fades into the far one, and the blended depth hangs in the air.
    """
    points = depth * rays
    padded = pad(points, (1, 1, 1, 1), mode="replicate")
    neighbours = (
        padded[:, 1:-1, :-2],
        padded[:, 1:-1, 2:],
        padded[:, :-2, 1:-1],
        padded[:, 2:, 1:-1],
    )
    tolerance = _STEP_PIXELS * depth / camera.fx
    left, right, above, below = (
        ((neighbour - points) * normal).sum(dim=0).abs() > tolerance for neighbour in neighbours
    )
    return (left & right) | (above & below)
