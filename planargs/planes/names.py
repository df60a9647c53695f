"""Naming each plane wall, floor, ceiling, table or other, by where it lies in the room."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane, tangents
from planargs.planes.ransac import large_patches
from planargs.planes.surfels import SPACING, Surfels, surfels_of_prior
from planargs.planes.up import find_up
from planargs.scene.prior import Prior

_LEVEL = np.cos(np.radians(10))
_UPRIGHT = np.sin(np.radians(10))
_LARGE_AREA = 1.5
_LEAST_SHELL_AREA = 0.4
_LEAST_TABLE_AREA = 0.15
_BESIDE = 0.12
_NEARBY = 0.3
_LEAST_WALL_HEIGHT = 0.6
_MOST_BEHIND = 0.03
_MOST_ENCLOSED = 0.35
# In heights of the eye above the floor: the one measure of size that every capture has.
_HIGHEST_FLOOR = 0.06
_TABLE_HEIGHTS = (0.2, 0.75)
_HIGHEST_SEAT = 0.4
_HEADROOM = 0.25


def name_planes(prior: Prior, cameras: Sequence[Camera], turns: Sequence[int] = ()) -> Prior:
    """The prior with its `up`, and with a label for each plane."""
    if not prior.planes:
        return prior
    surfels, labels = surfels_of_prior(prior, cameras)
    small = np.array([True, *(plane.area < _LARGE_AREA for plane in prior.planes)])
    upright = list(map(Camera.turned, cameras, turns)) or cameras
    room = _Room(surfels, find_up(surfels, surfels[small[labels]], upright), cameras)
    planes = [
        replace(plane, label=room.name(plane, surfels[labels == label]))
        for label, plane in enumerate(prior.planes, 1)
    ]
    return replace(prior, planes=planes, up=room.up)


class _Room:
    """All the surface that was seen, by its height and its place on the plan."""

    def __init__(self, surfels: Surfels, up: Float[np.ndarray, " 3"], cameras: Sequence[Camera]):
        self.surfels, self.up = surfels, up
        self.heights = surfels.points @ up
        self.eye = float(np.median([camera.centre @ up for camera in cameras]))
        self.ground = float(np.percentile(self.heights, 2))
        self.stature = max(self.eye - self.ground, SPACING)
        self.plan = KDTree(surfels.points @ tangents(up).T)

    def name(self, plane: Plane, part: Surfels) -> str:
        rise = plane.normal @ self.up
        if len(part.areas) == 0:
            return "other"
        if rise > _LEVEL:
            return self._name_top(plane, part)
        if plane.area < _LEAST_SHELL_AREA:
            return "other"
        if abs(rise) < _UPRIGHT:
            return "wall" if self._is_wall(plane, part) else "other"
        return "ceiling" if rise < 0 and self._is_ceiling(plane, part) else "other"

    def _name_top(self, plane: Plane, part: Surfels) -> str:
        height = (np.median(part.points @ self.up) - self.ground) / self.stature
        if height < _HIGHEST_FLOOR:
            return "floor" if plane.area >= _LEAST_SHELL_AREA else "other"
        top = large_patches(part, _LEAST_TABLE_AREA)
        if len(top.areas) == 0 or not _TABLE_HEIGHTS[0] < height < _TABLE_HEIGHTS[1]:
            return "other"
        # A low table stands on legs, where a bed or a seat has sides below it and a back above.
        around = self._around(top, _BESIDE)
        away = np.abs(plane.height_of(around.points))
        sides = (np.abs(around.normals @ self.up) < 0.7) & (away > 0.1) & (away < 0.1 + _NEARBY)
        enclosed = around.areas @ sides / (4 * np.sqrt(top.areas.sum()) * _NEARBY)
        return "table" if height > _HIGHEST_SEAT or enclosed < _MOST_ENCLOSED else "other"

    def _is_ceiling(self, plane: Plane, part: Surfels) -> bool:
        """It is overhead with nothing above it. One that slopes must be more than a cornice."""
        heights = part.points @ self.up
        flat_or_tall = plane.normal @ self.up < -_LEVEL or _span(heights) > _LEAST_WALL_HEIGHT
        around = self._around(part, _NEARBY)
        above = np.mean(plane.height_of(around.points) < -_HEADROOM * self.stature)
        return bool(flat_or_tall and np.median(heights) > self.eye and above < _MOST_BEHIND)

    def _is_wall(self, plane: Plane, part: Surfels) -> bool:
        """It goes as high as anything near it, which doors, sofas and wardrobes do not."""
        heights = part.points @ self.up
        top = np.percentile(heights, 98)
        highest = np.percentile(self._around(part, _NEARBY).points @ self.up, 99)
        if _span(heights) < _LEAST_WALL_HEIGHT or top < highest - _HEADROOM * self.stature:
            return False
        # Photos that look down show only the foot of a wall, but still nothing behind it.
        behind = np.mean(plane.height_of(self.surfels.points) < -_NEARBY)
        return bool(top > self.eye or behind < _MOST_BEHIND)

    def _around(self, part: Surfels, reach: float) -> Surfels:
        """The surface at any height that is within `reach` of `part` on the plan."""
        own = KDTree(part.points @ tangents(self.up).T)
        return self.surfels[own.query(self.plan.data, distance_upper_bound=reach)[0] < reach]


def _span(heights: Float[np.ndarray, " surfel"]) -> float:
    return float(np.ptp(np.percentile(heights, (2, 98))))
