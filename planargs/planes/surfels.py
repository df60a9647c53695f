"""A mesh thinned to small oriented discs, and the room's axes as they show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from planargs.geometry.camera import Camera
from planargs.scene.mesh import Mesh
from planargs.scene.prior import Prior

SPACING = 0.06
_AXIS_TRIALS = 400
_SAMPLES_PER_VIEW = 4000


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
    cell = np.unique(cells_of(centres), return_inverse=True)[1]
    sums = np.column_stack([np.bincount(cell, column) for column in (*centres.T, *vectors.T)])
    areas = np.linalg.norm(sums[:, 3:], axis=1)
    normals = sums[:, 3:] / np.maximum(areas, 1e-12)[:, None]
    return Surfels(sums[:, :3] / np.bincount(cell)[:, None], normals, areas)[
        areas > 0.1 * SPACING**2
    ]


def surfels_of_prior(
    prior: Prior, cameras: Sequence[Camera]
) -> tuple[Surfels, Int[np.ndarray, " surfel"]]:
    """One surfel for each grid cell that the views see, and its plane label."""
    samples = []
    for camera, view in zip(cameras, prior.views, strict=True):
        camera = camera.sized_like(view.depth)
        step = max(1, round((view.depth.size / _SAMPLES_PER_VIEW) ** 0.5))
        y, x = step * np.array(np.nonzero(view.depth[::step, ::step]))
        offsets = (camera.rays()[y, x] * view.depth[y, x, None]) @ camera.rotation
        samples.append(
            (camera.centre + offsets, view.normal[y, x] @ camera.rotation, view.label[y, x])
        )
    points, normals, labels = (np.concatenate(column) for column in zip(*samples, strict=True))
    first = np.unique(cells_of(points), return_index=True)[1]
    # A slanted surface passes through more cells, and has less of its area in each.
    areas = SPACING**2 / np.abs(normals[first]).sum(axis=1)
    return Surfels(points[first], normals[first], areas), labels[first]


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


def cells_of(
    points: Float[np.ndarray, "point 3"], spacing: float = SPACING
) -> Int[np.ndarray, " point"]:
    """A number for each point's grid cell."""
    return np.floor(points / spacing).astype(np.int64) @ (1 << 42, 1 << 21, 1)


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
