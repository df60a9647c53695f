"""The user's masks, which are black where a photo is to be ignored."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import Image

from planargs.capture.image_file import with_pixels
from planargs.capture.images import UNREADABLE, exif_orientation, image_size, sensor_orientation
from planargs.capture.orientation import oriented, oriented_size, undoing
from planargs.core.errors import PlanargsError
from planargs.scene.masks import Mask, resize_mask
from planargs.scene.scene import View

_MOST_LABELS = 31
"""A mask with no brighter value holds labels, such as 0 and 1, and only 0 is black."""
_NEARLY_ALL = 0.8


def read_mask(path: Path, photo: Path, size: tuple[int, int]) -> Mask:
    """The mask at `size`, turned like the decoded pixels of `photo`."""
    turn = mask_orientation(path, photo)
    size = oriented_size(size, turn)
    try:
        mask = with_pixels(path, lambda image, _: resize_mask(_not_black(image), size))
    except UNREADABLE as error:
        raise _unreadable(path, error) from error
    return oriented(mask, turn)


def mask_orientation(path: Path, photo: Path) -> int:
    """The orientation that fits a mask to its photo, from their headers. Stops if none does."""
    width, height = image_size(photo)
    try:
        size = image_size(path)
    except UNREADABLE as error:
        raise _unreadable(path, error) from error
    # Editors show a photo upright, so a mask of the other shape was drawn on that.
    for turn in (1, undoing(exif_orientation(photo)), undoing(sensor_orientation(photo))):
        across, down = oriented_size(size, turn)
        # Resizing rounds each side, by up to a pixel of the smaller image.
        if abs(across * height - down * width) <= max(across + down, width + height):
            return turn
    raise PlanargsError(
        f"The mask {path} is {size[0]}×{size[1]}, but its photo is {width}×{height}. A mask may "
        "have any size, but must show the whole photo: not cropped, padded or turned."
    )


def painted_over(
    image: UInt8[np.ndarray, "height width 3"], mask: Mask
) -> UInt8[np.ndarray, "height width 3"]:
    """The image with its masked pixels filled smoothly from the others.

    Nothing later can then depend on what they held, and the mask's rim is no edge.
    """
    if not mask.any():
        return np.full_like(image, 128)
    weighted = np.dstack([image * mask[..., None], mask]).astype(np.float32)
    return np.where(mask[..., None], image, _spread(weighted).round().astype(np.uint8))


def mask_doubts(views: Sequence[View]) -> list[str]:
    """A warning of masks that look inverted. Stops if they leave nothing."""
    shares = [1.0 if view.mask is None else float(view.mask.mean()) for view in views]
    remedy = "Black or transparent means ignore: if it marks what to keep, invert the masks."
    if views and not any(shares):
        raise PlanargsError(f"The masks hide all of every photo, such as {views[0].name}. {remedy}")
    dark = [view.name for view, share in zip(views, shares, strict=True) if share < 1 - _NEARLY_ALL]
    if not dark:
        return []
    return [
        f"Masks hide over {_NEARLY_ALL:.0%} of {len(dark)} of {len(views)} photos, such as "
        f"{dark[0]}. {remedy}"
    ]


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Colour everywhere, from colour times weight and weight: coarser levels fill the gaps."""
    colour, weight = weighted[..., :3], weighted[..., 3:]
    if weight.min() > 0:
        return colour / weight
    coarse = cv2.resize(_spread(cv2.pyrDown(weighted)), weight.shape[1::-1])
    return colour + (1 - weight) * coarse


def _not_black(image: Image.Image) -> Mask:
    if image.mode in ("1", "L", "F") or image.mode.startswith("I"):
        return _bright(np.asarray(image))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    bright = _bright(reduce(np.maximum, (np.asarray(image.getchannel(name)) for name in "RGB")))
    if mode == "RGB":
        return bright
    opaque = _bright(np.asarray(image.getchannel("A")))
    if opaque.all() or not opaque.any():
        return bright
    # Some tools keep the mask in alpha alone, and leave the colour black.
    return bright & opaque if (bright & opaque).any() else opaque


def _bright(values: np.ndarray) -> Mask:
    """Half way to white, which also undoes JPEG's ripples and soft edges."""
    white = np.nanmax(values)
    if values.dtype.kind == "f":
        return values > white / 2
    return values > (white // 2 if white > _MOST_LABELS else 0)


def _unreadable(path: Path, error: Exception) -> PlanargsError:
    problem = "is missing" if isinstance(error, FileNotFoundError) else "is cut short or damaged"
    return PlanargsError(f"The mask {path} {problem}. Write it again, or run without it.")
