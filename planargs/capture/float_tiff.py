"""Colour TIFFs of floats, which raw converters write and Pillow does not read."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageFile, TiffImagePlugin

_FLOATS = 3
_WHITES = (1, 255, 65535)


def floats_to_bytes(values: Float[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    """White is 1, 255 or 65535: the first that is no darker than the picture's mean."""
    values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    mean = values.mean()
    values *= 255 / next((white for white in _WHITES if mean <= white), _WHITES[-1])
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)


class FloatTiff(ImageFile.ImageFile):
    """The header through Pillow, and the pixels through OpenCV. Other files raise SyntaxError."""

    format = "FLOAT_TIFF"

    def _open(self) -> None:
        assert self.fp is not None
        tags = TiffImagePlugin.ImageFileDirectory_v2(self.fp.read(8))
        self.fp.seek(tags.next)
        tags.load(self.fp)
        channels = tags.get(TiffImagePlugin.SAMPLESPERPIXEL)
        if channels not in (3, 4) or set(tags[TiffImagePlugin.SAMPLEFORMAT]) != {_FLOATS}:
            raise SyntaxError("not a colour TIFF of floats")
        self._mode = "RGBA"[:channels]
        self._size = tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH]

    def load(self) -> Any:
        if self._im is None:
            values = cv2.imdecode(np.fromfile(self.filename, np.uint8), cv2.IMREAD_UNCHANGED)
            if values is None or values.shape != (self.height, self.width, len(self.mode)):
                raise OSError(f"{self.filename!r} cannot be decoded")
            values = values[..., [2, 1, 0, 3][: len(self.mode)]]
            self.im = Image.fromarray(floats_to_bytes(values)).im
        return Image.Image.load(self)
