"""The graph of photos that see the same things, found by trying few pairs per photo."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from planargs.capture.sfm.cameras import DIAGONAL
from planargs.capture.sfm.features import Features
from planargs.capture.sfm.matches import match
from planargs.capture.sfm.retrieval import most_alike
from planargs.core.parallel import parallel_map

Pair = tuple[int, int]
LEAST_MATCHES = 10
_MOST_ALIKE = 40
_CLOSE = 0.2
"""Views that share more of their features than this may well lack parallax."""


@dataclass(frozen=True, eq=False)
class Link:
    """The matches of a view with another, as numbers among the features of all views."""

    own: Int[np.ndarray, " match"]
    other: Int[np.ndarray, " match"]
    share: float
    """Of the two views' features. Look-alike places match in one part only, so theirs is small."""


class Graph:
    def __init__(self, photos: Sequence[Features], in_sequence: bool):
        self.photos, self.in_sequence = photos, in_sequence
        counts = [len(photo.keypoints) for photo in photos]
        self.starts = np.cumsum([0, *counts])
        self.view_of = np.repeat(np.arange(len(photos), dtype=np.int32), counts)
        self.places = np.vstack([photo.to_places(photo.keypoints[:, :2]) for photo in photos])
        self.devices = list(dict.fromkeys(photo.device for photo in photos))
        numbers = {device: number for number, device in enumerate(self.devices)}
        self.device = np.array([numbers[photo.device] for photo in photos])
        self.pixel_sizes = np.array([DIAGONAL / np.hypot(*photo.size) for photo in photos])
        self.links: list[dict[int, Link]] = [{} for _ in photos]
        self.tried: set[Pair] = set()
        self._alike = most_alike(photos, _MOST_ALIKE)

    def __len__(self) -> int:
        return len(self.photos)

    def features(self, view: int) -> np.ndarray:
        return np.arange(self.starts[view], self.starts[view + 1])

    def trust(self, view: int, other: int) -> float:
        """Ranks links by how unlikely they are to join look-alike places."""
        adjacent = self.in_sequence and abs(view - other) <= 2
        return self.links[view][other].share * (3 if adjacent else 1)

    def connect(self, thorough: bool = False) -> None:
        """Try each view against its neighbours by name, by looks, and by shared links."""
        views = range(len(self))
        self.try_pairs((i, i + 1) for i in views)
        # In a small room any two photos may be linked, but only neighbours are also most alike.
        best = self._alike[:, : np.clip(len(self) // 5, 2, 10)]
        follows = [i + 1 in self.links[i] and i + 1 in best[i] for i in views[:-1]]
        self.in_sequence |= bool(np.mean(follows) > 0.5)
        self.widen(views, 2, 5 if self.in_sequence else 8, 0)
        for step in (2, 4, 8, 16, 32):
            links = ((i, self.links[i].get(i + step)) for i in views)
            self.try_pairs((i, i + 2 * step) for i, link in links if link and link.share > _CLOSE)
        # Beside each view's best likenesses, the best that is not already close closes loops.
        self.try_pairs(
            (i, j) for i in views for j in self.strangers(i, self._alike[i].tolist())[:2]
        )
        self.widen(views, *((3, 10, 3) if thorough else (0, 0, 2)))

    def widen(self, views: Sequence[int], in_order: int, alike: int, indirect: int) -> None:
        steps = range(-in_order, in_order + 1) if self.in_sequence else ()
        pairs = [(i, i + step) for i in views for step in steps]
        self.try_pairs(pairs + [(i, int(j)) for i in views for j in self._alike[i, :alike]])
        self.try_pairs((i, j) for i in views for j in self._indirect(i)[:indirect])

    def try_pairs(self, pairs: Iterable[Pair]) -> None:
        new = sorted(
            {(min(p), max(p)) for p in pairs if 0 <= min(p) < max(p) < len(self)} - self.tried
        )
        self.tried.update(new)
        found = parallel_map(self._link, new, "Matching photos" if new else None)
        for (i, j), link in zip(new, found, strict=True):
            if link:
                self.links[i][j], self.links[j][i] = link, Link(link.other, link.own, link.share)

    def strangers(self, view: int, others: Iterable[int]) -> list[int]:
        """Those of `others` that were not tried with the view, and share no neighbour with it."""
        known = self.links[view].keys()
        return [j for j in others if self._is_new(view, j) and known.isdisjoint(self.links[j])]

    def _link(self, pair: Pair) -> Link | None:
        first, second = (self.photos[view] for view in pair)
        matches = match(first, second)
        if len(matches) < LEAST_MATCHES:
            return None
        own, other = (matches + self.starts[list(pair)]).astype(np.int32).T
        return Link(own, other, len(own) / (len(first.keypoints) * len(second.keypoints)) ** 0.5)

    def _is_new(self, view: int, other: int) -> bool:
        return view != other and (min(view, other), max(view, other)) not in self.tried

    def _indirect(self, view: int) -> list[int]:
        votes: dict[int, float] = defaultdict(float)
        for between, near in self.links[view].items():
            for other, far in self.links[between].items():
                if self._is_new(view, other):
                    votes[other] += near.share * far.share
        return sorted(votes, key=lambda other: -votes[other])
