"""A mesh thinned to small oriented discs, and the room's axes as they show them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from planargs.scene.mesh import Mesh

SPACING = 0.06
_AXIS_TRIALS = 400


@dataclass(frozen=True, eq=False)
class Surfels:
    points: Float[np.ndarray, "surfel 3"]
    normals: Float[np.ndarray, "surfel 3"]
    areas: Float[np.ndarray, " surfel"]

    def __getitem__(self, chosen: np.ndarray) -> "Surfels":
        return Surfels(self.points[chosen], self.normals[chosen], self.areas[chosen])


def surfels_of(mesh: Mesh) -> Surfels:
    """One surfel per grid cell. Crumpled surface cancels out, and so gets little area."""
    vectors = mesh.area_vectors()
    centres = mesh.vertices[mesh.faces].mean(axis=1)
    cells = np.floor(centres / SPACING).astype(np.int64) @ (1 << 42, 1 << 21, 1)
    cell = np.unique(cells, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(cell, column) for column in (*centres.T, *vectors.T)])
    areas = np.linalg.norm(sums[:, 3:], axis=1)
    normals = sums[:, 3:] / np.maximum(areas, 1e-12)[:, None]
    return Surfels(sums[:, :3] / np.bincount(cell)[:, None], normals, areas)[
        areas > 0.1 * SPACING**2
    ]


def room_axes(surfels: Surfels) -> Float[np.ndarray, "axis 3"]:
    """The three perpendicular directions that most surface faces along."""
    random = np.random.default_rng(0)
    sample = surfels.normals[
        random.choice(len(surfels.areas), 4000, p=surfels.areas / surfels.areas.sum())
    ]
    first, other = sample[:_AXIS_TRIALS], sample[-_AXIS_TRIALS:]
    trials = _nearest_rotation(
        np.stack([first, np.cross(first, other), np.zeros_like(first)], axis=1)
    )
    for tolerance in (20, 10):
        trials = _turn_towards(trials, sample, tolerance)
    agreeing = np.abs(trials @ sample.T).max(axis=1) > np.cos(np.radians(10))
    axes = trials[agreeing.sum(axis=1).argmax()]
    for _ in range(10):
        axes = _turn_towards(axes, surfels.normals, 10, surfels.areas)
    return axes


def _turn_towards(
    axes: np.ndarray, normals: np.ndarray, degrees: float, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    cosines = axes @ normals.T
    pull = cosines * (np.abs(cosines) > np.cos(np.radians(degrees))) * weights
    # The small share of the old axes holds any that no normal is near.
    return _nearest_rotation(pull @ normals + 1e-6 * axes)


def _nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    return left @ right
