"""Which pairs of views a two-view network is given, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree

from planargs.depth.sparse import SparseDepth
from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.geometry.neighbours import Neighbours

Partners = Mapping[int, Sequence[int]]
"""For each view in use, the views that it is paired with. Each pair is there in both orders."""

_WANTED = 2
_CANDIDATES = 6
_BUSY = 6
"""A view with this many partners is the last choice of the others."""
_LEAST_OVERLAP = 0.4
_LEAST_POINTS = 3
_GRID = (8, 6)
_HIDDEN = 2.0
"""A point this many times as far as what a view shows there lies behind it, in another room."""


def choose_partners(
    cameras: Sequence[Camera], sparse: Sequence[SparseDepth], keys: Sequence[int]
) -> Partners:
    """At most two new pairs for each key view. One that overlaps no other is paired with itself."""
    neighbours = Neighbours(cameras)
    grids = [camera.resized(*_GRID) for camera in cameras]
    has_points = np.array([len(points.depth) >= _LEAST_POINTS for points in sparse])
    depths = [_rough_depth(points) for points in sparse]

    def overlap(view: int, other: int) -> float:
        share = _share_seen(grids[view].unproject(depths[view]), grids[other], depths[other])
        # The farther away the other camera, the likelier that a wall stands between the two.
        apart = np.linalg.norm(grids[view].centre - grids[other].centre) / np.median(depths[view])
        return float(share / (1 + apart**2))

    partners: dict[int, list[int]] = defaultdict(list, {view: [] for view in keys})
    for view in keys:
        candidates = neighbours.choose(view, _CANDIDATES)
        good = [other for other in candidates if overlap(view, other) >= _LEAST_OVERLAP]
        # A view that is in use anyway costs no further encoding.
        good.sort(key=lambda other: (len(partners.get(other, ())) >= _BUSY, other not in partners))
        if not good or not has_points[view]:
            # Close to a wall, or from one spot, the views that suit stereo may not overlap.
            shares = np.array([overlap(view, i) if i != view else 1e-6 for i in range(len(grids))])
            # The second of these carries the scale to views that have no clue to it.
            best, anchor = int(shares.argmax()), int(np.lexsort((shares, has_points))[-1])
            good = [best, anchor, *good] if shares[anchor] > _LEAST_OVERLAP / 2 else [best, *good]
            good = list(dict.fromkeys(good))
            wanted = len({*partners[view], *good[:_WANTED]})
        else:
            wanted = _WANTED
        for other in good:
            if len(partners[view]) < wanted and other not in partners[view]:
                partners[view].append(other)
                if other != view:
                    partners[other].append(view)
    return dict(sorted(partners.items()))


def in_groups(partners: Partners, most: int) -> list[list[int]]:
    """Each view once, in groups that need at most `most` photos (or one view and its partners)."""
    groups: list[list[int]] = [[]]
    for view in _along_pairs(partners):
        if groups[-1] and len(photos_of([*groups[-1], view], partners)) > most:
            groups.append([])
        groups[-1].append(view)
    return groups


def photos_of(group: Iterable[int], partners: Partners) -> set[int]:
    return {photo for view in group for photo in (view, *partners[view])}


def _rough_depth(sparse: SparseDepth) -> Float[np.ndarray, "row column"]:
    """That of the nearest sparse points. A view without any is probably close to a plain wall."""
    if len(sparse.depth) < _LEAST_POINTS:
        return np.full(_GRID[::-1], MEDIAN_DEPTH / 2)
    cells = (np.indices(_GRID).T + 0.5) / _GRID
    return np.median(sparse.depth[cKDTree(sparse.places).query(cells, k=_LEAST_POINTS)[1]], axis=-1)


def _share_seen(
    points: Float[np.ndarray, "*point 3"], grid: Camera, depth: Float[np.ndarray, "row column"]
) -> float:
    pixels, distance = grid.project(points[grid.sees(points)])
    x, y = pixels.astype(int).T
    return np.count_nonzero(distance < _HIDDEN * depth[y, x]) / points[..., 0].size


def _along_pairs(partners: Partners) -> list[int]:
    """Depth first, so that partners land in one group even if the photos' order means nothing."""
    visited: dict[int, None] = {}
    waiting = list(partners)[::-1]
    while waiting:
        if (view := waiting.pop()) not in visited:
            visited[view] = None
            waiting += partners[view]
    return list(visited)
