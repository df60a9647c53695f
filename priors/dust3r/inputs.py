"""Photos resized and cropped as DUSt3R saw them in training."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image
from torch import Tensor

LONG_SIDE = 512
PATCH = 16


class Framing(NamedTuple):
    size: tuple[int, int]
    """Width and height of the whole photo after resizing."""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom of the part of it that the network sees."""

    @property
    def patches(self) -> int:
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top) // PATCH**2


def framing(width: int, height: int, long_side: int = LONG_SIDE) -> Framing:
    longest = max(width, height)
    width, height = (max(PATCH, round(long_side * side / longest)) for side in (width, height))
    kept_width = width // PATCH * PATCH
    kept_height = kept_width * 3 // 4 if width == height else height // PATCH * PATCH
    left, top = (width - kept_width) // 2, (height - kept_height) // 2
    return Framing((width, height), (left, top, left + kept_width, top + kept_height))


def prepare(
    image: UInt8[np.ndarray, "height width 3"], long_side: int = LONG_SIDE
) -> Float[Tensor, "3 kept_height kept_width"]:
    photo = Image.fromarray(image)
    size, box = framing(*photo.size, long_side)
    shrinks = max(photo.size) > long_side
    resized = photo.resize(size, Image.Resampling.LANCZOS if shrinks else Image.Resampling.BICUBIC)
    return normalise(np.array(resized.crop(box)))


def normalise(image: UInt8[np.ndarray, "height width 3"]) -> Float[Tensor, "3 height width"]:
    return torch.from_numpy(image).permute(2, 0, 1) / 127.5 - 1
