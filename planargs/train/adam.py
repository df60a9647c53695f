"""Adam for a table of which each step sees only some rows."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor

MOMENTUM, SMOOTHING, EPSILON = 0.9, 0.99, 1e-15


@dataclass(frozen=True, eq=False)
class Parameters:
    """Values with the optimiser's memory of them. A row's time stands still while it is unseen."""

    values: Float[Tensor, "row column"]
    mean: Float[Tensor, "row column"]
    """The running mean of the gradient."""
    square: Float[Tensor, "row column"]
    """The running mean of its square."""
    updates: Float[Tensor, " row"]

    @staticmethod
    def starting_at(values: Float[Tensor, "row column"]) -> "Parameters":
        zeros = torch.zeros_like(values)
        return Parameters(values, zeros, zeros.clone(), values.new_zeros(len(values)))

    def take(self, rows: Int64[Tensor, " row"]) -> "Parameters":
        return Parameters(*(tensor.index_select(0, rows) for tensor in vars(self).values()))


def adam_step(
    parameters: Parameters,
    rows: Int64[Tensor, " row"],
    active: Bool[Tensor, " row"],
    gradient: Float[Tensor, "row column"],
    rates: Float[Tensor, " column"],
    smoothing: float = SMOOTHING,
) -> None:
    """Update, in place, those of the distinct `rows` that are active."""
    old, moves = parameters.take(rows), active[:, None].to(gradient)
    mean = old.mean.lerp(gradient, moves * (1 - MOMENTUM))
    square = old.square.lerp(gradient * gradient, moves * (1 - smoothing))
    age = old.updates[:, None] + 1
    step = mean / (1 - MOMENTUM**age) / ((square / (1 - smoothing**age)).sqrt() + EPSILON)
    parameters.values[rows] = old.values - moves * rates * step
    parameters.mean[rows], parameters.square[rows] = mean, square
    parameters.updates[rows] = old.updates + active
