"""What each step does. All of it follows from the step's number, as a share of the run."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from planargs.render.table import fields_of
from planargs.train.settings import TrainSettings

EXPOSURE_RATE = 0.01
# Learning rates at the first step and at the last, for each field of `Gaussians`.
_RATES = ((6e-4, 3e-5), (1e-2, 3e-3), (3e-3, 5e-4), (5e-2, 2e-2), (1.5e-2, 3e-3))
_SHEEN_RATE = 0.1
"""The harmonics above degree 0 learn this much as fast, lest they explain what shape should."""

_DENSITY_ROUNDS = 12
_DENSITY_END = 0.75
_MIN_ROUND_STEPS = 20


def view_at(step: int, views: int, seed: int) -> int:
    """Every view once, in a random order, and so on."""
    return int(np.random.default_rng([seed, 0, step // views]).permutation(views)[step % views])


def random_at(step: int, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1, step])


def image_scale_at(step: int, settings: TrainSettings) -> float:
    return 0.5 if step < settings.coarse_share * settings.steps else 1.0


def rates_at(step: int, steps: int, columns: int) -> Float[Tensor, " column"]:
    rates = torch.empty(1, columns)
    fields = fields_of(rates)
    for field, (first, last) in zip(fields, _RATES, strict=True):
        field.fill_(first * (last / first) ** (step / steps))
    fields[-1][:, 1:] *= _SHEEN_RATE
    return rates[0]


def density_rounds_left(done: int, steps: int) -> int:
    """If density is due to change after `done` steps, the rounds from this one on; else 0."""
    last = int(_DENSITY_END * steps)
    interval = max(_MIN_ROUND_STEPS, last // _DENSITY_ROUNDS)
    return (last - done) // interval + 1 if done <= last and done % interval == 0 else 0
