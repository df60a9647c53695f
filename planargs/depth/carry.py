"""Depth carried between views: into those that have none, and to a consensus in all."""

from collections.abc import Sequence

import numpy as np

from planargs.depth.transfer import bilinear, transfer_pixel
from planargs.geometry.camera import Camera
from planargs.geometry.neighbours import pixel_transfer
from planargs.scene.prior import MeasuredDepth
from planargs.simd.compiler import kernel

DepthMaps = Sequence[tuple[Camera, MeasuredDepth]]

_CARRIED_CONFIDENCE = 0.5
_TOLERANCE = 0.015
_REACH = (0.02, 0.15)
_SAME_SURFACE = 0.05
_WIDEST_FOOTPRINT = 0.1
"""As a share of the image's width."""


def carry(camera: Camera, sources: DepthMaps) -> MeasuredDepth:
    """The nearest surface that the `sources` put on each pixel of `camera`."""
    carried = MeasuredDepth(*np.zeros((2, camera.height, camera.width), np.float32))
    for source, seen in sources:
        transfer = pixel_transfer(source, camera)
        _draw(seen.depth, seen.confidence, transfer, carried.depth, carried.confidence)
    return carried


def settle(
    camera: Camera, own: MeasuredDepth | None, others: DepthMaps, warp: float
) -> MeasuredDepth:
    """A view's depth, its holes filled from the `others`, moved to where most of them put it.

    Confidence grows with the views that agree and falls with those that see through the surface.
    `warp` is the relative error that a view may still have in places.
    """
    if own is None or not own.depth.all():
        own = _filled(own, carry(camera, others))
    gaps = np.zeros((1 + len(others), *own.depth.shape), np.float32)
    for gap, (other, seen) in zip(gaps[1:], others, strict=True):
        _relative_gaps(own.depth, seen.depth, pixel_transfer(camera, other), gap)
    change, agreeing, beyond = _vote(gaps, float(np.clip(3 * warp, *_REACH)), _TOLERANCE)
    support = (agreeing + 1) / (agreeing + 2 + 2 * beyond)
    return MeasuredDepth(own.depth * (1 + change), own.confidence * support**2)


def _filled(own: MeasuredDepth | None, carried: MeasuredDepth) -> MeasuredDepth:
    confidence = _CARRIED_CONFIDENCE * carried.confidence
    if own is None:
        return MeasuredDepth(carried.depth, confidence)
    known = own.depth > 0
    return MeasuredDepth(
        np.where(known, own.depth, carried.depth), np.where(known, own.confidence, confidence)
    )


@kernel
def _draw(
    source: np.ndarray,
    source_confidence: np.ndarray,
    transfer: np.ndarray,
    depth: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """Each square of four source pixels on one surface fills the box that it lands in."""
    height, width = depth.shape
    landed = np.zeros((*source.shape, 3), np.float32)
    for y in range(source.shape[0]):
        for x in range(source.shape[1]):
            u, v, z = transfer_pixel(transfer, x, y, source[y, x])
            landed[y, x, 0], landed[y, x, 1], landed[y, x, 2] = u, v, z
    for y in range(source.shape[0] - 1):
        for x in range(source.shape[1] - 1):
            left, right = _extent(landed[:, :, 0], x, y)
            top, bottom = _extent(landed[:, :, 1], x, y)
            if right < 0 or bottom < 0 or left > width or top > height:
                continue
            nearest, farthest = _extent(source, x, y)
            front, back = _extent(landed[:, :, 2], x, y)
            if min(nearest, front) <= 0 or farthest > nearest * (1 + _SAME_SURFACE):
                continue
            if max(right - left, bottom - top) > _WIDEST_FOOTPRINT * width:
                continue
            z = (front + back) / 2
            for row in range(max(int(top + 0.5), 0), min(int(bottom + 0.5), height)):
                for column in range(max(int(left + 0.5), 0), min(int(right + 0.5), width)):
                    if depth[row, column] == 0 or z < depth[row, column]:
                        depth[row, column], confidence[row, column] = z, source_confidence[y, x]


@kernel
def _extent(image: np.ndarray, x: int, y: int) -> tuple[float, float]:
    a, b, c, d = image[y, x], image[y, x + 1], image[y + 1, x], image[y + 1, x + 1]
    return min(a, b, c, d), max(a, b, c, d)


@kernel
def _relative_gaps(
    depth: np.ndarray, other: np.ndarray, transfer: np.ndarray, gaps: np.ndarray
) -> None:
    """How far behind each pixel's point the other view's surface is; -1 where it has none."""
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            gaps[y, x] = -1
            u, v, z = transfer_pixel(transfer, x, y, depth[y, x])
            if depth[y, x] > 0 and z > 0 and 0 <= u < other.shape[1] and 0 <= v < other.shape[0]:
                # Interpolation is right on slopes, the nearest pixel at edges.
                nearest, blended = other[int(v), int(u)], bilinear(other, u, v)
                is_slope = abs(blended - nearest) < 0.3 * _SAME_SURFACE * nearest
                gaps[y, x] = (blended if is_slope else nearest) / z - 1


@kernel
def _vote(
    gaps: np.ndarray, reach: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean gap of the views that agree, their count, and the count of those that see further.

    Views beyond `reach` see another surface. Of the rest, those near their median agree.
    """
    change, agreeing, beyond = (
        np.zeros_like(gaps[0]),
        np.zeros_like(gaps[0]),
        np.zeros_like(gaps[0]),
    )
    ranked = np.empty(len(gaps), np.float32)
    for y in range(gaps.shape[1]):
        for x in range(gaps.shape[2]):
            count = 0
            for view in range(len(gaps)):
                gap = gaps[view, y, x]
                if abs(gap) <= reach:
                    place = count
                    while place > 0 and ranked[place - 1] > gap:
                        ranked[place] = ranked[place - 1]
                        place -= 1
                    ranked[place] = gap
                    count += 1
            low, high = ranked[(count - 1) // 2], ranked[count // 2]
            median = low if abs(low) < abs(high) else high
            total = close = behind = 0.0
            for view in range(len(gaps)):
                gap = gaps[view, y, x]
                is_close = abs(gap - median) <= tolerance
                total, close = total + gap * is_close, close + is_close
                behind += gap - median > tolerance
            change[y, x], agreeing[y, x], beyond[y, x] = total / close, close - 1, behind
    return change, agreeing, beyond
