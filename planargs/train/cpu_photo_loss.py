"""`photo_loss` and its gradient in one pass over bands of rows that fit the CPU's cache."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from planargs.render.cpu import as_array
from planargs.simd.compiler import inlined, kernel
from planargs.simd.memory import load_first, store_first
from planargs.simd.threads import claimed, on_all_cores
from planargs.simd.vector import (
    LANES,
    absolute,
    broadcast,
    lane_numbers,
    lane_sum,
    load,
    select,
    store,
)
from planargs.train.photo_loss import MEAN_FLOOR, RADIUS, VARIANCE_FLOOR, WINDOW

_BAND = 60
_TAPS = len(WINDOW)
# The planes of a thread's scratch: what SSIM blurs, then its derivatives by three of those blurs.
_X, _Y, _SQUARES, _PRODUCT, _BY_MEAN, _BY_SQUARES, _BY_PRODUCT = range(7)


def photo_loss(
    colour: Tensor, gain: Tensor, photo: Tensor, l1_weight: float, ssim_weight: float
) -> tuple[Tensor, Tensor]:
    return _PhotoLoss.apply(colour, gain, photo, l1_weight, ssim_weight)


class _PhotoLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, colour: Tensor, gain: Tensor, photo: Tensor, *weights: float
    ) -> tuple[Tensor, Tensor]:
        _, height, width = colour.shape
        shares, d_colour = colour.new_empty(1, height, width), colour.new_empty(colour.shape)
        d_gains = colour.new_empty(math.ceil(height / _BAND), 3)
        on_all_cores(
            _score,
            *(as_array(colour), as_array(gain), as_array(photo)),
            *(weight / colour.numel() for weight in weights),
            *(shares.numpy(), d_colour.numpy(), d_gains.numpy()),
        )
        context.save_for_backward(d_colour, d_gains.sum(dim=0))
        context.mark_non_differentiable(shares)
        context.set_materialize_grads(False)
        return shares.sum(), shares

    @staticmethod
    def backward(context: Any, d_loss: Tensor, _: None) -> tuple[Tensor | None, ...]:
        d_colour, d_gain = context.saved_tensors
        return d_colour if d_loss == 1 else d_loss * d_colour, d_loss * d_gain, None, None, None


@inlined
def _blur_down(planes: Any, first: int, count: int, row: int, lines: Any) -> None:
    """Blur one row of `count` planes vertically, into `lines`, which have zeros on both sides."""
    _, rows, stride = planes.shape
    for plane in range(count):
        top = ((first + plane) * rows + row - RADIUS) * stride
        for x in range(0, stride, LANES):
            total = broadcast(0.0)
            for tap in range(_TAPS):
                total += WINDOW[tap] * load(planes, top + tap * stride + x)
            store(lines, plane * lines.shape[1] + LANES + x, total)


@inlined
def _blur_across(lines: Any, plane: int, x: int) -> Any:
    total = broadcast(0.0)
    for tap in range(_TAPS):
        total += WINDOW[tap] * load(lines, plane * lines.shape[1] + LANES + x + tap - RADIUS)
    return total


@inlined
def _ssim(lines: Any, x: int) -> Any:
    """SSIM, and its derivatives by the blurs of x, of x² + y² and of xy."""
    mean_x, mean_y = _blur_across(lines, _X, x), _blur_across(lines, _Y, x)
    mean_product, mean_squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    brightness = 2.0 * mean_product + MEAN_FLOOR
    structure = 2.0 * (_blur_across(lines, _PRODUCT, x) - mean_product) + VARIANCE_FLOOR
    power = mean_squares + MEAN_FLOOR
    variance = _blur_across(lines, _SQUARES, x) - mean_squares + VARIANCE_FLOOR
    inverse = 1.0 / (power * variance)
    ssim = brightness * structure * inverse
    by_mean = mean_y * (structure - brightness) + mean_x * ssim * (power - variance)
    return ssim, 2.0 * inverse * by_mean, 0.0 - ssim * power * inverse, 2.0 * brightness * inverse


@kernel
def _score(
    queue: Any,
    colour: Any,
    gain: Any,
    photo: Any,
    l1_weight: float,
    ssim_weight: float,
    shares: Any,
    d_colour: Any,
    d_gains: Any,
) -> None:
    _, height, width = colour.shape
    stride, rows = (width + LANES - 1) // LANES * LANES, _BAND + 4 * RADIUS
    planes = np.empty((7, rows, stride), np.float32)
    lines = np.zeros((4, stride + 2 * LANES), np.float32)
    levels = np.zeros(stride, np.float32)
    area, zero = rows * stride, broadcast(0.0)
    for top in claimed(queue, height, _BAND):
        bottom, origin = min(top + _BAND, height), top - 2 * RADIUS
        for channel in range(3):
            for y in range(origin, bottom + 2 * RADIUS):
                filled = width if 0 <= y < height else 0
                for x in range(filled):
                    levels[x] = photo[channel, np.uintp(y), x]
                for x in range(0, stride, LANES):
                    pixel, at = (channel * height + y) * width + x, (y - origin) * stride + x
                    drawn = load_first(colour, pixel, filled - x) * gain[channel]
                    seen = load_first(levels, x, filled - x) * (1 / 255)
                    store(planes, _X * area + at, drawn)
                    store(planes, _Y * area + at, seen)
                    store(planes, _SQUARES * area + at, drawn * drawn + seen * seen)
                    store(planes, _PRODUCT * area + at, drawn * seen)

            for y in range(top - RADIUS, bottom + RADIUS):
                filled = width if 0 <= y < height else 0
                _blur_down(planes, _X, 4, y - origin, lines)
                for x in range(0, stride, LANES):
                    at = (y - origin) * stride + x
                    ssim, by_mean, by_squares, by_product = _ssim(lines, x)
                    factor = select(lane_numbers() < filled - x, -ssim_weight, 0.0)
                    store(planes, _BY_MEAN * area + at, factor * by_mean)
                    store(planes, _BY_SQUARES * area + at, factor * by_squares)
                    store(planes, _BY_PRODUCT * area + at, factor * by_product)
                    if top <= y < bottom:
                        gap = load(planes, _X * area + at) - load(planes, _Y * area + at)
                        share = l1_weight * absolute(gap) + ssim_weight * (1.0 - ssim)
                        share += load_first(shares, y * width + x, width - x if channel else 0)
                        store_first(shares, y * width + x, width - x, share)

            d_gain = zero
            for y in range(top, bottom):
                _blur_down(planes, _BY_MEAN, 3, y - origin, lines)
                for x in range(0, stride, LANES):
                    pixel, at = (channel * height + y) * width + x, (y - origin) * stride + x
                    drawn, seen = load(planes, _X * area + at), load(planes, _Y * area + at)
                    d_drawn = select(drawn > seen, l1_weight, select(drawn < seen, -l1_weight, 0.0))
                    d_drawn += _blur_across(lines, 0, x) + 2.0 * drawn * _blur_across(lines, 1, x)
                    d_drawn += seen * _blur_across(lines, 2, x)
                    store_first(d_colour, pixel, width - x, d_drawn * gain[channel])
                    d_gain += d_drawn * load_first(colour, pixel, width - x)
            d_gains[top // _BAND, channel] = lane_sum(d_gain)
