"""Density control under a budget: drop what is transparent, split where the error is."""

import math

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor

from planargs.render.contract import DEPTH, Splats
from planargs.render.table import axes_of, fields_of
from planargs.train.adam import Parameters

Evidence = Float[Tensor, "gaussian 3"]
"""Sums since the last change of density: of strain, of views, and of pixels per unit length."""

_MIN_OPACITY = 0.02
_MIN_SPLIT_PIXELS = 1.0
_MAX_GROWTH = 0.3
_SHRINK = 0.65


def no_evidence(parameters: Parameters) -> Evidence:
    return parameters.values.new_zeros(len(parameters.values), 3)


def add_evidence(
    evidence: Evidence,
    rows: Int64[Tensor, " row"],
    seen: Bool[Tensor, " row"],
    strain: Float[Tensor, " row"],
    splats: Splats,
    focal_length: float,
) -> None:
    magnification = torch.where(seen, focal_length / splats[:, DEPTH], 0)
    update = torch.stack([strain, seen, magnification], dim=1)
    evidence.index_copy_(0, rows, evidence.index_select(0, rows) + update)


def control_density(parameters: Parameters, evidence: Evidence, allowed: int) -> Parameters:
    """Prune, then split the Gaussians with the most error until there are `allowed` in all."""
    _, log_scales, _, opacity_logits, _ = fields_of(parameters.values)
    errors, views, magnification = evidence.unbind(1)
    kept = opacity_logits.sigmoid() >= _MIN_OPACITY
    pixels = log_scales.amax(dim=1).exp() * magnification / views.clamp_min(1)
    scores = errors / views.clamp_min(1).sqrt() * (kept & (pixels > _MIN_SPLIT_PIXELS))

    count = int(kept.sum())
    splits = min(allowed - count, math.ceil(_MAX_GROWTH * count), int((scores > 0).sum()))
    copies = kept.long()
    copies[scores.argsort(descending=True, stable=True)[: max(splits, 0)]] = 2
    # Halves stay side by side, so that neighbours in space stay neighbours in memory.
    result = parameters.take(torch.repeat_interleave(copies))
    second_halves = (copies.cumsum(dim=0) - 1)[copies == 2]
    _halve(result, second_halves - 1, -1)
    _halve(result, second_halves, 1)
    return result


def _halve(parameters: Parameters, rows: Int64[Tensor, " row"], side: int) -> None:
    """Shrink Gaussians to one side of their longest axis. A pair keeps its parent's variance."""
    halves = parameters.values[rows]
    positions, log_scales, rotations, *_ = fields_of(halves)
    log_length, longest = log_scales.max(dim=1, keepdim=True)
    axis = axes_of(rotations).take_along_dim(longest[:, None], dim=2)[..., 0]
    positions += side * math.sqrt(1 - _SHRINK**2) * log_length.exp() * axis
    log_scales.scatter_(1, longest, log_length + math.log(_SHRINK))
    parameters.values[rows] = halves
