"""Distances to the nearest points, in torch: training must do without SciPy's k-d tree."""

import torch
from jaxtyping import Float, Int64
from torch import Tensor

NEIGHBOURS = 3
_LEAF_POINTS = 512

Points = Float[Tensor, "point 3"]


def spacing_of(points: Points) -> Float[Tensor, " point"]:
    """The root mean square of each point's distances to its `NEIGHBOURS` nearest. It is exact."""
    leaves = _leaves(points, torch.arange(len(points)))
    lows, highs = map(
        torch.stack, zip(*(points[leaf].aminmax(dim=0) for leaf in leaves), strict=True)
    )
    spacing = points.new_empty(len(points))
    for leaf, low, high in zip(leaves, lows, highs, strict=True):
        own = points[leaf]
        # Its own leaf bounds how far a point's neighbours are, which rules out most other leaves.
        reach = _nearest(own, own)[:, -1:]
        near = (_gap(low, high, lows, highs) <= reach.max()).nonzero()[:, 0]
        near = near[(_gap(own[:, None], own[:, None], lows[near], highs[near]) <= reach).any(dim=0)]
        distances = _nearest(own, points[torch.cat([leaves[i] for i in near.tolist()])])
        spacing[leaf] = distances.square().mean(dim=1).sqrt()
    return spacing


def _leaves(points: Points, rows: Int64[Tensor, " row"]) -> list[Int64[Tensor, " _"]]:
    if len(rows) <= _LEAF_POINTS:
        return [rows]
    own = points[rows]
    halves = rows[own[:, own.std(dim=0).argmax()].argsort(stable=True)].chunk(2)
    return [leaf for half in halves for leaf in _leaves(points, half)]


def _nearest(queries: Points, points: Points) -> Float[Tensor, "point neighbour"]:
    """Ascending distances, less each query's to itself."""
    distances = torch.cdist(queries, points, compute_mode="donot_use_mm_for_euclid_dist")
    return distances.topk(NEIGHBOURS + 1, largest=False).values[:, 1:]


def _gap(low: Tensor, high: Tensor, other_low: Tensor, other_high: Tensor) -> Tensor:
    """The distance between boxes."""
    return torch.maximum(other_low - high, low - other_high).clamp_min(0).norm(dim=-1)
