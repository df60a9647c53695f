"""A view's mask at other sizes, and through warps."""

import numpy as np
from jaxtyping import Bool, Float

from planargs.geometry.camera import Camera
from planargs.scene.scene import View

Mask = Bool[np.ndarray, "height width"]
"""False where a photo is to be ignored."""


def mask_at(view: View, camera: Camera, margin: int = 0) -> Mask:
    """The view's mask at the size of `camera`, widened by `margin`. All True if it has none."""
    if view.mask is None:
        return np.ones((camera.height, camera.width), bool)
    return widened(resize_mask(view.mask, (camera.width, camera.height)), margin)


def widened(mask: Mask, margin: int) -> Mask:
    """Also masked within `margin` rows and columns of a masked pixel."""
    for _ in range(2):
        padded = np.pad(mask, ((margin, margin), (0, 0)), constant_values=True)
        mask = np.logical_and.reduce([padded[i : i + len(mask)] for i in range(2 * margin + 1)]).T
    return np.ascontiguousarray(mask)


def mask_under(mask: Mask, pixels: Float[np.ndarray, "*point 2"]) -> Bool[np.ndarray, "*point"]:
    """Whether each x, y counts. Beyond the image, the nearest pixel decides."""
    x, y = np.moveaxis(np.clip(pixels, 0, np.subtract(mask.shape[::-1], 1)).astype(int), -1, 0)
    return mask[y, x]


def resize_mask(mask: Mask, size: tuple[int, int]) -> Mask:
    """Enlarged by the nearest pixel. Shrunk, a pixel is masked if any part of it is."""
    for axis, count in enumerate(size[::-1]):
        length, places = mask.shape[axis], np.arange(count)
        if count > length:
            mask = mask.take((2 * places + 1) * length // (2 * count), axis)
        elif count < length:
            first, last = places * length // count, ((places + 1) * length - 1) // count
            whole = mask.take(first, axis)
            for step in range(1, int((last - first).max()) + 1):
                whole &= mask.take(np.minimum(first + step, last), axis)
            mask = whole
    return mask


def warp_mask(mask: Mask | None, sources: Float[np.ndarray, "_ _ 2"]) -> Mask | None:
    """Masked where one of the four pixels round a source is, which is given as for `cv2.remap`."""
    if mask is None:
        return None
    x, y = (sources[..., axis].clip(0, side - 1) for axis, side in enumerate(mask.shape[::-1]))
    columns, rows = ([f(v).astype(np.intp) for f in (np.floor, np.ceil)] for v in (x, y))
    warped = np.logical_and.reduce([mask[row, column] for row in rows for column in columns])
    return None if warped.all() else warped
