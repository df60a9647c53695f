"""What every back end computes: cull, project to splats, blend. The conventions are gsplat's."""

from typing import NamedTuple, Protocol

import torch
from jaxtyping import Float, Int64
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render.table import Table

NEAR = 0.05
"""Gaussians whose centres are at a lesser depth are not drawn."""
BLUR = 0.3
"""Added to the variance of every splat, in pixels²."""
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MIN_TRANSMITTANCE = 1e-4
"""A pixel ends before the splat that would leave it this much or less."""
REACH = 3.33
"""In standard deviations: beyond it even an opaque splat is under `MIN_ALPHA`."""

Splats = Float[Tensor, "gaussian 16"]
"""Projected Gaussians, one cache line each. Those that are not drawn are all 0."""

# The first column of each of a splat's fields.
CENTRE = 0  # x and y, in pixels
CONIC = 2  # xx, xy and yy of the inverse covariance
OPACITY = 5
COLOUR = 6
NORMAL = 9  # the shortest axis, in the camera frame, facing the camera
DISTANCE = 12  # from the camera to the Gaussian's plane
PROBE = 13  # always 0: see `Maps.probe`
DEPTH = 14  # of the centre; it only orders the splats and has no gradient
THICKNESS = 15  # the least scale
SPLAT_COLUMNS = 16

CHANNELS = DEPTH - COLOUR
"""How many columns, from `COLOUR` on, are blended."""
MAP_CHANNELS = (3, 4, 1, 1)
"""How the blended channels, followed by the opacity, divide into `Maps`."""


class Maps(NamedTuple):
    """Sums over the splats with weights α × transmittance, not divided by the opacity."""

    colour: Float[Tensor, "3 height width"]
    plane: Float[Tensor, "4 height width"]
    """The normal N, then the plane distance Δ."""
    probe: Float[Tensor, "1 height width"]
    """Zeros. An image given as their gradient comes back in each splat's `PROBE` gradient,
    summed with that splat's weights, and changes no other gradient."""
    opacity: Float[Tensor, "1 height width"]


class Backend(Protocol):
    def in_view(self, table: Table, camera: Camera) -> Int64[Tensor, " row"]:
        """The ascending rows of all the Gaussians that may touch the image, and a few more."""

    def project(self, table: Table, camera: Camera, pose: Float[Tensor, "4 4"]) -> Splats:
        """`pose` stands in for `camera.camera_from_world`, so that it can have a gradient."""

    def blend(self, splats: Splats, width: int, height: int) -> Maps:
        """Front to back over black. Splats of equal depth keep their order."""


def visible_rows(
    backend: Backend, table: Table, camera: Camera
) -> tuple[Int64[Tensor, " row"], Table]:
    """The numbers of the rows in view, and a copy of those rows."""
    rows = backend.in_view(table, camera)
    return rows, table.index_select(0, rows)


def pose_of(camera: Camera, like: Tensor) -> Float[Tensor, "4 4"]:
    return torch.tensor(camera.camera_from_world, dtype=like.dtype, device=like.device)


def slope_limits(camera: Camera) -> tuple[float, float, float, float]:
    """The least and greatest x/z, then y/z, at which the projection is linearised.

    They lie a little outside the image. Further out, the linearisation would smear a Gaussian
    across the whole view.
    """
    margin_x, margin_y = 0.15 * camera.width, 0.15 * camera.height
    return (
        (-margin_x - camera.cx) / camera.fx,
        (camera.width + margin_x - camera.cx) / camera.fx,
        (-margin_y - camera.cy) / camera.fy,
        (camera.height + margin_y - camera.cy) / camera.fy,
    )


def view_bounds(camera: Camera) -> Float[Tensor, "5 5"]:
    """A Gaussian is out of view if any row · (x, y, z, 1, its greatest scale) is negative."""
    left, right, top, bottom = slope_limits(camera)
    reach_x = REACH * camera.fx * (1 + max(left**2, right**2)) ** 0.5
    reach_y = REACH * camera.fy * (1 + max(top**2, bottom**2)) ** 0.5
    blur = REACH * BLUR**0.5
    u, v, z = torch.from_numpy(camera.projection)
    sides = [
        u + blur * z,
        (camera.width + blur) * z - u,
        v + blur * z,
        (camera.height + blur) * z - v,
        z - torch.tensor([0, 0, 0, 0.99 * NEAR]),
    ]
    reaches = torch.tensor([reach_x, reach_x, reach_y, reach_y, 0])
    return torch.column_stack([torch.stack(sides), reaches]).float()


def unbiased_depth(
    plane: Float[Tensor, "4 height width"], rays: Float[Tensor, "3 height width"]
) -> Float[Tensor, "height width"]:
    """Where each ray meets its pixel's blended plane: −Δ / (N · r). The opacity cancels.

    It is 0 where nothing is drawn, or the ray grazes the plane or meets it from behind.
    """
    normal, distance = plane.split((3, 1))
    facing = -(normal * rays).sum(dim=0)
    return distance[0] / facing.clamp_min(1e-2) * (facing > 1e-2)
