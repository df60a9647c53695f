"""Whether depth maps, at some scale, describe one surface from their poses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float

from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera

T = TypeVar("T")

LEAST_AGREEMENT = 0.7
"""A sensor reaches 0.8 at poses that are 2 cm off, a network 0.6, and flipped axes 0.3."""
_LEAST_VIEW_AGREEMENT = 0.5
_TOLERANCE = 0.03
_CLOSE = 0.01
_CLEARLY_MORE = 1.05
_JUDGES = 8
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
    return _confirmed(_gaps(maps, scale)) or 0.0


def best_scale(maps: Sequence[PosedDepth], points: Float[np.ndarray, "point 3"]) -> float:
    """The one factor that takes all maps to the unit of the poses and `points`; 1 if in doubt."""
    fitted = _scale_to_points(maps, points)
    # Counts and not shares: a wrong scale hides points, and may leave only a few that agree.
    as_given, as_fitted = ((np.abs(_gaps(maps, s)) < _CLOSE).sum() for s in (1, fitted))
    return fitted if as_fitted > _CLEARLY_MORE * as_given else 1.0


def contradicting(maps: Mapping[int, PosedDepth], neighbours: Mapping[int, list[int]]) -> list[int]:
    """The views that see through their neighbours' surfaces, or theirs through them."""
    points = dict(zip(maps, parallel_map(points_of, maps.values()), strict=True))

    def contradicts(i: int) -> bool:
        others = neighbours[i][:_JUDGES]
        pairs = [(i, j) for j in others] + [(j, i) for j in others]
        gaps = [_log_ratios(points[a], maps[b]) for a, b in pairs]
        share = _confirmed(np.concatenate([np.empty(0), *gaps]))
        return share is not None and share < _LEAST_VIEW_AGREEMENT

    return [i for i in maps if contradicts(i)]


def points_of(seen: PosedDepth, scale: float = 1.0) -> Float[np.ndarray, "point 3"]:
    """A few points from all over the map."""
    known = np.flatnonzero(seen.depth > 0)
    picked = np.random.default_rng(0).choice(known, min(len(known), _POINTS_PER_VIEW), False)
    rays = seen.camera.world_rays().reshape(-1, 3)[picked]
    return seen.camera.centre + scale * seen.depth.reshape(-1, 1)[picked] * rays


def _scale_to_points(maps: Sequence[PosedDepth], points: Float[np.ndarray, "point 3"]) -> float:
    """The factor that puts the maps on most of the points; 1 if they do not meet."""
    points = points[:: 1 + len(points) // _MOST_POINTS]
    ratios = np.sort(np.concatenate([_log_ratios(points, m) for m in _some(maps, _WITNESSES)]))
    if len(ratios) < _LEAST_SIGHTINGS:
        return 1.0
    # Hidden points scatter, and visible ones crowd around the answer.
    ends = np.searchsorted(ratios, ratios + 2 * _TOLERANCE)
    start = np.argmax(ends - np.arange(len(ratios)))
    return float(np.exp(np.median(ratios[start : ends[start]])))


def _gaps(maps: Sequence[PosedDepth], scale: float) -> Float[np.ndarray, " sighting"]:
    """`_log_ratios` of the points of some views in the maps of others."""
    probed, witnesses = _some(range(len(maps)), _PROBED_VIEWS), _some(range(len(maps)), _WITNESSES)
    parts = [points_of(maps[i], scale) for i in probed]
    points, owner = np.concatenate(parts), np.repeat(probed, [len(part) for part in parts])
    ratios = [_log_ratios(points[owner != i], maps[i]) for i in witnesses]
    return np.concatenate(ratios) - np.log(scale)


def _confirmed(gaps: Float[np.ndarray, " sighting"]) -> float | None:
    """None if there are too few sightings to tell."""
    unhidden = gaps[gaps < _TOLERANCE]
    return float((unhidden > -_TOLERANCE).mean()) if len(unhidden) >= _LEAST_SIGHTINGS else None


def _log_ratios(points: Float[np.ndarray, "point 3"], seen: PosedDepth) -> Float[np.ndarray, " _"]:
    """The points' depth over the map's, where it has one. Positive is behind its surface."""
    camera = seen.camera
    pixels, depth = camera.project(points[camera.sees(points)])
    x, y = np.minimum(pixels.astype(int), (camera.width - 1, camera.height - 1)).T
    surface = seen.depth[y, x]
    return np.log(depth[surface > 0] / surface[surface > 0])


def _some(items: Sequence[T], count: int) -> Sequence[T]:
    return items[:: -(-len(items) // count)]
