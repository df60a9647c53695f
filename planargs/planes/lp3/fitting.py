"""Robust planes through the points that regions' rims hold, over all views at once."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from planargs.geometry.plane import Plane, fit_plane, tangents
from planargs.planes.ransac import THICKNESS

_TRIALS = 64
_LEAST_INLIERS = 0.6
_LEAST_BREADTH = 0.15
_MOST_POINTS = 6_000
_ROUNDS = 8
_CELL = 0.3
# In thicknesses. Frames and skirting stand before a wall, so points there are trusted less.
_BEFORE, _BEHIND = 0.7, 1.3
_STIFFNESS = 1e-3


def any_plane(points: Float[np.ndarray, "point 3"], eye: Float[np.ndarray, " 3"]) -> Plane | None:
    """By RANSAC, the plane at any angle that holds most of the points, unless they form a line."""
    a, b, c = np.random.default_rng(0).choice(points, (3, _TRIALS))
    normals = np.cross(b - a, c - a)
    heights = normals @ points.T - (normals * a).sum(axis=1, keepdims=True)
    near = np.abs(heights) < THICKNESS * np.linalg.norm(normals, axis=1, keepdims=True)
    inliers = points[near[near.sum(axis=1).argmax()]].astype(float)
    if len(inliers) < _LEAST_INLIERS * len(points):
        return None
    if np.linalg.eigvalsh(np.cov(inliers.T))[1] < _LEAST_BREADTH**2:
        return None
    return fit_plane(inliers, np.ones(len(inliers)), eye - inliers.mean(axis=0))


def refit_together(
    planes: Sequence[Plane], clouds: Sequence[Float[np.ndarray, "_ 3"]]
) -> list[Plane]:
    """Each plane shifts to its own points, and all turn as one, by reweighted least squares.

    So the floor levels the ceiling, and a wall with a single line of points keeps its direction.
    """
    clouds = [cloud[:: 1 + len(cloud) // _MOST_POINTS].astype(float) for cloud in clouds]
    trusts = [_evenly(cloud, plane) for cloud, plane in zip(clouds, planes, strict=True)]
    for _ in range(_ROUNDS):
        gram, pull, centres = np.zeros((3, 3)), np.zeros(3), []
        for plane, cloud, trust in zip(planes, clouds, trusts, strict=True):
            heights = plane.height_of(cloud)
            widths = THICKNESS * np.where(heights > 0, _BEFORE, _BEHIND)
            weights = trust * np.exp(-((heights / widths) ** 2)) + 1e-12
            centres.append(weights @ cloud / weights.sum())
            levers = (cloud - centres[-1]) @ np.cross(plane.normal, np.eye(3))
            gram += (levers.T * weights) @ levers
            pull -= (levers.T * weights) @ heights
        gram += (_STIFFNESS * gram.trace() + 1e-12) * np.eye(3)
        turn = Rotation.from_rotvec(np.linalg.solve(gram, pull)).as_matrix()
        normals = [turn @ plane.normal for plane in planes]
        planes = [Plane(n, float(n @ centre)) for n, centre in zip(normals, centres, strict=True)]
    return list(planes)


def _evenly(points: np.ndarray, plane: Plane) -> Float[np.ndarray, " point"]:
    """Weights that keep a picture, which many views show, from outweighing the corners."""
    cells = np.floor(points @ tangents(plane.normal).T / _CELL).astype(int) @ (1 << 21, 1)
    _, cell, crowd = np.unique(cells, return_inverse=True, return_counts=True)
    return crowd[cell] ** -0.5
