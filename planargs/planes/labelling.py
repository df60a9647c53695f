"""Giving each superpixel of a view a plane of the scene, or leaving it its own depth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int16

from planargs.planes.costs import IMPOSSIBLE, border_costs, other_view_costs, own_view_costs
from planargs.planes.evidence import Evidence, disagreement, label_depth, label_extrapolation
from planargs.planes.hints import Hint
from planargs.planes.superpixels import Superpixels, borders, superpixels
from planargs.planes.support import SupportMaps
from planargs.planes.trws import CHOICES, cheapest_labelling
from planargs.simd.compiler import kernel

_MISMATCH_COST = 2.0
_HIDING_COST = 1.0

# Trust that is added to a pixel's confidence: views that agree are worth something even without
# texture, and a plane is worth less the further it is extended.
_AGREEING_VIEWS = 0.25
_CONFIDENCE_OF_AGREEING = 0.03
_ON_SUPPORT = 0.4
_OFF_SUPPORT = 0.04
_SUPPORT_FADE = 0.2


@dataclass(frozen=True, eq=False)
class Labelled:
    label: Int16[np.ndarray, "height width"]
    depth: Float[np.ndarray, "height width"]
    trust: Float[np.ndarray, "height width"]


def label_view(
    view: Evidence,
    colour: Float[np.ndarray, "height width 3"],
    others: Sequence[tuple[Evidence, Float[np.ndarray, "3 4"]]],
    planes: Float[np.ndarray, "plane 4"],
    maps: SupportMaps,
    hint: Hint | None,
) -> Labelled:
    """`others` holds neighbouring views, each with the `pixel_transfer` into it."""
    segments = superpixels(colour)
    costs = own_view_costs(view, segments, planes, maps)
    if hint is not None:
        np.subtract.at(costs, (segments.of_pixel, hint.label), hint.gain * (hint.label > 0))
        costs[costs > IMPOSSIBLE / 2] = IMPOSSIBLE
    labels, costs = _shortlist(costs)
    if others:
        seen = [other_view_costs(view, *other, segments, planes, labels) for other in others]
        unlike, hiding = np.stack(seen, axis=1)
        sizes = np.diff(segments.starts)[:, None]
        costs += sizes * (
            _MISMATCH_COST * _mean_mismatch(unlike) + _HIDING_COST * _mean_of_known(hiding, 0)
        )
    edges = borders(segments.of_pixel, colour, view.mask)
    tables = border_costs(view, edges, planes, labels, _median_depths(view.own, segments))
    chosen = labels[np.arange(len(labels)), cheapest_labelling(costs, edges.pairs, tables)]
    label = chosen[segments.of_pixel].astype(np.int16) * view.mask
    return Labelled(label, *_complete(view, label, planes, maps))


def _shortlist(costs: Float[np.ndarray, "superpixel label"]) -> tuple[np.ndarray, np.ndarray]:
    """Own depth and the cheapest planes, with their costs. -1 fills places left over."""
    costs = np.pad(costs, ((0, 0), (0, CHOICES)), constant_values=IMPOSSIBLE)
    labels = np.insert(
        1 + costs[:, 1:].argsort(axis=1, kind="stable")[:, : CHOICES - 1], 0, 0, axis=1
    )
    costs = np.take_along_axis(costs, labels, axis=1)
    return np.where(costs < IMPOSSIBLE, labels, -1), costs


def _mean_mismatch(unlike: Float[np.ndarray, "view superpixel choice"]) -> np.ndarray:
    """Over the better half of the views, since the rest may see something in front."""
    ranked = np.sort(unlike, axis=0)[: (len(unlike) + 1) // 2]
    return _mean_of_known(ranked, 0.5)


def _mean_of_known(values: np.ndarray, unknown: float) -> np.ndarray:
    """The mean along the first axis without NaNs, and `unknown` where there is nothing else."""
    return (np.nansum(values, axis=0) + 0.1 * unknown) / ((~np.isnan(values)).sum(axis=0) + 0.1)


def _median_depths(depth: np.ndarray, segments: Superpixels) -> Float[np.ndarray, " superpixel"]:
    index, depth = segments.of_pixel.ravel(), depth.ravel()
    known = np.bincount(index, depth > 0).astype(int)
    return depth[np.lexsort((depth, index))[segments.starts[1:] - 1 - known // 2]]


@kernel
def _complete(
    view: Evidence, label: np.ndarray, planes: np.ndarray, maps: SupportMaps
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth under its label, and how far fusion should trust it."""
    depth, trust = np.zeros_like(view.depth), np.zeros_like(view.depth)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            chosen = np.int64(label[y, x])
            depth[y, x] = z = label_depth(view, planes, chosen, x, y)
            if abs(disagreement(z, view.depth[y, x])) < 1:
                confidence = view.confidence[y, x]
                agreeing = min(confidence / _CONFIDENCE_OF_AGREEING, 1)
                trust[y, x] = confidence + _AGREEING_VIEWS * agreeing
            if chosen > 0:
                outside = label_extrapolation(view, maps, chosen, x, y, z)
                trust[y, x] += _OFF_SUPPORT * np.exp(-outside / _SUPPORT_FADE)
                trust[y, x] += _ON_SUPPORT * (outside == 0)
    return depth, trust
