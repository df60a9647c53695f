"""SLIC superpixels (Achanta et al. 2012) and the borders between them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from planargs.scene.masks import Mask
from planargs.simd.compiler import kernel

_SIZE = 6
# The colour difference that weighs as much as the distance between two centres.
_COMPACTNESS = 8.0
_ROUNDS = 5


class Superpixels(NamedTuple):
    of_pixel: Int[np.ndarray, "height width"]
    pixels: Int[np.ndarray, "pixel 2"]
    """The x, y of all pixels, one superpixel after another."""
    starts: Int[np.ndarray, " superpixel+1"]


class Borders(NamedTuple):
    pairs: Int[np.ndarray, "border 2"]
    """The two superpixels, the lower index first."""
    strength: Float[np.ndarray, " border"]
    """Its unmasked length, counted less where the colour changes across it."""
    middle: Int[np.ndarray, "border 2"]


def superpixels(colour: Float[np.ndarray, "height width 3"]) -> Superpixels:
    width = colour.shape[1]
    index = np.unique(_cluster(colour), return_inverse=True)[1].reshape(-1, width)
    y, x = np.divmod(np.argsort(index, axis=None, kind="stable"), width)
    return Superpixels(
        index, np.column_stack([x, y]), np.append(0, np.bincount(index.ravel()).cumsum())
    )


def borders(
    index: Int[np.ndarray, "height width"], colour: Float[np.ndarray, "height width 3"], mask: Mask
) -> Borders:
    count = index.max() + 1
    keys, strengths, places = [], [], []
    for down, right in ((0, 1), (1, 0)):
        y, x = np.nonzero(
            index[down:, right:] != index[: index.shape[0] - down, : index.shape[1] - right]
        )
        one, other = index[y, x], index[y + down, x + right]
        step_squared = ((colour[y, x] - colour[y + down, x + right]) ** 2).mean(axis=-1)
        keys.append(np.minimum(one, other) * count + np.maximum(one, other))
        counts = mask[y, x] & mask[y + down, x + right]
        strengths.append((0.05 + 1 / (1 + step_squared / 9)) * counts)
        places.append([x, y])
    unique, border = np.unique(np.concatenate(keys), return_inverse=True)
    middle = [np.bincount(border, axis) / np.bincount(border) for axis in np.hstack(places)]
    return Borders(
        np.column_stack(np.divmod(unique, count)),
        np.bincount(border, np.concatenate(strengths)),
        np.column_stack(middle).round().astype(np.int64),
    )


@kernel
def _cluster(colour: np.ndarray) -> np.ndarray:
    height, width, _ = colour.shape
    rows, columns = (height + _SIZE - 1) // _SIZE, (width + _SIZE - 1) // _SIZE
    index = np.empty((height, width), np.int64)
    centres = np.zeros((rows * columns, 5))
    scale = _COMPACTNESS / _SIZE
    for turn in range(_ROUNDS + 1):
        sums = np.zeros((rows * columns, 6))
        for y in range(height):
            for x in range(width):
                feature = (
                    x * scale,
                    y * scale,
                    colour[y, x, 0] + 0.0,
                    colour[y, x, 1] + 0.0,
                    colour[y, x, 2] + 0.0,
                )
                best, least = y // _SIZE * columns + x // _SIZE, np.inf
                reach = min(turn, 1)
                for row in range(max(y // _SIZE - reach, 0), min(y // _SIZE + reach + 1, rows)):
                    for column in range(
                        max(x // _SIZE - reach, 0), min(x // _SIZE + reach + 1, columns)
                    ):
                        distance = 0.0
                        for k in range(5):
                            distance += (feature[k] - centres[row * columns + column, k]) ** 2
                        if distance < least:
                            best, least = row * columns + column, distance
                index[y, x] = best
                sums[best, 5] += 1
                for k in range(5):
                    sums[best, k] += feature[k]
        for cluster in range(len(centres)):
            if sums[cluster, 5] > 0:
                for k in range(5):
                    centres[cluster, k] = sums[cluster, k] / sums[cluster, 5]
    return index
