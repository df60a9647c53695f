"""Image files to 8-bit RGB, as stored: EXIF rotation is not applied, since poses ignore it.

HEIC is the exception. Its turn is part of the image, so every decoder gives it upright.
"""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

from planargs.capture.float_tiff import floats_to_bytes
from planargs.capture.image_file import opened, with_pixels
from planargs.capture.orientation import oriented, oriented_size, tagged_orientation, undoing
from planargs.scene.masks import resize_mask

UNREADABLE = (OSError, SyntaxError, Image.DecompressionBombError)
"""What is raised for a file that cannot be decoded."""

_STRIP_PIXELS = 250_000


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with opened(path) as image:
        return oriented_size(image.size, _pillows_turn(image))


def exif_orientation(path: Path) -> int:
    """The orientation that the decoded pixels still need to be upright."""
    with opened(path) as image:
        return tagged_orientation(image)


def sensor_orientation(path: Path) -> int:
    """The orientation that takes a decoded HEIC back to its sensor's rows; 1 for other files."""
    with opened(path) as image:
        turn = image.info.get("original_orientation", 1)
    return undoing(turn) if turn in range(1, 9) else 1


def decode_with_alpha(
    path: Path, size: tuple[int, int]
) -> tuple[UInt8[np.ndarray, "height width 3"], Bool[np.ndarray, "height width"] | None]:
    """The photo shrunk to `size`, and if it has transparency, its pixels with no clear part."""
    with opened(path) as image:
        turn = _pillows_turn(image)
    size = oriented_size(size, turn)

    def shrink(
        image: Image.Image, filled: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if filled != image.size:
            # The draft's last row or column overhangs the photo, and would shift what we resize.
            small = image.convert("RGB").resize(size, Image.Resampling.HAMMING, (0, 0, *filled))
            return np.array(small), None
        pixels, visible = _colour_and_visibility(image)
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        visible = None if visible is None else oriented(resize_mask(visible, size), undoing(turn))
        return oriented(pixels, undoing(turn)), visible

    return with_pixels(path, shrink, (2 * size[0], 2 * size[1]))


def _pillows_turn(image: Image.Image) -> int:
    """Pillow turns a TIFF upright unasked."""
    return tagged_orientation(image) if image.format == "TIFF" else 1


def _colour_and_visibility(image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "F":
            grey = floats_to_bytes(values)
        else:
            grey = cv2.convertScaleAbs(values.clip(0, 65535).astype(np.uint16), alpha=1 / 257)
        clear = image.info.get("transparency")
        return np.dstack([grey] * 3), None if clear is None else values != clear

    width, height = image.size
    pixels = np.empty((height, width, 3), np.uint8)
    visible = np.empty((height, width), bool) if image.has_transparency_data else None
    # In strips, since Pillow copies what it hands over twice.
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        strip = image.crop((0, top, width, min(top + step, height)))
        values = np.asarray(strip.convert("RGB" if visible is None else "RGBA"))
        pixels[top : top + step] = values[..., :3]
        if visible is not None:
            visible[top : top + step] = values[..., 3] > 0
    return pixels, visible
