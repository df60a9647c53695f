"""Where points were seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float

from planargs.capture.sfm.cameras import Cameras, Indices, Places

LEAST_PARALLAX = np.radians(1)
_CHUNK = 20_000
_CELL = 170
"""The side of the squares over which a view's points are spread, in places."""


def cells(places: Places) -> Indices:
    """The part of the photo that each place lies in, numbered below 64."""
    return (places // _CELL + 4).astype(int) @ (1, 8)


def ranks_within(views: Indices, places: Places, keys: Indices) -> Indices:
    """The rank of each key, from 0 to 255, among those in the same part of the same view."""
    cell = views * 64 + cells(places)
    order = np.argsort(cell * 256 + keys, kind="stable")
    rank = np.empty(len(views), int)
    rank[order] = np.arange(len(views)) - np.searchsorted(cell[order], cell[order])
    return rank


@dataclass(frozen=True, eq=False)
class Sightings:
    """Sorted by point."""

    view: Indices
    point: Indices
    place: Places
    sharpness: Float[np.ndarray, "sighting 3"]
    """The xx, xy and yy of the symmetric matrix that turns an error into units of its noise."""

    @staticmethod
    def joined(parts: Sequence["Sightings"]) -> "Sightings":
        """Where a view saw a point more than once, the first part's sighting counts."""
        columns = ((part.view, part.point, part.place, part.sharpness) for part in parts)
        whole = Sightings(*map(np.concatenate, zip(*columns, strict=True)))
        return whole[np.unique(whole.point.astype(int) << 20 | whole.view, return_index=True)[1]]

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, which: np.ndarray | slice) -> "Sightings":
        return Sightings(
            self.view[which], self.point[which], self.place[which], self.sharpness[which]
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each point's sightings begin, and at last their number."""
        return np.append(np.flatnonzero(np.diff(self.point, prepend=-1)), len(self))

    def per_sighting(self, per_point: np.ndarray) -> np.ndarray:
        return np.repeat(per_point, np.diff(self.starts), axis=0)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1]) if len(self) else values

    @cached_property
    def chunks(self) -> list["Sightings"]:
        """Runs of whole points, which bound both memory and the wait for an interrupt."""
        return list(self._chunks())

    def _chunks(self) -> Iterator["Sightings"]:
        cuts = self.starts[np.searchsorted(self.starts, np.arange(0, len(self), _CHUNK))]
        return (self[start:end] for start, end in pairwise(np.unique([*cuts, len(self)])))

    def misses(self, cameras: Cameras, positions: np.ndarray) -> np.ndarray:
        return cameras.misses(self.view, positions[self.point], self.place)

    def misfits(self, cameras: Cameras, positions: np.ndarray) -> np.ndarray:
        """The misses in units of noise."""
        x, y = cameras.errors(self.view, positions[self.point], self.place).T
        xx, xy, yy = self.sharpness.T
        return np.hypot(xx * x + xy * y, xy * x + yy * y)

    def sound(
        self, cameras: Cameras, positions: np.ndarray, fits: np.ndarray
    ) -> Bool[np.ndarray, " sighting"]:
        """Of the sightings that fit, those whose points they see from different directions."""
        rays = positions[self.point] - cameras.centres[self.view]
        rays *= (fits / (np.linalg.norm(rays, axis=1) + 1e-12))[:, None]
        counts = self.sums(fits.astype(int))
        mean = np.linalg.norm(self.sums(rays), axis=1) / np.maximum(counts, 1)
        return fits & self.per_sighting((counts > 1) & (mean < np.cos(LEAST_PARALLAX / 2)))

    def thinned(self, per_cell: int) -> "Sightings":
        """Just enough of the most-seen points to cover every part of every view."""
        lengths = self.per_sighting(np.diff(self.starts))
        rank = ranks_within(self.view, self.place, 255 - np.minimum(lengths, 255))
        return self[self.per_sighting(self.sums((rank < per_cell).astype(int)) > 0)]

    def in_runs(self, rank: np.ndarray, longest: int) -> tuple["Sightings", np.ndarray]:
        """With points renumbered from 0, and the old number of each.

        The cost of a point grows with the square of its sightings, so one with too many becomes
        several, each seen by views of adjacent `rank`.
        """
        ordered = self[np.lexsort((rank[self.view], self.point))]
        within = np.arange(len(self)) - self.per_sighting(self.starts[:-1])
        left = self.per_sighting(np.diff(self.starts)) - within
        cut = ((within + self.point) % longest == 0) & (within > 2) & (left > 2)
        first = (within == 0) | (cut & (within + left > longest))
        return replace(ordered, point=np.cumsum(first) - 1), ordered.point[first]
