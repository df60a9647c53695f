"""The graph of photos that see the same things, found by trying few pairs per photo."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pycolmap
from jaxtyping import Float

from planargs.capture.sfm.features import Features
from planargs.capture.sfm.matches import Matches, match
from planargs.capture.sfm.retrieval import most_alike
from planargs.core.parallel import parallel_map

Pair = tuple[int, int]
LEAST_MATCHES = 12
_TOLERANCE = 0.004
"""By how much a match may miss its epipolar line, as a share of the diagonal."""
_MOST_ALIKE = 60


@dataclass(frozen=True, eq=False)
class Link:
    matches: Matches
    fundamental: Float[np.ndarray, "3 3"]


class Graph:
    def __init__(self, photos: Sequence[Features]):
        self.photos = photos
        self.links: dict[Pair, Link] = {}
        self.tried: set[Pair] = set()
        self._alike = most_alike(photos, _MOST_ALIKE)

    def extend(self, views: Iterable[int], in_order: int, alike: int, indirect: int) -> None:
        """Try each view against its neighbours by name, by looks, and by shared links."""
        views = list(views)
        steps = [step for size in range(1, in_order + 1) for step in (size, -size)]
        pairs = [(i, i + step) for i in views for step in steps if 0 <= i + step < len(self.photos)]
        self._try(pairs + [(i, int(j)) for i in views for j in self._alike[i, :alike]])
        strengths = self.strengths()
        self._try([(i, j) for i in views for j in self._indirect(i, strengths)[:indirect]])

    def strengths(self) -> list[Counter[int]]:
        """For each view, the number of matches with each of its linked views."""
        strengths: list[Counter[int]] = [Counter() for _ in self.photos]
        for (i, j), link in self.links.items():
            strengths[i][j] = strengths[j][i] = len(link.matches)
        return strengths

    def _indirect(self, view: int, strengths: list[Counter[int]]) -> list[int]:
        votes: Counter[int] = Counter()
        for between, near in strengths[view].most_common(12):
            for other, far in strengths[between].most_common(12):
                if other != view and _ordered(view, other) not in self.tried:
                    votes[other] += min(near, far)
        return [other for other, _ in votes.most_common()]

    def _try(self, pairs: Iterable[Pair]) -> None:
        new = sorted({_ordered(*pair) for pair in pairs} - self.tried)
        self.tried.update(new)
        found = parallel_map(
            lambda pair: _link(self.photos[pair[0]], self.photos[pair[1]]), new, "Matching photos"
        )
        self.links.update({pair: link for pair, link in zip(new, found, strict=True) if link})


def _ordered(i: int, j: int) -> Pair:
    return min(i, j), max(i, j)


def _link(first: Features, second: Features) -> Link | None:
    matches = match(first, second)
    if len(matches) < LEAST_MATCHES:
        return None
    options = pycolmap.RANSACOptions(
        max_error=_TOLERANCE * np.hypot(*first.size),
        min_num_trials=20,
        max_num_trials=300,
        confidence=0.999,
        random_seed=0,
    )
    ends = first.keypoints[matches[:, 0], :2], second.keypoints[matches[:, 1], :2]
    fit = pycolmap.estimate_fundamental_matrix(*ends, options, use_sampson_refinement=False)
    if fit is None or fit["num_inliers"] < LEAST_MATCHES:
        return None
    return Link(matches[fit["inlier_mask"]].astype(np.uint16), fit["F"])
