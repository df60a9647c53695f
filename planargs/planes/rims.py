"""Planes for blank regions, from the measured points around their rims.

A painted wall has nothing to match, but its skirting, corners and frames do, and they lie on it.
Furniture in front of it is on the rim too; nothing on the rim can be behind it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float

from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane, tangents
from planargs.planes.ransac import THICKNESS
from planargs.scene.prior import MeasuredDepth

_LEAST_SHARE_OF_VIEW = 0.015
_RIM_PIXELS = 3
_LEAST_CONFIDENCE = 0.15
_FULL_BREADTH = 0.15
_LINE_WEIGHT = 0.3
_LEAST_VOTES = 0.2
_LEAST_FIT = 0.03
BEHIND = 0.5
# A region often runs across a faint corner, so a plane need only face part of it.
_FACING = 0.3
_RAY_SAMPLES = 64


@dataclass(frozen=True, eq=False)
class Rim:
    """The measured points around one blank region of one view."""

    points: Float[np.ndarray, "point 3"]
    weights: Float[np.ndarray, " point"]
    """They add up to 1."""
    eye: Float[np.ndarray, " 3"]
    rays: Float[np.ndarray, "ray 3"]
    """Some of the rays into the region."""

    def can_see(self, plane: Plane) -> bool:
        facing = np.mean(self.rays @ plane.normal < -0.05)
        return bool(plane.height_of(self.eye) > 0 and facing > _FACING)


def find_rims(
    camera: Camera, measured: MeasuredDepth, blank: Bool[np.ndarray, "height width"]
) -> list[Rim]:
    points, rays = camera.unproject(measured.depth), camera.world_rays()
    rims = []
    for region in large_regions(blank):
        reach = cv2.dilate(region.astype(np.uint8), np.ones((2 * _RIM_PIXELS + 1,) * 2, np.uint8))
        rim = (reach > 0) & (measured.confidence > _LEAST_CONFIDENCE)
        if rim.sum() >= 10:
            weights = measured.confidence[rim] / measured.confidence[rim].sum()
            some_rays = rays[region][:: 1 + region.sum() // _RAY_SAMPLES]
            rims.append(Rim(points[rim], weights, camera.centre, some_rays))
    return rims


def rim_planes(rims: Sequence[Rim], normal: Float[np.ndarray, " 3"]) -> Iterator[Plane]:
    """The planes with this normal that the rims of all views agree on."""
    votes = [vote for rim in rims if (vote := _vote(rim, normal))]
    offsets, weights = (np.array([vote[k] for vote in votes]) for k in (0, 1))
    near = np.abs(offsets[:, None] - offsets) < THICKNESS
    while votes and (totals := near @ weights).max() >= _LEAST_VOTES:
        members = np.flatnonzero(near[totals.argmax()] & (weights > 0))
        if (
            totals.max() * _breadth(np.vstack([votes[i][2] for i in members]), normal)
            >= _LEAST_VOTES
        ):
            yield Plane(normal, float(np.average(offsets[members], weights=weights[members])))
        weights[members] = 0


def rim_patches(rims: Sequence[Rim], plane: Plane) -> list[Float[np.ndarray, "_ 3"]]:
    """The points on the plane, of each rim that it fits."""
    patches = []
    for rim in rims:
        if rim.can_see(plane):
            heights = plane.height_of(rim.points)
            inliers = np.abs(heights) < THICKNESS
            if rim.weights @ (inliers - BEHIND * (heights < -THICKNESS)) > _LEAST_FIT:
                patches.append(rim.points[inliers])
    return patches


def large_regions(blank: np.ndarray) -> Iterator[np.ndarray]:
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(
        blank.astype(np.uint8), connectivity=4
    )
    for region in np.flatnonzero(
        statistics[1:, cv2.CC_STAT_AREA] > _LEAST_SHARE_OF_VIEW * blank.size
    ):
        yield regions == region + 1


def _vote(rim: Rim, normal: np.ndarray) -> tuple[float, float, np.ndarray] | None:
    """The offset with most points on it and fewest behind it, its weight, and those points."""
    order = (rim.points @ normal).argsort()
    points, weights = rim.points[order], rim.weights[order]
    heights, below = points @ normal, np.append(0, weights.cumsum())
    first, last = (np.searchsorted(heights, heights + side) for side in (-THICKNESS, THICKNESS))
    scores = below[last] - below[first] - BEHIND * below[first]
    best = scores.argmax()
    inliers = slice(first[best], last[best])
    offset = float(np.average(heights[inliers], weights=weights[inliers]))
    weight = scores[best] * max(_breadth(points[inliers], normal), _LINE_WEIGHT)
    return (
        (offset, weight, points[inliers])
        if weight > 0.01 and rim.can_see(Plane(normal, offset))
        else None
    )


def _breadth(points: Float[np.ndarray, "point 3"], normal: np.ndarray) -> float:
    """From 0 for points along one line, which fit a plane at any angle, to 1 for a wide spread."""
    variance = np.linalg.eigvalsh(np.cov(tangents(normal) @ points.T, bias=True))[0]
    return min(variance / _FULL_BREADTH**2, 1)
