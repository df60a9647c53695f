"""Blending on the CPU, forward and backward. Each lane of a vector is one pixel of a 4×4 block.

A thread takes a tile of 8×8 blocks, whose state fits the first-level cache, and walks its splats
front to back. A 64-bit integer names the blocks that a splat touches. Images are tuples of planes,
the channels and then the opacity.
"""

import math
from typing import Any

import numpy as np

from planargs.render.contract import (
    CENTRE,
    CHANNELS,
    COLOUR,
    CONIC,
    MAX_ALPHA,
    MIN_ALPHA,
    MIN_TRANSMITTANCE,
    OPACITY,
    SPLAT_COLUMNS,
)
from planargs.render.cpu_tiles import TILE, Tiles
from planargs.simd.compiler import inlined, kernel
from planargs.simd.memory import BLOCK, get, lane_sums, local_vectors, put, read_block, write_block
from planargs.simd.threads import claimed
from planargs.simd.vector import (
    LANES,
    absolute,
    broadcast,
    exp2,
    lane_bits,
    lowest_bit,
    minimum,
    select,
    sqrt,
)

_SIDE = TILE // BLOCK
_BLOCKS = _SIDE * _SIDE
_HALF_BLOCK = (BLOCK - 1) / 2
_MIN_POWER = math.log2(MIN_ALPHA)
_TO_POWER = -math.log2(math.e) / 2

# A block's state: a vector per channel, then these.
_TRANSMITTANCE = CHANNELS
_FORWARD_STATE = CHANNELS + 1
_D_OPACITY, _BEHIND = CHANNELS + 1, CHANNELS + 2
_BACKWARD_STATE = CHANNELS + 3
_FORWARD_VECTORS, _BACKWARD_VECTORS = _BLOCKS * _FORWARD_STATE, _BLOCKS * _BACKWARD_STATE

# Pixel centres of each block, and the blocks' own centres, from the tile's corner.
_BLOCK_Y, _BLOCK_X = BLOCK * np.indices((_SIDE, _SIDE), np.float32).reshape(2, -1)
_MIDDLE_X, _MIDDLE_Y = _BLOCK_X + BLOCK / 2, _BLOCK_Y + BLOCK / 2
_IN_BLOCK_Y, _IN_BLOCK_X = np.indices((BLOCK, BLOCK), np.float32).reshape(2, -1) + 0.5
_PIXEL_X, _PIXEL_Y = _BLOCK_X[:, None] + _IN_BLOCK_X, _BLOCK_Y[:, None] + _IN_BLOCK_Y


@inlined
def _place(tile: int, height: int, width: int) -> tuple[int, int, int]:
    """The tile's left and top, and the blocks of it that reach into the image."""
    columns = (width + TILE - 1) // TILE
    left, top = tile % columns * TILE, tile // columns * TILE
    inside = 0
    for row in range(min(_SIDE, (height - top + BLOCK - 1) // BLOCK)):
        inside |= (1 << min(_SIDE, (width - left + BLOCK - 1) // BLOCK)) - 1 << row * _SIDE
    return left, top, inside


@inlined
def _corner(block: int, left: int, top: int) -> tuple[int, int]:
    return left + block % _SIDE * BLOCK, top + block // _SIDE * BLOCK


@inlined
def _ellipse(splats: Any, reaches: Any, row: int, left: int, top: int) -> Any:
    """The centre within the tile, and the terms of log₂ α as a polynomial about it."""
    return (
        broadcast(splats[row, CENTRE]) - left,
        broadcast(splats[row, CENTRE + 1]) - top,
        broadcast(splats[row, CONIC]) * _TO_POWER,
        broadcast(splats[row, CONIC + 1]) * (2 * _TO_POWER),
        broadcast(splats[row, CONIC + 2]) * _TO_POWER,
        broadcast(reaches[row, 3]),
    )


@inlined
def _touched(ellipse: Any, reaches: Any, row: int) -> int:
    """The blocks that meet the splat's box and come near its ellipse."""
    x, y, xx, xy, yy, _ = ellipse
    # By the triangle inequality, in the splat's own metric, from a block's centre to its corner.
    corner = sqrt((absolute(xy) - xx - yy) * _HALF_BLOCK**2)
    reach = corner + broadcast(reaches[row, 2]) * math.sqrt(-_TO_POWER)
    reach_x, reach_y = (
        broadcast(reaches[row, 0]) + _HALF_BLOCK,
        broadcast(reaches[row, 1]) + _HALF_BLOCK,
    )
    blocks = 0
    for part in range(_BLOCKS // LANES):
        dx, dy = get(_MIDDLE_X, part) - x, get(_MIDDLE_Y, part) - y
        near = dx * (xx * dx + xy * dy) + yy * dy * dy + reach * reach >= 0.0
        boxed = (absolute(dx) <= reach_x) & (absolute(dy) <= reach_y)
        blocks |= lane_bits(near & boxed) << part * LANES
    return blocks


@inlined
def _composite(ellipse: Any, block: int, transmittance: Any) -> Any:
    """A splat over one block: the pixels' offsets, α, the weight, and the transmittance left.

    A pixel that has ended keeps its transmittance with a minus sign.
    """
    x, y, xx, xy, yy, peak = ellipse
    dx, dy = get(_PIXEL_X, block) - x, get(_PIXEL_Y, block) - y
    power = dx * (xx * dx + xy * dy) + (yy * dy * dy + peak)
    alpha = select(power >= _MIN_POWER, exp2(minimum(power, 0.0)), 0.0)
    alpha = minimum(alpha, MAX_ALPHA)
    weight = alpha * transmittance
    goes_on = transmittance - weight > MIN_TRANSMITTANCE
    after = select(goes_on, transmittance - weight, 0.0 - absolute(transmittance))
    return dx, dy, alpha, select(goes_on, weight, 0.0), after


@kernel
def blend(queue: Any, splats: Any, tiles: Tiles, planes: Any) -> None:
    starts, entries, changed_blocks, reaches = tiles
    height, width = planes[0].shape
    state, values = local_vectors(_FORWARD_VECTORS), local_vectors(CHANNELS)
    for tile in claimed(queue, len(starts) - 1, 1):
        left, top, inside = _place(tile, height, width)
        for block in range(_BLOCKS):
            for slot in range(_FORWARD_STATE):
                put(state, block * _FORWARD_STATE + slot, broadcast(slot == _TRANSMITTANCE))

        unfinished = inside
        for entry in range(starts[tile], starts[tile + 1]):
            row = np.uintp(entries[entry])
            ellipse = _ellipse(splats, reaches, row, left, top)
            for channel in range(CHANNELS):
                put(values, channel, broadcast(splats[row, COLOUR + channel]))
            blocks = changed_blocks[entry] = _touched(ellipse, reaches, row) & unfinished
            while blocks:
                block = lowest_bit(blocks)
                blocks &= blocks - 1
                at = block * _FORWARD_STATE
                _, _, _, weight, after = _composite(ellipse, block, get(state, at + _TRANSMITTANCE))
                put(state, at + _TRANSMITTANCE, after)
                for channel in range(CHANNELS):
                    total = get(state, at + channel) + weight * get(values, channel)
                    put(state, at + channel, total)
                unfinished &= ~(np.int64(lane_bits(after > 0.0) == 0) << block)
            if not unfinished:
                break

        for slot in range(_FORWARD_STATE):
            plane = planes[slot]
            for block in range(_BLOCKS):
                if inside >> block & 1:
                    value = get(state, block * _FORWARD_STATE + slot)
                    if slot == _TRANSMITTANCE:
                        value = 1.0 - absolute(value)
                    write_block(plane, _corner(block, left, top), value)


@inlined
def _start_backward(state: Any, planes: Any, d_planes: Any, tile: int) -> tuple[int, int]:
    """Load the tile's gradients, and as `_BEHIND` their product with the finished pixels."""
    height, width = planes[0].shape
    left, top, inside = _place(tile, height, width)
    for block in range(_BLOCKS):
        put(state, block * _BACKWARD_STATE + _TRANSMITTANCE, broadcast(1.0))
        put(state, block * _BACKWARD_STATE + _BEHIND, broadcast(0.0))
    for channel in range(CHANNELS + 1):
        plane, d_plane = planes[channel], d_planes[channel]
        for block in range(_BLOCKS):
            if inside >> block & 1:
                at, corner = block * _BACKWARD_STATE, _corner(block, left, top)
                d_value = read_block(d_plane, corner)
                put(state, at + (channel if channel < CHANNELS else _D_OPACITY), d_value)
                behind = get(state, at + _BEHIND) + d_value * read_block(plane, corner)
                put(state, at + _BEHIND, behind)
    return left, top


@kernel
def blend_backward(
    queue: Any, splats: Any, tiles: Tiles, planes: Any, d_planes: Any, d_entries: Any
) -> None:
    """Write one row of gradients per entry, so that threads share nothing and sums repeat.

    It also runs front to back: what lies behind a splat is the finished pixel less a running sum.
    """
    starts, entries, changed_blocks, reaches = tiles
    state, values = local_vectors(_BACKWARD_VECTORS), local_vectors(CHANNELS)
    sums, zero = local_vectors(SPLAT_COLUMNS), broadcast(0.0)
    for tile in claimed(queue, len(starts) - 1, 1):
        left, top = _start_backward(state, planes, d_planes, tile)
        for entry in range(starts[tile], starts[tile + 1]):
            blocks = changed_blocks[entry]
            if not blocks:
                continue
            row = np.uintp(entries[entry])
            ellipse = _ellipse(splats, reaches, row, left, top)
            for channel in range(CHANNELS):
                put(values, channel, broadcast(splats[row, COLOUR + channel]))
            for column in range(SPLAT_COLUMNS):
                put(sums, column, zero)
            # The moments of the gradient of ln α about the splat's centre.
            total = by_x = by_y = by_xx = by_xy = by_yy = zero
            while blocks:
                block = lowest_bit(blocks)
                blocks &= blocks - 1
                at = block * _BACKWARD_STATE
                before = get(state, at + _TRANSMITTANCE)
                dx, dy, alpha, weight, after = _composite(ellipse, block, before)
                d_weight = get(state, at + _D_OPACITY)
                for channel in range(CHANNELS):
                    d_value = get(state, at + channel)
                    d_weight += d_value * get(values, channel)
                    put(sums, COLOUR + channel, get(sums, COLOUR + channel) + d_value * weight)
                behind = get(state, at + _BEHIND) - weight * d_weight
                put(state, at + _BEHIND, behind)
                put(state, at + _TRANSMITTANCE, after)

                d_log = weight * d_weight - behind * (alpha / (1.0 - alpha))
                d_log = select((after > 0.0) & (alpha < MAX_ALPHA), d_log, 0.0)
                along_x, along_y = d_log * dx, d_log * dy
                total, by_x, by_y = total + d_log, by_x + along_x, by_y + along_y
                by_xx += along_x * dx
                by_xy += along_x * dy
                by_yy += along_y * dy

            xx, xy, yy = splats[row, CONIC], splats[row, CONIC + 1], splats[row, CONIC + 2]
            put(sums, CENTRE, xx * by_x + xy * by_y)
            put(sums, CENTRE + 1, xy * by_x + yy * by_y)
            put(sums, CONIC, -0.5 * by_xx)
            put(sums, CONIC + 1, -1.0 * by_xy)
            put(sums, CONIC + 2, -0.5 * by_yy)
            put(sums, OPACITY, total / splats[row, OPACITY])
            put(d_entries, entry, lane_sums(sums))


@kernel
def sum_entries(tiles: Tiles, d_entries: Any, d_splats: Any) -> None:
    for entry, row in enumerate(tiles.splats):
        if tiles.blocks[entry]:
            put(d_splats, row, get(d_splats, row) + get(d_entries, entry))
