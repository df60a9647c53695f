"""Sorting splats by depth into the image's tiles."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int32, Int64

from planargs.render.contract import CENTRE, CONIC, DEPTH, MIN_ALPHA, OPACITY
from planargs.simd.compiler import kernel
from planargs.simd.threads import claimed, on_all_cores

TILE = 32
_JOB_ROWS = 2048


class Tiles(NamedTuple):
    """An entry is one splat in one tile. Tiles go row by row, their entries front to back."""

    starts: Int64[np.ndarray, " tile_and_end"]
    splats: Int32[np.ndarray, " entry"]
    blocks: Int64[np.ndarray, " entry"]
    """A bit for each block of the tile that the entry changed. Blending fills them in."""
    reaches: Float[np.ndarray, "splat 4"]
    """How far each splat's α stays over the least: in x, in y, and in standard deviations.
    Then log₂ of its opacity."""


def sort_into_tiles(splats: Float[np.ndarray, "splat 16"], width: int, height: int) -> Tiles:
    columns, rows = math.ceil(width / TILE), math.ceil(height / TILE)
    reaches = np.empty((len(splats), 4), np.float32)
    boxes = np.empty((len(splats), 4), np.int16)
    keys = np.empty(len(splats), np.int64)
    on_all_cores(_measure, splats, splats.view(np.int32), width, height, reaches, boxes, keys)
    keys.sort()
    starts, entries = _fill(keys, boxes, columns, rows)
    return Tiles(starts, entries, np.zeros(len(entries), np.int64), reaches)


@kernel
def _measure(
    queue: Any, splats: Any, bits: Any, width: int, height: int, reaches: Any, boxes: Any, keys: Any
) -> None:
    for start in claimed(queue, len(splats), _JOB_ROWS):
        for row in range(start, min(start + _JOB_ROWS, len(splats))):
            # Positive floats sort as their bits do, and the row breaks ties.
            keys[row] = np.int64(bits[row, DEPTH]) << 32 | row
            xx, xy, yy = splats[row, CONIC], splats[row, CONIC + 1], splats[row, CONIC + 2]
            log_opacity = math.log(splats[row, OPACITY])
            reach_squared = 2 * (log_opacity - math.log(MIN_ALPHA))
            factor = reach_squared / (np.float64(xx) * yy - np.float64(xy) * xy)
            reach_x, reach_y = math.sqrt(factor * yy), math.sqrt(factor * xx)
            reaches[row, 0], reaches[row, 1] = reach_x, reach_y
            reaches[row, 2], reaches[row, 3] = math.sqrt(reach_squared), log_opacity / math.log(2)

            x, y = splats[row, CENTRE], splats[row, CENTRE + 1]
            left, right, top, bottom = x - reach_x, x + reach_x, y - reach_y, y + reach_y
            # A NaN anywhere, as from a splat that is too faint, fails this test.
            if left < width and right > 0 and top < height and bottom > 0:
                boxes[row, 0] = int(max(left, 0.0)) // TILE
                boxes[row, 1] = int(min(right, width - 1.0)) // TILE + 1
                boxes[row, 2] = int(max(top, 0.0)) // TILE
                boxes[row, 3] = int(min(bottom, height - 1.0)) // TILE + 1
            else:
                boxes[row, 0] = boxes[row, 1] = boxes[row, 2] = boxes[row, 3] = 0


@kernel
def _fill(keys: Any, boxes: Any, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort by tile, which keeps the order of the keys."""
    # Shifted by two, so that counts become starts, and then, as they fill, the next tile's start.
    starts = np.zeros(columns * rows + 2, np.int64)
    for splat in range(len(boxes)):
        for y in range(boxes[splat, 2], boxes[splat, 3]):
            for x in range(boxes[splat, 0], boxes[splat, 1]):
                starts[y * columns + x + 2] += 1
    for tile in range(1, len(starts)):
        starts[tile] += starts[tile - 1]
    entries = np.empty(starts[-1], np.int32)
    for key in keys:
        splat = key & 0xFFFFFFFF
        for y in range(boxes[splat, 2], boxes[splat, 3]):
            for x in range(boxes[splat, 0], boxes[splat, 1]):
                entries[starts[y * columns + x + 1]] = splat
                starts[y * columns + x + 1] += 1
    return starts[:-1], entries
