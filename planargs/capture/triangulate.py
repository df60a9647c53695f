"""Sparse points for a capture that has none, from matches at its known poses."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from planargs.capture.data import Points
from planargs.capture.matching import Features, detect, match
from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.scene.scene import View

_NEIGHBOURS = 4
_PROBE_VIEWS = 16
_PROBE_DEPTHS = (0.1, 0.5, 2.5, 12.0)
"""Guesses at the room's depth, in units of the cameras' spread."""
_BEST_PARALLAX = np.radians(8)

Pairs = list[tuple[int, int]]


def triangulate(views: list[View]) -> Points:
    """Points in the frame of the cameras, whose centres should be near the origin."""
    cameras = [view.camera for view in views]
    features = parallel_map(detect, views, "Finding features")
    # Which views make good pairs depends on the depth, so a few pairs measure that first.
    spread = np.linalg.norm(np.std([camera.centre for camera in cameras], axis=0))
    probes = range(0, len(views), max(1, len(views) // _PROBE_VIEWS))
    pairs = [p for guess in _PROBE_DEPTHS for p in _pairs(cameras, probes, guess * spread, 1)]
    if depth := median_depth(views, _points(views, features, pairs)):
        pairs = _pairs(cameras, range(len(views)), depth, _NEIGHBOURS)
    else:
        pairs = _pairs(cameras, range(len(views)), spread, _NEIGHBOURS)
    return _points(views, features, pairs)


def median_depth(views: list[View], points: Points) -> float:
    """The median over views of the median depth of the points that each saw; 0 without any."""
    medians = [
        np.median(view.camera.project(points.positions[seen])[1])
        for view in views
        if len(seen := points.seen_in.get(view.name, []))
    ]
    return float(np.median(medians)) if medians else 0.0


def _pairs(cameras: list[Camera], chosen: Iterable[int], depth: float, count: int) -> Pairs:
    """For each chosen view, the `count` others that best see what lies `depth` in front of it."""
    centres = np.array([camera.centre for camera in cameras])
    projections = np.array([camera.projection for camera in cameras])
    sizes = np.array([(camera.width, camera.height) for camera in cameras])[:, None]
    pairs = []
    for index in chosen:
        depths = depth * np.resize([0.7, 1.0, 1.5], (4, 4))
        trials = cameras[index].resized(4, 4).unproject(depths).reshape(-1, 3)
        scaled = trials @ projections[:, :, :3].mT + projections[:, None, :, 3]
        seen = ((scaled[..., :2] > 0) & (scaled[..., :2] < sizes * scaled[..., 2:])).all(axis=-1)
        rays = trials - centres[:, None]
        sine = np.linalg.norm(np.cross(rays, rays[index]), axis=-1)
        parallax = np.arctan2(sine, (rays * rays[index]).sum(axis=-1)) / _BEST_PARALLAX
        # Too little parallax measures nothing, and too much changes how features look.
        merit = (seen * np.minimum(parallax**2, 1 / np.maximum(parallax, 1))).mean(axis=1)
        # Rounding lets ties fall the same way in any frame.
        merit = merit.round(4)
        best = np.argsort(-merit, kind="stable")[:count]
        pairs += [(min(index, other), max(index, other)) for other in best[merit[best] > 0]]
    return pairs


def _points(views: list[View], features: list[Features], pairs: Pairs) -> Points:
    """Chain the matches of `pairs` into tracks, and keep the tracks whose rays all meet."""
    pairs = sorted(set(pairs))
    counts = [len(found.directions) for found in features]
    starts = np.cumsum([0, *counts])
    links = [match(features[i], features[j]) + starts[[i, j]] for i, j in pairs]
    if not sum(map(len, links)):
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
