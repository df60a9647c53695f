"""Where on each plane there is evidence of surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.geometry.plane import Plane, tangents
from planargs.planes.surfels import SPACING
from planargs.simd.compiler import kernel

_GRID = 128


@dataclass(frozen=True, eq=False)
class Candidate:
    """A plane that views may be labelled with."""

    plane: Plane
    patches: list[Float[np.ndarray, "_ 3"]]
    """Measured points on the plane. Each set's convex hull counts as support."""
    points: Float[np.ndarray, "point 3"]
    """Surfels on the plane, which support only their own spot."""
    is_shell: bool = False
    """Whether it is an outer wall, the floor or the ceiling, with nothing behind it."""


class SupportMaps(NamedTuple):
    """Distance from each plane's support, over the root of the support's area."""

    grid_from_world: Float[np.ndarray, "plane 2 4"]
    distances: Float[np.ndarray, "plane grid grid"]
    distance_per_cell: Float[np.ndarray, " plane"]
    shell: Int[np.ndarray, " outer_plane"]


def support_maps(candidates: Sequence[Candidate]) -> SupportMaps:
    count = len(candidates)
    maps = SupportMaps(
        np.zeros((count, 2, 4)),
        np.zeros((count, _GRID, _GRID), np.float32),
        np.zeros(count),
        np.flatnonzero([c.is_shell for c in candidates]),
    )
    for index, candidate in enumerate(candidates):
        axes = tangents(candidate.plane.normal)
        flat = np.vstack([candidate.points, *candidate.patches]) @ axes.T
        cell = max(SPACING, np.ptp(flat, axis=0).max() / (_GRID - 8))
        shift = _GRID / 2 - (flat.min(axis=0) + flat.max(axis=0)) / (2 * cell)
        inside = np.zeros((_GRID, _GRID), np.uint8)
        x, y = (candidate.points @ axes.T / cell + shift).astype(int).T
        inside[y, x] = 1
        inside = cv2.morphologyEx(inside, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        for patch in candidate.patches:
            cv2.fillConvexPoly(
                inside, cv2.convexHull((patch @ axes.T / cell + shift).astype(np.int32)), 1
            )
        maps.grid_from_world[index] = np.column_stack([axes / cell, shift])
        # Lines around a ceiling have little area, but what they enclose counts for half.
        enclosed = cv2.contourArea(cv2.convexHull((flat / cell).astype(np.float32)))
        maps.distance_per_cell[index] = (inside.sum() + enclosed / 2) ** -0.5
        cells_away = cv2.distanceTransform(1 - inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        maps.distances[index] = cells_away * maps.distance_per_cell[index]
    return maps


@kernel
def extrapolation(maps: SupportMaps, plane: int, x: float, y: float, z: float) -> float:
    """How far a point of a plane lies outside its support: 1 is the support's own size."""
    matrix = maps.grid_from_world[plane]
    u = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3]
    v = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3]
    column, row = min(max(u, 0), _GRID - 1), min(max(v, 0), _GRID - 1)
    beyond = abs(u - column) + abs(v - row)
    return maps.distances[plane, int(row), int(column)] + beyond * maps.distance_per_cell[plane]
