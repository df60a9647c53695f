"""Whether depth maps, at some scale, describe one surface from their poses."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera

T = TypeVar("T")

LEAST_AGREEMENT = 0.8
"""Sensors at right poses reach 0.9 and more; networks and wrong poses stay under 0.7."""
_TOLERANCE = 0.03
_PROBED_VIEWS = 32
_WITNESSES = 100
_POINTS_PER_VIEW = 200
_MOST_POINTS = 2000
_LEAST_SIGHTINGS = 50


class PosedDepth(NamedTuple):
    camera: Camera
    """At the map's size."""
    depth: Float[np.ndarray, "height width"]


def agreement(maps: Sequence[PosedDepth], scale: float = 1.0) -> float:
    """Of the maps' points that other views do not find hidden, the share that they confirm."""
    probed, witnesses = _some(range(len(maps)), _PROBED_VIEWS), _some(range(len(maps)), _WITNESSES)
    parts = [points_of(maps[i], scale) for i in probed]
    points, owner = np.concatenate(parts), np.repeat(probed, [len(part) for part in parts])
    gaps = np.concatenate([_log_ratios(points[owner != i], maps[i]) for i in witnesses])
    gaps -= np.log(scale)
    unhidden = (gaps < _TOLERANCE).sum()
    return float((np.abs(gaps) < _TOLERANCE).sum() / max(unhidden, _LEAST_SIGHTINGS))


def scale_to_points(maps: Sequence[PosedDepth], points: Float[np.ndarray, "point 3"]) -> float:
    """The factor that puts the maps on most of the points; 1 if they do not meet."""
    points = points[:: 1 + len(points) // _MOST_POINTS]
    ratios = np.sort(np.concatenate([_log_ratios(points, m) for m in _some(maps, _WITNESSES)]))
    if len(ratios) < _LEAST_SIGHTINGS:
        return 1.0
    # Hidden points scatter, and visible ones crowd around the answer.
    ends = np.searchsorted(ratios, ratios + 2 * _TOLERANCE)
    start = np.argmax(ends - np.arange(len(ratios)))
    return float(np.exp(np.median(ratios[start : ends[start]])))


def points_of(seen: PosedDepth, scale: float = 1.0) -> Float[np.ndarray, "point 3"]:
    """A few points from all over the map."""
    points = seen.camera.unproject(scale * seen.depth)[seen.depth > 0]
    count = min(len(points), _POINTS_PER_VIEW)
    return points[np.random.default_rng(0).choice(len(points), count, replace=False)]


def _log_ratios(points: Float[np.ndarray, "point 3"], seen: PosedDepth) -> Float[np.ndarray, " _"]:
    """The points' depth over the map's, where it has one. Positive is behind its surface."""
    camera = seen.camera
    pixels, depth = camera.project(points[camera.sees(points)])
    x, y = np.minimum(pixels.astype(int), (camera.width - 1, camera.height - 1)).T
    surface = seen.depth[y, x]
    return np.log(depth[surface > 0] / surface[surface > 0])


def _some(items: Sequence[T], count: int) -> Sequence[T]:
    return items[:: -(-len(items) // count)]
