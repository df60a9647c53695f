"""EXIF orientations: the eight ways to turn and mirror a picture, of which 1 leaves it alone."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import ExifTags, Image

# Pillow warns of damaged tags from any thread, where `catch_warnings` is not safe.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])


def oriented_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if orientation >= 5 else size


def undoing(orientation: int) -> int:
    return {6: 8, 8: 6}.get(orientation, orientation)


def exif_tags(image: Image.Image) -> dict[int, Any]:
    """The main and the camera's tags, as far as they can be read."""
    tags: dict[int, Any] = {}
    # Pillow raises errors of many kinds on damaged tags, and the pixels may still be sound.
    with suppress(Exception):
        # PNG's own method would decode the whole image, in search of a tag behind it.
        exif = Image.Image.getexif(image)
        tags.update(exif)
        tags = exif.get_ifd(ExifTags.IFD.Exif) | tags
    return tags


def tagged_orientation(image: Image.Image) -> int:
    """1 if the tag is missing or makes no sense."""
    tag = exif_tags(image).get(ExifTags.Base.Orientation, 1)
    return int(tag) if tag in range(1, 9) else 1
