"""A picture's pixels and its mask, turned and shrunk alike."""

import numpy as np
from jaxtyping import Bool, UInt8

from planargs.capture.data import Picture
from planargs.capture.images import decode, image_size


def picture_size(picture: Picture) -> tuple[int, int]:
    """Width and height once it is oriented, from the header alone."""
    return image_size(picture.path)


def read_pixels(
    picture: Picture, size: tuple[int, int]
) -> tuple[UInt8[np.ndarray, "height width 3"], Bool[np.ndarray, "height width"] | None]:
    """RGB at `size`, and which pixels count if not all do. May raise one of `UNREADABLE`."""
    return decode(picture.path, size), None
