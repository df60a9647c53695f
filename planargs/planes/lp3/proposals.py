"""The planes that prompted regions propose, each fitted once to all the views that show it."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.geometry.plane import Plane, fit_plane, tangents
from planargs.planes.lp3.flatness import Samples, fits
from planargs.planes.ransac import THICKNESS
from planargs.planes.rims import Rim, rim_patches, rim_planes
from planargs.planes.support import Candidate

_MARGIN = 0.1
_LEAST_GAIN = 0.2
_MOST_VOTERS = 2000
_UNEXPLAINED = 0.3
_MOST_SEEDS = 100
_TRIALS = 64
_LEAST_INLIERS = 0.6
_MOST_POINTS = 10_000
_ROUNDS = 8
_CELL = 0.3
_BEFORE, _BEHIND = 0.7, 1.3
# Points spread less widely than this place a plane, but do not turn it.
_LEAST_BREADTH = 0.25


def propose(
    known: Sequence[Candidate],
    rims: Sequence[Rim],
    samples: Samples,
    axes: Float[np.ndarray, "axis 3"],
) -> list[Candidate]:
    """The `known` candidates, then each plane that some regions fit clearly better than those."""
    candidates, best = list(known), np.zeros(len(rims))
    for candidate in known:
        np.maximum(best, fits(samples, candidate.plane), out=best)

    def offer(plane: Plane) -> None:
        fit = fits(samples, plane)
        for _ in range(2):
            if (fit > best).any():
                plane = _refit(plane, samples.rim[fit > 0].reshape(-1, 3))
                fit = fits(samples, plane)
        if np.maximum(fit - best - _MARGIN, 0).sum() >= _LEAST_GAIN:
            members = [rims[i] for i in np.flatnonzero(fit > np.maximum(best - _MARGIN, 0))]
            if patches := rim_patches(members, plane):
                candidates.append(Candidate(plane, patches, np.zeros((0, 3))))
                np.maximum(best, fit, out=best)

    voters = rims[:: 1 + len(rims) // _MOST_VOTERS]
    aligned = [plane for normal in (*axes, *-axes) for plane in rim_planes(voters, normal)]
    for plane in sorted(aligned, key=lambda plane: -fits(samples, plane).sum()):
        offer(plane)
    seeds = np.flatnonzero(best < _UNEXPLAINED)
    for i in seeds[:: 1 + len(seeds) // _MOST_SEEDS]:
        if best[i] < _UNEXPLAINED and (oblique := _any_plane(samples.rim[i], samples.eye[i])):
            offer(oblique)
    return candidates


def _any_plane(points: Float[np.ndarray, "point 3"], eye: np.ndarray) -> Plane | None:
    """By RANSAC, the plane at any angle that holds most of the points, if there is one."""
    a, b, c = np.random.default_rng(0).choice(points, (3, _TRIALS))
    normals = np.cross(b - a, c - a)
    heights = normals @ points.T - (normals * a).sum(axis=1, keepdims=True)
    near = np.abs(heights) < THICKNESS * np.linalg.norm(normals, axis=1, keepdims=True)
    inliers = points[near[near.sum(axis=1).argmax()]].astype(float)
    if len(inliers) < _LEAST_INLIERS * len(points):
        return None
    weights = np.ones(len(inliers))
    plane = fit_plane(inliers, weights, eye - inliers.mean(axis=0))
    return plane if _is_broad(plane, inliers, weights) else None


def _refit(plane: Plane, points: Float[np.ndarray, "point 3"]) -> Plane:
    """Reweighted least squares. Frames and skirting stand before a wall, so those count less."""
    points = points[:: 1 + len(points) // _MOST_POINTS].astype(float)
    # A picture that many views show must not outweigh the corners.
    cells = np.floor(points @ tangents(plane.normal).T / _CELL).astype(int) @ (1 << 21, 1)
    _, cell, crowd = np.unique(cells, return_inverse=True, return_counts=True)
    trust = crowd[cell] ** -0.5
    for _ in range(_ROUNDS):
        heights = plane.height_of(points) / THICKNESS
        weights = (
            trust * np.exp(-((heights / np.where(heights > 0, _BEFORE, _BEHIND)) ** 2)) + 1e-12
        )
        if _is_broad(plane, points, weights):
            plane = fit_plane(points, weights, plane.normal)
        else:
            plane = Plane(plane.normal, float(np.average(points @ plane.normal, weights=weights)))
    return plane


def _is_broad(plane: Plane, points: np.ndarray, weights: np.ndarray) -> bool:
    spread = np.cov(tangents(plane.normal) @ points.T, aweights=weights, bias=True)
    return bool(np.linalg.eigvalsh(spread)[0] > _LEAST_BREADTH**2)
