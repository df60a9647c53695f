"""Kernels over the sparse grid, whose voxels come in cubic blocks."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.simd.compiler import kernel

BLOCK = 8
KEY_SHAPE = (1 << 20,) * 3
KEY_OFFSET = 1 << 19
_RECENT_KEYS = 4093
# Seeing through a voxel outweighs seeing a surface in it, since stereo fattens what is in front.
_FREE_SPACE_WEIGHT = 3.0
# A view that looks past a voxel has not seen its colour, and serves only if no other has.
_FREE_SPACE_COLOUR_WEIGHT = 1e-4


class Field(NamedTuple):
    distances: Float[np.ndarray, " voxel"]
    weights: Float[np.ndarray, " voxel"]
    colours: Float[np.ndarray, " 3*voxel"]
    colour_weights: Float[np.ndarray, " voxel"]


class Pixels(NamedTuple):
    projection: Float[np.ndarray, "3 4"]
    """From voxel coordinates."""
    is_plain: bool
    """Whether a pixel's weight is its trust alone, near or far and in free space too."""
    depth: Float[np.ndarray, "height width"]
    reach: Float[np.ndarray, "height width"]
    """The truncation, as a difference in depth."""
    trust: Float[np.ndarray, "height width"]
    colour: Float[np.ndarray, "height width 3"]


@kernel
def keys_around(points: np.ndarray, margin: float) -> np.ndarray:
    """The keys of the blocks within `margin` of the points, both in blocks. Some repeat."""
    keys = np.empty(8 * len(points), np.int64)
    recent = np.zeros(_RECENT_KEYS, np.int64)
    count = 0
    for i in range(len(points)):
        for corner in range(8):
            key = 0
            for axis in range(3):
                position = points[i, axis] + (margin if corner >> axis & 1 else -margin)
                key *= KEY_SHAPE[axis]
                key += int(min(max(position + KEY_OFFSET, 0), KEY_SHAPE[axis] - 1))
            # Neighbouring pixels share blocks, so this spares the sort nearly all its work.
            if recent[key % _RECENT_KEYS] != key:
                recent[key % _RECENT_KEYS] = keys[count] = key
                count += 1
    return keys[:count]


@kernel
def integrate(field: Field, blocks: np.ndarray, slots: np.ndarray, view: Pixels) -> None:
    """Add one view to the running means of these blocks, which lie at `slots` in the field."""
    distances, weights, colours, colour_weights = field
    projection, is_plain, depth, reaches, trust, colour = view
    height, width = depth.shape
    for block in range(len(blocks)):
        origin = blocks[block, 0] * BLOCK, blocks[block, 1] * BLOCK, blocks[block, 2] * BLOCK
        if not _may_see(projection, origin, width, height):
            continue
        for voxel in range(BLOCK**3):
            u, v, z = _project(
                projection, origin, voxel % BLOCK, voxel // BLOCK % BLOCK, voxel // BLOCK**2
            )
            if not (0 < u < width * z and 0 < v < height * z):
                continue
            u, v = u / z, v / z
            x, y = min(int(u), width - 1), min(int(v), height - 1)
            surface, reach = depth[y, x], reaches[y, x]
            if surface <= 0 or trust[y, x] <= 0 or z > surface + 2 * reach:
                continue
            is_free = z < surface - 2 * reach
            distance = 1.0 if is_free else (_smooth_depth(depth, u, v, x, y, 2 * reach) - z) / reach
            if distance < -1:
                continue
            at = slots[block] * BLOCK**3 + voxel
            trusted = trust[y, x] * (1.0 if is_plain else (MEDIAN_DEPTH / surface) ** 2)
            weight = trusted * _FREE_SPACE_WEIGHT if is_free and not is_plain else trusted
            weights[at] += weight
            distances[at] += weight / weights[at] * (min(distance, 1) - distances[at])
            weight = trusted * _FREE_SPACE_COLOUR_WEIGHT if is_free else trusted
            colour_weights[at] += weight
            share = weight / (colour_weights[at] + 1e-30)
            for channel in range(3):
                colours[3 * at + channel] += share * (
                    colour[y, x, channel] - colours[3 * at + channel]
                )


@kernel
def _project(
    matrix: np.ndarray, origin: tuple[int, int, int], i: int, j: int, k: int
) -> tuple[float, float, float]:
    x, y, z = origin[0] + i, origin[1] + j, origin[2] + k
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@kernel
def _may_see(projection: np.ndarray, origin: tuple[int, int, int], width: int, height: int) -> bool:
    """False if the whole block lies beyond one side of the field of view."""
    left = right = above = below = True
    for corner in range(8):
        i, j, k = (corner & 1) * BLOCK, (corner >> 1 & 1) * BLOCK, (corner >> 2) * BLOCK
        u, v, depth = _project(projection, origin, i, j, k)
        left, right = left and u < 0, right and u > width * depth
        above, below = above and v < 0, below and v > height * depth
    return not (left or right or above or below)


@kernel
def _smooth_depth(depth: np.ndarray, u: float, v: float, x: int, y: int, jump: float) -> float:
    """Depth at (u, v) inside pixel (x, y): follows slopes, but never bridges a jump."""
    height, width = depth.shape
    own = result = depth[y, x]
    across = depth[y, min(max(x + (1 if u > x + 0.5 else -1), 0), width - 1)] - own
    along = depth[min(max(y + (1 if v > y + 0.5 else -1), 0), height - 1), x] - own
    if abs(across) < jump:
        result += across * abs(u - x - 0.5)
    if abs(along) < jump:
        result += along * abs(v - y - 0.5)
    return result
