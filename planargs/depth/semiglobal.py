"""Semi-global matching (Hirschmüller 2008): the best depth per pixel, kept smooth along 8 paths."""

import numpy as np
from jaxtyping import Float

from planargs.simd.compiler import kernel
from planargs.simd.vector import LANES, broadcast, lane_min, load, minimum, store

_STEP_PENALTY = 0.06
_JUMP_PENALTY = 1.2
# A grey step of this size halves the jump penalty, since depth jumps at edges.
_EDGE_CONTRAST = 8.0
_BARRIER = 1e9


def best_levels(
    costs: Float[np.ndarray, "height width depth"], grey: Float[np.ndarray, "height width"]
) -> Float[np.ndarray, "height width"]:
    """Each pixel's fractional index along the last axis; NaN where an end of the range wins."""
    totals = np.zeros_like(costs)
    for down in (-1, 0, 1):
        for right in (-1, 0, 1):
            if down or right:
                _add_path(costs, grey, down, right, totals)
    level = totals.argmin(axis=-1)
    inner = np.clip(level, 1, costs.shape[-1] - 2)
    before, at, after = np.moveaxis(
        np.take_along_axis(totals, inner[..., None] + (-1, 0, 1), -1), -1, 0
    )
    vertex = (before - after) / np.maximum(2 * (before + after - 2 * at), 1e-6)
    return np.where(level == inner, level + vertex, np.nan)


@kernel
def _add_path(
    costs: np.ndarray, grey: np.ndarray, down: int, right: int, totals: np.ndarray
) -> None:
    height, width, levels = costs.shape
    # Two rows of path costs, each pixel's between barriers, so that levels ± 1 need no test.
    stride = levels + LANES
    paths = np.empty(2 * width * stride + LANES, np.float32)
    paths[:] = _BARRIER
    lowest = np.zeros(2 * width, np.float32)
    for i in range(height):
        y = i if down >= 0 else height - 1 - i
        for j in range(width):
            x = j if right >= 0 else width - 1 - j
            started = 0 <= y - down < height and 0 <= x - right < width
            here, previous = y % 2 * width + x, (y - down) % 2 * width + x - right
            floor = jump = 0.0
            if started:
                floor = lowest[previous]
                jump = _JUMP_PENALTY / (
                    1 + abs(grey[y, x] - grey[y - down, x - right]) / _EDGE_CONTRAST
                )
            least = broadcast(_BARRIER)
            for level in range(0, levels, LANES):
                at = (y * width + x) * levels + level
                path = load(costs, at)
                if started:
                    before = previous * stride + LANES + level
                    step = minimum(load(paths, before - 1), load(paths, before + 1)) + _STEP_PENALTY
                    path += minimum(minimum(load(paths, before), step), floor + jump) - floor
                store(paths, here * stride + LANES + level, path)
                store(totals, at, load(totals, at) + path)
                least = minimum(least, path)
            lowest[here] = lane_min(least)
