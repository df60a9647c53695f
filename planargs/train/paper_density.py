"""The published density control: clone, split, prune, and reset the opacities."""

import math

import numpy as np
import torch

from planargs.render.table import OPACITY_LOGIT, axes_of, fields_of
from planargs.train.adam import Parameters
from planargs.train.density import Evidence

_LEAST_STRAIN = 2e-4
_SPLIT_SHRINK = 1.6
_MIN_OPACITY, _RESET_OPACITY = 0.05, 0.01
# Largest scales, as shares of the extent.
_CLONE_SIZE, _PRUNE_SIZE = 0.001, 0.1


def clone_and_split(
    parameters: Parameters,
    evidence: Evidence,
    extent: float,
    budget: int,
    random: np.random.Generator,
) -> Parameters:
    """A strained Gaussian gains a sample of itself if it is small, and else becomes two.

    Where the budget does not allow for all, the most strained come first.
    """
    strain = evidence[:, 0] / evidence[:, 1].clamp_min(1)
    wanted = min(int((strain >= _LEAST_STRAIN).sum()), budget - len(strain))
    copies = torch.ones_like(strain, dtype=torch.int64)
    copies[strain.argsort(descending=True, stable=True)[:wanted]] = 2
    result = parameters.take(torch.repeat_interleave(copies))

    positions, log_scales, rotations, *_ = fields_of(result.values)
    seconds = (copies.cumsum(dim=0) - 1)[copies == 2]
    splits = seconds[log_scales[seconds].amax(dim=1).exp() > _CLONE_SIZE * extent]
    new = torch.cat([seconds, splits - 1])
    noise = torch.from_numpy(random.standard_normal((len(new), 1, 3))).to(positions)
    positions[new] += (axes_of(rotations[new]) * log_scales[new, None].exp() * noise).sum(dim=2)
    log_scales[torch.cat([splits - 1, splits])] -= math.log(_SPLIT_SHRINK)
    result.mean[new] = result.square[new] = 0
    return result


def prune(parameters: Parameters, extent: float) -> Parameters:
    """Without the faint and the large, unless that would leave nothing to train."""
    _, log_scales, _, opacity_logits, _ = fields_of(parameters.values)
    kept = opacity_logits.sigmoid() >= _MIN_OPACITY
    kept &= log_scales.amax(dim=1).exp() <= _PRUNE_SIZE * extent
    return parameters.take(kept.nonzero()[:, 0]) if kept.any() else parameters


def reset_opacity(parameters: Parameters) -> None:
    """Adam forgets the opacities too, so its next steps are long and the useful ones return."""
    parameters.values[:, OPACITY_LOGIT].clamp_(max=math.log(_RESET_OPACITY / (1 - _RESET_OPACITY)))
    parameters.mean[:, OPACITY_LOGIT] = parameters.square[:, OPACITY_LOGIT] = 0
