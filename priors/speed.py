"""How long a network will take, known before it runs."""

import time
from functools import cache

import torch
from planargs.priors.linear import linear

_MEASURE_SECONDS = 0.25
_SHARE_OF_MATRIX_SPEED = 0.5
"""Norms, activations and attention keep a whole network below the speed of its products."""


def seconds_for(flops: float, device: str) -> float:
    """The time of a float32 network of this many operations; a multiply-add counts as two."""
    return flops / (_SHARE_OF_MATRIX_SPEED * _matrix_flops_per_second(device))


def in_words(seconds: float) -> str:
    """A duration as roughly as it is known, such as "40 s" or "3 min"."""
    if seconds < 90:
        return f"{max(1, round(seconds, -1 if seconds > 20 else 0)):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@cache
@torch.no_grad()
def _matrix_flops_per_second(device: str) -> float:
    size = 768 if device == "cpu" else 2048
    matrix = torch.ones(size, size, device=device)
    times: list[float] = []
    # The first product starts the threads or the GPU, and the quickest one ignores passing load.
    while len(times) < 4 or sum(times[1:]) < _MEASURE_SECONDS:
        start = time.perf_counter()
        linear(matrix, matrix)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)
