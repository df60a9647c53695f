"""EXIF orientations: the eight ways to turn and mirror a picture, of which 1 leaves it alone."""

import struct

import numpy as np
from PIL import ExifTags, Image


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


def tagged_orientation(image: Image.Image) -> int:
    """1 if the tag is missing or makes no sense."""
    try:
        # PNG's own method would decode the whole image, in search of a tag behind it.
        tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return int(tag) if tag in range(1, 9) else 1
