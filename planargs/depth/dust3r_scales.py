"""The factor that takes each view's DUSt3R depth into the working frame.

With poses and intrinsics known, this is all that is left of the paper's global alignment. Each
clue is a linear equation in the logarithms of the factors, with a standard error.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import spsolve

from planargs.depth.dust3r_merge import Sighting, ViewDepth, sampled, weighted_median
from planargs.depth.sparse import SparseDepth
from planargs.geometry.frame import MEDIAN_DEPTH

ENOUGH_POINTS = 20
"""A view with this many sparse points needs no other clue."""

_SHAPE_ERROR = 0.02
"""The network's depth is bent by about this share, however many points measure it."""
_POINT_ERROR = 0.1
_MATCH_ERROR = np.radians(0.5)
_GUESS_ERROR = 10.0
_LEAST_SAMPLES = 20
_ROUNDS = 20


class Clue(NamedTuple):
    """log factor[view] − log factor[other] = value, without the second term if `other` is None."""

    view: int
    other: int | None
    value: float
    error: float


def solve_scales(views: Mapping[int, ViewDepth], sparse: Sequence[SparseDepth]) -> dict[int, float]:
    clues = [clue for view in views for clue in _clues(view, views, sparse[view])]
    column = {view: index for index, view in enumerate(views)}
    entries = [(1.0, row, column[clue.view]) for row, clue in enumerate(clues)]
    entries += [(-1.0, row, column[c.other]) for row, c in enumerate(clues) if c.other is not None]
    signs, rows, columns = zip(*entries, strict=True)
    matrix = csr_array((signs, (rows, columns)))
    values, errors = np.array([(clue.value, clue.error) for clue in clues]).T
    misses = np.zeros(len(clues))
    for _ in range(_ROUNDS):
        # Cauchy weights: a pair that the network got wrong ends up counting for little.
        weighted = matrix.T @ diags_array(1 / (errors**2 + (misses / 2) ** 2))
        logs = np.atleast_1d(spsolve((weighted @ matrix).tocsc(), weighted @ values))
        misses = matrix @ logs - values
    return dict(zip(views, np.exp(logs).tolist(), strict=True))


def _clues(view: int, views: Mapping[int, ViewDepth], sparse: SparseDepth) -> Iterator[Clue]:
    own = views[view]
    # Decides only where nothing else does.
    typical = weighted_median(sampled(own.depth), sampled(own.confidence))
    yield Clue(view, None, np.log(MEDIAN_DEPTH / typical), _GUESS_ERROR)
    yield from _from_points(view, own, sparse)
    for sighting in own.sightings:
        if sighting.partner != view:
            yield from _from_second_camera(view, own, sighting, views[sighting.partner])
            yield from _from_shared_view(view, sighting, views[sighting.partner])


def _from_points(view: int, own: ViewDepth, sparse: SparseDepth) -> Iterator[Clue]:
    size = np.array(own.depth.shape[::-1])
    x, y = np.minimum(sparse.places * size, size - 1).astype(int).T
    weight = own.confidence[y, x]
    if count := np.count_nonzero(weight):
        value = weighted_median(np.log(sparse.depth / own.depth[y, x]), weight)
        yield Clue(view, None, float(value), np.hypot(_SHAPE_ERROR, _POINT_ERROR / count**0.5))


def _from_second_camera(
    view: int, own: ViewDepth, sighting: Sighting, partner: ViewDepth
) -> Iterator[Clue]:
    """Only one factor puts the partner's points on the rays of its known camera."""
    second_from_first = partner.camera.camera_from_world @ np.linalg.inv(
        own.camera.camera_from_world
    )
    rays = sampled(partner.camera.rays())
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    # (factor × R point + t) × ray = 0, solved along the epipolar line.
    turned = np.cross(sighting.points @ second_from_first[:3, :3].T, rays)
    shift = np.cross(second_from_first[:3, 3], rays)
    along, baseline = -(turned * shift).sum(axis=1), np.linalg.norm(shift, axis=1)
    # Beyond the first photo the network has nothing to match, and guesses.
    shared = own.camera.sees(own.camera.centre + sighting.points @ own.camera.rotation)
    usable = shared & (along > 0) & (sighting.weight > 0)
    if usable.sum() >= _LEAST_SAMPLES:
        weight = (sighting.weight * baseline)[usable]
        value = weighted_median(np.log(baseline[usable] ** 2 / along[usable]), weight)
        parallax = np.median(baseline[usable]) / MEDIAN_DEPTH
        yield Clue(view, None, float(value), np.hypot(_SHAPE_ERROR, _MATCH_ERROR / parallax))


def _from_shared_view(view: int, sighting: Sighting, partner: ViewDepth) -> Iterator[Clue]:
    """The partner's points are the same size here as in its own map, whatever the pose."""
    theirs = sampled(partner.camera.rays()) * sampled(partner.depth)[:, None]
    weight = sighting.weight * sampled(partner.confidence)
    mates = np.random.default_rng(0).permutation(len(weight))
    there, here = (np.linalg.norm(p - p[mates], axis=1) for p in (theirs, sighting.points))
    weight = weight * weight[mates]
    usable = weight * there * here > 0
    if usable.sum() >= _LEAST_SAMPLES:
        value = weighted_median(np.log(there[usable] / here[usable]), (weight * there)[usable])
        yield Clue(view, sighting.partner, float(value), 2 * _SHAPE_ERROR)
