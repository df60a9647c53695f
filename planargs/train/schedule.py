"""The parts of a schedule that recipes share. All follows from the step's number and the seed."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from planargs.render.table import fields_of
from planargs.train.settings import TrainSettings

EXPOSURE_RATE = 0.01
MIN_ROUND_STEPS = 20
"""Between changes of density, however short the run."""


def random_at(step: int, seed: int, purpose: int = 1) -> np.random.Generator:
    return np.random.default_rng([seed, purpose, step])


def image_scale_at(step: int, settings: TrainSettings) -> float:
    return 0.5 if step < settings.coarse_share * settings.steps else 1.0


def decayed(
    ends: Sequence[tuple[float, float]], sheen: float, progress: float, columns: int
) -> Float[Tensor, " column"]:
    """Learning rates, given those at the first step and the last for each field of `Gaussians`.

    The harmonics above degree 0 learn `sheen` times as fast, lest they explain what shape should.
    """
    rates = torch.empty(1, columns)
    fields = fields_of(rates)
    for field, (first, last) in zip(fields, ends, strict=True):
        field.fill_(first * (last / first) ** progress)
    fields[-1][:, 1:] *= sheen
    return rates[0]
