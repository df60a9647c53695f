"""Which pairs of views a two-view network is given, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.geometry.neighbours import Neighbours

Partners = Mapping[int, Sequence[int]]
"""For each view in use, the views that it is paired with. Each pair is there in both orders."""

_WANTED = 2
_CANDIDATES = 6
_BUSY = 6
"""A view with this many partners gets more only from views that have no other choice."""
_LEAST_OVERLAP = 0.3


def choose_partners(cameras: Sequence[Camera], keys: Sequence[int]) -> Partners:
    """At most two new pairs for each key view. One that overlaps no other is paired with itself."""
    neighbours = Neighbours(cameras)
    partners: dict[int, list[int]] = defaultdict(list, {view: [] for view in keys})
    for view in keys:
        grid = cameras[view].resized(8, 6)
        points = grid.centre + MEDIAN_DEPTH * grid.world_rays()
        candidates = neighbours.choose(view, _CANDIDATES)
        good = [
            other for other in candidates if cameras[other].sees(points).mean() >= _LEAST_OVERLAP
        ]
        if not good and not partners[view]:
            # Views from the same spot measure no depth, but still overlap.
            overlaps = np.array([camera.sees(points).mean() for camera in cameras])
            overlaps[view] = 1e-6
            good = [int(overlaps.argmax())]
        # A view that is in use anyway costs no further encoding.
        good.sort(key=lambda other: (len(partners.get(other, ())) >= _BUSY, other not in partners))
        for other in good:
            if len(partners[view]) < _WANTED and other not in partners[view]:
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


def _along_pairs(partners: Partners) -> list[int]:
    """Depth first, so that partners land in one group even if the photos' order means nothing."""
    visited: dict[int, None] = {}
    waiting = list(partners)[::-1]
    while waiting:
        if (view := waiting.pop()) not in visited:
            visited[view] = None
            waiting += partners[view]
    return list(visited)
