"""The black border that an app leaves around a photo when it undistorts it."""

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

_WIDEST = 0.08
_FRINGE = 0.004
"""Both as shares of the longer side. The fringe is where black has bled into the photo."""
_BLACK = 16
"""JPEG leaves a black area not quite black."""


def inside_border(image: UInt8[np.ndarray, "height width 3"]) -> Bool[np.ndarray, "height width"]:
    """False at and beside the black that reaches in from the photo's edge."""
    side = max(image.shape[:2])
    widest, fringe = int(np.ceil(_WIDEST * side)), int(np.ceil(_FRINGE * side))
    black = image.max(axis=2) <= _BLACK
    border = np.zeros_like(black)
    for turns in range(4):
        strip = np.rot90(black, turns)[:widest]
        np.rot90(border, turns)[:widest] |= np.logical_and.accumulate(strip)
    # A border that is thinner than a pixel only darkens the outermost ones.
    border[[0, -1]] = border[:, [0, -1]] = True
    return cv2.dilate(border.astype(np.uint8), np.ones((2 * fringe + 1,) * 2, np.uint8)) == 0
