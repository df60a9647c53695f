"""Image files to 8-bit RGB. Poses refer to the stored pixels, so EXIF rotation is ignored."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import Image

UNREADABLE = (OSError, SyntaxError, Image.DecompressionBombError)
"""What Pillow raises for a file that it cannot decode."""


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with Image.open(path) as image:
        return image.size


def decode(path: Path, size: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
    """The photo, shrunk to `size` by area averaging."""
    with Image.open(path) as image:
        # JPEG can decode at a half, a quarter or an eighth of the size for that much less work.
        draft = image.draft("RGB", (2 * size[0], 2 * size[1]))
        if image.mode.startswith("I"):
            grey = np.round(np.asarray(image) / 257).astype(np.uint8)
            pixels = np.dstack([grey] * 3)
        else:
            pixels = np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    pixels = np.ascontiguousarray(pixels[..., :3])
    if draft and draft[1][2:] != pixels.shape[1::-1]:
        # The draft's last row or column overhangs the photo, and would shift what we resize.
        return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.HAMMING, draft[1]))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
