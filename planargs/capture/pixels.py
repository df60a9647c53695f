"""A picture's pixels and its mask, turned and shrunk alike."""

import numpy as np
from jaxtyping import Bool, UInt8

from planargs.capture.borders import inside_border
from planargs.capture.data import Picture
from planargs.capture.images import decode_with_alpha, image_size
from planargs.capture.masks import painted_over, read_mask
from planargs.capture.orientation import oriented, oriented_size


def picture_size(picture: Picture) -> tuple[int, int]:
    """Width and height once it is oriented, from the header alone."""
    return oriented_size(image_size(picture.path), picture.orientation)


def read_pixels(
    picture: Picture, size: tuple[int, int]
) -> tuple[UInt8[np.ndarray, "height width 3"], Bool[np.ndarray, "height width"] | None]:
    """RGB at `size`, and which pixels count if not all do. May raise one of `UNREADABLE`.

    The pixels that do not count are painted over. A faulty mask raises PlanargsError.
    """
    turn = picture.orientation
    size = oriented_size(size, turn)
    image, visible = decode_with_alpha(picture.path, size)
    mask = np.ones(image.shape[:2], bool) if visible is None else visible
    if picture.mask is not None:
        mask &= read_mask(picture.mask, picture.path, size)
    if picture.black_border:
        mask &= inside_border(image)
    image = oriented(image, turn)
    if mask.all():
        return image, None
    mask = oriented(mask, turn)
    return painted_over(image, mask), mask
