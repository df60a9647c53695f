"""Sparse points for a capture that has none, from matches at its known poses."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from planargs.capture.data import Points
from planargs.capture.matching import Features, alike, detect, meeting
from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH, Frame
from planargs.geometry.neighbours import Neighbours
from planargs.scene.masks import mask_under
from planargs.scene.scene import View

_NEIGHBOURS = 4
_PROBE_VIEWS = 16
_PROBE_DEPTHS = (0.1, 0.5, 2.5, 12.0)
"""Guesses at the room's depth, in units of the cameras' spread."""
_MIN_AGREEMENT = 0.05
"""Right poses explain a fifth or more of the matches; wrong ones a few in a hundred, by chance."""

Pairs = list[tuple[int, int]]


def triangulate(views: list[View]) -> Points:
    """Points in the frame of the cameras; none if the photos contradict the poses."""
    cameras = [view.camera for view in views]
    features = parallel_map(detect, views, "Finding features")
    # Which views make good pairs depends on the depth, so a few pairs measure that first.
    spread = float(np.linalg.norm(np.std([camera.centre for camera in cameras], axis=0)))
    probes = range(0, len(views), max(1, len(views) // _PROBE_VIEWS))
    pairs = [p for guess in _PROBE_DEPTHS for p in _pairs(cameras, probes, guess * spread, 1)]
    depth = median_depth(views, _points(views, features, pairs)) or spread
    return _points(views, features, _pairs(cameras, range(len(views)), depth, _NEIGHBOURS))


def unmasked_points(views: list[View], points: Points) -> Points:
    """The points that at least two of the views saw outside their masks."""
    seen_in = dict(points.seen_in)
    for view in views:
        if view.mask is not None and view.name in seen_in:
            seen = seen_in[view.name]
            pixels = np.nan_to_num(view.camera.project(points.positions[seen])[0])
            seen_in[view.name] = seen[mask_under(view.mask, pixels)]
    return Points(points.positions, seen_in).confirmed_by([view.name for view in views])


def median_depth(views: list[View], points: Points) -> float:
    """The median over views of the median depth of the points that each saw; 0 without any."""
    medians = [
        np.median(view.camera.project(points.positions[points.seen_in[view.name]])[1])
        for view in views
        if len(points.seen_in.get(view.name, ()))
    ]
    return float(np.median(medians)) if medians else 0.0


def _pairs(cameras: list[Camera], chosen: Iterable[int], depth: float, count: int) -> Pairs:
    """For each chosen view, the `count` others that best see what lies `depth` in front of it."""
    frame = Frame(np.zeros(3), depth / MEDIAN_DEPTH)
    neighbours = Neighbours([frame.camera_to_working(camera) for camera in cameras])
    return [(min(i, j), max(i, j)) for i in chosen for j in neighbours.choose(i, count)]


def _points(views: list[View], features: list[Features], pairs: Pairs) -> Points:
    """Chain the matches of `pairs` into tracks, and keep the tracks whose rays all meet."""
    pairs = sorted(set(pairs))
    counts = [len(found.directions) for found in features]
    starts = np.cumsum([0, *counts])
    links, candidates = [], 0
    for i, j in pairs:
        matches = alike(features[i], features[j])
        candidates += len(matches)
        links.append(meeting(features[i], features[j], matches) + starts[[i, j]])
    if sum(map(len, links)) <= _MIN_AGREEMENT * candidates:
        return Points()
    matched, ends = np.unique(np.concatenate(links).ravel(), return_inverse=True)
    graph = coo_array((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), (len(matched),) * 2)
    track_count, track = connected_components(graph, directed=False)
    view = np.repeat(np.arange(len(views)), counts)[matched]
    origins = np.array([found.centre for found in features])[view]
    directions = np.concatenate([found.directions for found in features])[matched]
    tolerance = np.array([found.tolerance for found in features])[view]

    # The point nearest to all rays of a track solves Σ(I − d dᵀ)(x − o) = 0.
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    matrix, target = np.zeros((track_count, 3, 3)), np.zeros((track_count, 3, 1))
    np.add.at(matrix, track, across)
    np.add.at(target, track, across @ origins[..., None])
    positions = np.linalg.solve(matrix, target)[..., 0]

    offsets = positions[track] - origins
    distance = (offsets * directions).sum(axis=1)
    misses = np.linalg.norm(np.cross(offsets, directions), axis=1) >= tolerance * distance
    good = np.bincount(track, misses) == 0
    length = np.bincount(track)
    good[good] = _has_company(positions[good], (np.bincount(track, distance) / length)[good])
    seen_in = {v.name: np.unique(track[good[track] & (view == i)]) for i, v in enumerate(views)}
    return Points(positions, seen_in).confirmed_by(list(seen_in))


def _has_company(
    positions: Float[np.ndarray, "point 3"], distance: Float[np.ndarray, " point"]
) -> np.ndarray:
    """Which points have others nearby. A wrong match along its epipolar line lands alone."""
    return cKDTree(positions).query(positions, k=[4])[0][:, 0] < 0.1 * distance
