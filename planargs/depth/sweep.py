"""The plane sweep: how badly each depth of each pixel matches the other views.

One vector holds 16 depths of one pixel. Costs are kept for each 2×2 block of pixels, over a
window of 3×3 blocks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt32

from planargs.scene.masks import Mask
from planargs.simd.compiler import kernel
from planargs.simd.vector import (
    LANES,
    broadcast,
    gather_pairs,
    lane_sum,
    load,
    maximum,
    minimum,
    select,
    sqrt,
    store,
    truncate,
)

_WINDOW_PIXELS = 36
_NOISE_VARIANCE = 0.3
_WORST_COST = 0.8
_UNSEEN_COST = 0.6
_MID_GREY = 128
_GREY_STEPS = 256
# What is kept of a warped block: its sum, sum of squares, product with the reference, visibility.
_MOMENTS = 4 * LANES


class Source(NamedTuple):
    grey: UInt32[np.ndarray, "height width"]
    mask: UInt32[np.ndarray, "_ _"]
    """Empty if nothing is masked."""


def pack_source(grey: Float[np.ndarray, "height width"], mask: Mask | None = None) -> Source:
    return Source(_packed(grey), _packed(np.zeros((0, 0)) if mask is None or mask.all() else mask))


def _packed(grey: np.ndarray) -> UInt32[np.ndarray, "height width"]:
    """Each pixel with its right neighbour in one word, which halves the loads of a sample."""
    fixed = np.rint(grey * _GREY_STEPS).astype(np.uint32)
    return fixed | np.roll(fixed, -1, axis=1) << 16


def sweep_costs(
    grey: Float[np.ndarray, "2*height 2*width"],
    sources: Sequence[Source],
    transfers: Sequence[Float[np.ndarray, "3 4"]],
    depths: Float[np.ndarray, " depth"],
) -> Float[np.ndarray, "height width depth"]:
    """1 − NCC, averaged over the three sources that match best, so occlusion does no harm."""
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    centred = (grey - _MID_GREY).astype(np.float32)
    mean, square = (_window_mean(values.astype(np.float64)) for values in (centred, centred**2))
    variance = (square - mean**2 + _NOISE_VARIANCE).astype(np.float32)
    costs = np.empty((height, width, len(depths)), np.float32)
    for start in range(0, len(depths), LANES):
        inverse_depths = (1 / depths[start : start + LANES]).astype(np.float32)
        best = np.full((height, width, 3, LANES), _WORST_COST, np.float32)
        for source, transfer in zip(sources, transfers, strict=True):
            _match(
                centred, mean.astype(np.float32), variance, source, transfer, inverse_depths, best
            )
        _store_mean(best, costs, start)
    return costs


def _window_mean(values: np.ndarray) -> np.ndarray:
    blocks = values[::2, ::2] + values[1::2, ::2] + values[::2, 1::2] + values[1::2, 1::2]
    padded = np.pad(blocks, 1, mode="edge")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / _WINDOW_PIXELS


@kernel
def _match(
    grey: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    source: Source,
    transfer: np.ndarray,
    inverse_depths: np.ndarray,
    best: np.ndarray,
) -> None:
    """Merge one source's costs into each block's three lowest."""
    height, width = mean.shape
    rows = np.empty((3, width * _MOMENTS), np.float32)
    _warp_row(grey, 0, source, transfer, inverse_depths, rows[0])
    for y in range(height):
        if y + 1 < height:
            _warp_row(grey, y + 1, source, transfer, inverse_depths, rows[(y + 1) % 3])
        above, below = max(y - 1, 0) % 3, min(y + 1, height - 1) % 3
        for x in range(width):
            total = squares = products = broadcast(0)
            for row in (above, y % 3, below):
                for column in (max(x - 1, 0), x, min(x + 1, width - 1)):
                    at = (row * width + column) * _MOMENTS
                    total += load(rows, at)
                    squares += load(rows, at + LANES)
                    products += load(rows, at + 2 * LANES)
            total *= 1 / _WINDOW_PIXELS
            spread = maximum(squares * (1 / _WINDOW_PIXELS) - total * total, 0) + _NOISE_VARIANCE
            covariance = products * (1 / _WINDOW_PIXELS) - total * mean[y, x]
            cost = 1 - covariance / sqrt(spread * variance[y, x])
            seen = load(rows, (y % 3 * width + x) * _MOMENTS + 3 * LANES) > 0
            cost = select(seen, cost, _UNSEEN_COST)
            for rank in range(3):
                at = ((y * width + x) * 3 + rank) * LANES
                held = load(best, at)
                store(best, at, minimum(cost, held))
                cost = maximum(cost, held)


@kernel
def _warp_row(
    grey: np.ndarray,
    y: int,
    source: Source,
    transfer: np.ndarray,
    inverse_depths: np.ndarray,
    row: np.ndarray,
) -> None:
    pixels, mask = source
    height, width = pixels.shape
    inverse_depth = load(inverse_depths, 0)
    shift_u, shift_v = inverse_depth * transfer[0, 3], inverse_depth * transfer[1, 3]
    shift_z = inverse_depth * transfer[2, 3]
    for x in range(grey.shape[1] // 2):
        u, v = 2 * x + 0.5, 2 * y + 0.5
        z = shift_z + (transfer[2, 0] * u + transfer[2, 1] * v + transfer[2, 2])
        scale = 1 / maximum(z, 1e-6)
        left = (shift_u + (transfer[0, 0] * u + transfer[0, 1] * v + transfer[0, 2])) * scale
        top = (shift_v + (transfer[1, 0] * u + transfer[1, 1] * v + transfer[1, 2])) * scale
        seen = select((left > 0) & (left < width) & (top > 0) & (top < height) & (z > 0), 1, 0)
        if mask.size:
            column = truncate(minimum(maximum(left + 0.5, 0), width - 1))
            line = truncate(minimum(maximum(top + 0.5, 0), height - 1))
            seen = select(gather_pairs(mask, line * width + column)[0] > 0, seen, 0)
        total = squares = products = broadcast(0)
        if lane_sum(seen) > 0:
            # Within a block the homography is as good as affine.
            for down in range(2):
                for right in range(2):
                    step_z = transfer[2, 0] * right + transfer[2, 1] * down
                    step_u = transfer[0, 0] * right + transfer[0, 1] * down - left * step_z
                    step_v = transfer[1, 0] * right + transfer[1, 1] * down - top * step_z
                    across = minimum(maximum(left - 0.5 + step_u * scale, 0), width - 1.001)
                    along = minimum(maximum(top - 0.5 + step_v * scale, 0), height - 1.001)
                    column, line = truncate(across), truncate(along)
                    a, b = gather_pairs(pixels, line * width + column)
                    c, d = gather_pairs(pixels, line * width + column + width)
                    upper, lower = a + (b - a) * (across - column), c + (d - c) * (across - column)
                    value = (upper + (lower - upper) * (along - line)) * (
                        1 / _GREY_STEPS
                    ) - _MID_GREY
                    total += value
                    squares += value * value
                    products += value * grey[2 * y + down, 2 * x + right]
        store(row, x * _MOMENTS, total)
        store(row, x * _MOMENTS + LANES, squares)
        store(row, x * _MOMENTS + 2 * LANES, products)
        store(row, x * _MOMENTS + 3 * LANES, seen)


@kernel
def _store_mean(best: np.ndarray, costs: np.ndarray, start: int) -> None:
    for pixel in range(costs.shape[0] * costs.shape[1]):
        at = pixel * 3 * LANES
        total = load(best, at) + load(best, at + LANES) + load(best, at + 2 * LANES)
        store(costs, pixel * costs.shape[2] + start, total * (1 / 3))
