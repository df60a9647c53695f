"""A set of posed views, and the points that tie their features together."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
from jaxtyping import Bool
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from planargs.capture.sfm.bundle import Bundle, Freedom, settle_points
from planargs.capture.sfm.cameras import FOCAL, Cameras, Indices, Vectors
from planargs.capture.sfm.graph import Graph, Pair
from planargs.capture.sfm.sightings import LEAST_PARALLAX, Sightings

TOLERANCE = 5.0
"""By how much a feature may miss its point, in places. Rolling shutters need this much."""
TIGHT = 2.0
"""A tolerance at which a slightly wrong pose already loses matches."""
ROUGH_LENS = (200.0, 0.01, 0.01, 0.1, 0.02)
_NOISE = 0.7


class Model:
    def __init__(self, graph: Graph, lenses: np.ndarray):
        self.graph, self.cameras = graph, Cameras.unposed(graph.device, lenses)
        self.views: list[int] = []
        """In the order in which they joined."""
        self.posed = np.zeros(len(graph), bool)
        self.point_of = np.full(len(graph.places), -1, np.int32)
        self.positions = np.empty((0, 3))
        self._used = 0
        self.doubted: set[Pair] = set()
        """Links by which a view, the first, tried to join and then did not look right."""

    def copy(self) -> "Model":
        return deepcopy(self, {id(self.graph): self.graph})

    def depth(self) -> float:
        """The median distance from a camera to a point that it sees."""
        seen = self.sightings(self.views[:: len(self.views) // 100 + 1])[0]
        offsets = self.positions[seen.point] - self.cameras.centres[seen.view]
        return float(np.median(np.linalg.norm(offsets, axis=1))) if len(seen) else 1.0

    def pose(self, view: int, rotation: np.ndarray, centre: np.ndarray) -> None:
        self.cameras.rotations[view], self.cameras.centres[view] = rotation, centre
        self.views.append(view)
        self.posed[view] = True

    def drop(self, views: Sequence[int]) -> None:
        self.posed[list(views)] = False
        self.views = [view for view in self.views if self.posed[view]]
        self.point_of[~self.posed[self.graph.view_of]] = -1

    def neighbours(self, view: int) -> list[int]:
        """The posed views that are linked to this one, the most trusted first."""
        posed = [other for other in self.graph.links[view] if self.posed[other]]
        return sorted(posed, key=lambda other: -self.graph.trust(view, other))

    def later_neighbours(self, view: int) -> list[int]:
        return [other for other in self.neighbours(view) if other > view]

    def sightings(self, views: Sequence[int]) -> tuple[Sightings, Indices]:
        """What these views see, and the feature of each sighting."""
        features = np.concatenate([self.graph.features(view) for view in views])
        features = features[self.point_of[features] >= 0]
        features = features[np.argsort(self.point_of[features], kind="stable")]
        view, place = self.graph.view_of[features].astype(int), self.graph.places[features]
        sharpness = np.tile((1 / _NOISE, 0, 1 / _NOISE), (len(view), 1))
        return Sightings(view, self.point_of[features], place, sharpness), features

    def misses(self, features: Indices, positions: Vectors) -> np.ndarray:
        graph = self.graph
        return self.cameras.misses(graph.view_of[features], positions, graph.places[features])

    def meet(
        self, first: Indices, second: Indices, tolerance: float = TOLERANCE
    ) -> tuple[Vectors, np.ndarray, np.ndarray]:
        """Where the rays of two features come closest, their angle, and whether they do meet."""
        graph, cameras = self.graph, self.cameras
        views, others = graph.view_of[first], graph.view_of[second]
        a, b = cameras.rays(views, graph.places[first]), cameras.rays(others, graph.places[second])
        origins = cameras.centres[views]
        baseline = cameras.centres[others] - origins
        cosine, on_a, on_b = (
            np.einsum("ni,ni->n", *p) for p in ((a, b), (a, baseline), (b, baseline))
        )
        along_a = (on_a - cosine * on_b) / (1 - cosine**2 + 1e-14)
        along_b = cosine * along_a - on_b
        gap = baseline + along_b[:, None] * b - along_a[:, None] * a
        angle = np.arccos(cosine.clip(-1, 1))
        slack = tolerance / cameras.lenses[cameras.device[views], FOCAL]
        meets = np.linalg.norm(gap, axis=1) < slack * np.minimum(along_a, along_b)
        return origins + along_a[:, None] * a + gap / 2, angle, meets | (angle < slack)

    def agreeing(
        self, view: int, others: Sequence[int], tolerance: float = TOLERANCE
    ) -> dict[int, Bool[np.ndarray, " match"]]:
        """The links to `others` that mostly fit the poses, with which of their matches do."""
        links = [self.graph.links[view][other] for other in others]
        if not links:
            return {}
        own, other = np.hstack([(link.own, link.other) for link in links])
        fits = np.split(
            self.meet(own, other, tolerance)[2], np.cumsum([len(link.own) for link in links])[:-1]
        )
        return {other: fit for other, fit in zip(others, fits, strict=True) if fit.mean() > 0.5}

    def agreed_matches(
        self, view: int, others: Sequence[int], tolerance: float = TOLERANCE
    ) -> np.ndarray:
        links = self.graph.links[view]
        agreed = self.agreeing(view, others, tolerance).items()
        ends = [(links[other].own[fit], links[other].other[fit]) for other, fit in agreed]
        return np.hstack([np.empty((2, 0), np.int32), *ends])

    def agreed_once(self, tolerance: float = TOLERANCE) -> Iterator[np.ndarray]:
        """`agreed_matches` of all views, with each link taken once."""
        for view in self.views:
            yield self.agreed_matches(view, self.later_neighbours(view), tolerance)

    def support(self) -> int:
        """How many matches fit the cameras closely."""
        return sum(matches.shape[1] for matches in self.agreed_once(TIGHT))

    def extend(self, view: int) -> None:
        """Let a newly posed view continue the points of its neighbours, and start new ones."""
        own, other = self.agreed_matches(view, self.neighbours(view))
        self._continue(own, other)
        fresh = (self.point_of[own] < 0) & (self.point_of[other] < 0)
        positions, angle, _ = self.meet(own[fresh], other[fresh])
        order = np.argsort(-angle, kind="stable")[: (angle > 1.2 * LEAST_PARALLAX).sum()]
        features, widest = np.unique(own[fresh][order], return_index=True)
        points = self._used + np.arange(len(features))
        self._used += len(features)
        if self._used > len(self.positions):
            self.positions = np.vstack([self.positions, np.zeros((self._used, 3))])
        self.point_of[features], self.positions[points] = points, positions[order[widest]]
        self._continue(other, own)

    def _continue(self, features: Indices, matched: Indices) -> None:
        open_ = (self.point_of[features] < 0) & (self.point_of[matched] >= 0)
        features, points = features[open_], self.point_of[matched[open_]]
        fits = self.misses(features, self.positions[points]) < TOLERANCE
        # Of several assignments the last stays, and the most trusted link comes first.
        self.point_of[features[fits][::-1]] = points[fits][::-1]

    def retrack(self) -> None:
        """Make all points anew, by chaining the matches that fit the poses."""
        own, other = np.hstack(list(self.agreed_once()))
        count = len(self.point_of)
        edges = coo_array((np.ones(len(own), bool), (own, other)), (count, count))
        track = connected_components(edges, directed=False)[1]
        long = np.bincount(track) > 1
        self.point_of = np.where(long[track], np.cumsum(long)[track] - 1, -1).astype(np.int32)
        self._used = int(long.sum())
        self.positions = np.zeros((self._used, 3))
        sightings, features = self.sightings(self.views)
        done = 0
        for chunk in sightings.chunks:
            part, done = features[done : (done + len(chunk))], done + len(chunk)
            positions, angle, meets = self.meet(chunk.per_sighting(part[chunk.starts[:-1]]), part)
            widest = np.lexsort((-angle * meets, chunk.point))[chunk.starts[:-1]]
            self.positions[chunk.point[widest]] = positions[widest]
        self.tidy(sightings, features, 3)

    def tidy(self, sightings: Sightings, features: Indices, steps: int) -> None:
        """Fit the points to the cameras, and drop the sightings that then miss."""
        settle_points(self.cameras, self.positions, sightings, steps)
        fits = sightings.misses(self.cameras, self.positions) < TOLERANCE
        self.point_of[features[~sightings.sound(self.cameras, self.positions, fits)]] = -1

    def adjust(self, steps: int) -> None:
        """Bundle adjustment of the whole model."""
        sightings, features = self.sightings(self.views)
        freedom = Freedom(ROUGH_LENS if len(self.views) > 3 else None)
        free = np.array(self.views)
        if len(sightings):
            Bundle(self.cameras, self.positions, sightings.thinned(6), free, freedom).adjust(steps)
            self.tidy(sightings, features, 2)
