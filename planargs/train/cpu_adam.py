"""`adam_step` in one pass over the rows, with no temporaries."""

import math
from typing import Any

from torch import Tensor

from planargs.render.cpu import as_array
from planargs.simd.compiler import kernel
from planargs.simd.memory import load_first, store_first
from planargs.simd.threads import claimed, on_all_cores
from planargs.simd.vector import LANES, broadcast, exp, sqrt
from planargs.train.adam import EPSILON, MOMENTUM, SMOOTHING, Parameters

_JOB_ROWS = 1024


def adam_step(
    parameters: Parameters,
    rows: Tensor,
    active: Tensor,
    gradient: Tensor,
    rates: Tensor,
    smoothing: float = SMOOTHING,
) -> None:
    state = (tensor.numpy() for tensor in vars(parameters).values())
    on_all_cores(_update, *state, *map(as_array, (rows, active, gradient, rates)), smoothing)


@kernel
def _update(
    queue: Any,
    values: Any,
    means: Any,
    squares: Any,
    updates: Any,
    rows: Any,
    active: Any,
    gradients: Any,
    rates: Any,
    smoothing: float,
) -> None:
    columns = values.shape[1]
    for start in claimed(queue, len(rows), _JOB_ROWS):
        for index in range(start, min(start + _JOB_ROWS, len(rows))):
            if not active[index]:
                continue
            row = rows[index]
            updates[row] += 1
            age = broadcast(updates[row])
            mean_bias = 1.0 - exp(age * math.log(MOMENTUM))
            square_factor = 1.0 / (1.0 - exp(age * math.log(smoothing)))
            for column in range(0, columns, LANES):
                at, count = row * columns + column, columns - column
                gradient = load_first(gradients, index * columns + column, count)
                mean = MOMENTUM * load_first(means, at, count) + (1 - MOMENTUM) * gradient
                square = smoothing * load_first(squares, at, count)
                square += (1 - smoothing) * gradient * gradient
                step = mean / (mean_bias * (sqrt(square * square_factor) + EPSILON))
                value = load_first(values, at, count) - load_first(rates, column, count) * step
                store_first(means, at, count, mean)
                store_first(squares, at, count, square)
                store_first(values, at, count, value)
