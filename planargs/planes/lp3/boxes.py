"""The boxes that SAM is given: cross-view fusion adds some, the nested-box filter drops some."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Bool

from planargs.planes.lp3.masks import Mask
from planargs.scene.regions import Box

_SLACK = 0.005
_MOST_CARRIED = 6
_ALREADY_FOUND = 0.7
_LEAST_GAIN_OF_VIEW = 0.01
# Perspective puts the box of one of these inside that of another.
_MAY_NEST = ("wall", "floor", "ceiling")


def noun(prompt: str) -> str:
    """What a prompt names: "wall" for "white walls"."""
    return prompt.rpartition(" ")[2].removesuffix("s")


def carried_boxes(carried: Sequence[Mask], found: Bool[np.ndarray, "height width"]) -> list[Box]:
    """Boxes around the largest masks from other views that the view has not `found` itself."""
    boxes: list[Box] = []
    for mask in sorted(carried, key=lambda mask: -mask.area):
        share = mask.share_in(found)
        gain = (1 - share) * mask.area / mask.pixels.size
        if share < _ALREADY_FOUND and gain > _LEAST_GAIN_OF_VIEW:
            height, width = mask.pixels.shape
            x, y, across, down = cv2.boundingRect(mask.pixels.view(np.uint8))
            sides = (x / width, y / height, (x + across) / width, (y + down) / height)
            boxes.append(Box(mask.name, *sides, is_carried=True))
            found = found | mask.pixels
    return boxes[:_MOST_CARRIED]


def filter_nested(boxes: Sequence[Box]) -> list[Box]:
    """Marks a box that holds another of its name: it is a group. Of equal ones the first stays."""

    def gives_way(i: int, j: int) -> bool:
        if i == j or boxes[i].name != boxes[j].name or not _holds(boxes[i], boxes[j]):
            return False
        if _holds(boxes[j], boxes[i]):
            return j < i
        # A carried box may hold only as much of a thing as another view saw.
        return noun(boxes[i].name) not in _MAY_NEST and not boxes[j].is_carried

    indices = range(len(boxes))
    return [replace(boxes[i], is_kept=not any(gives_way(i, j) for j in indices)) for i in indices]


def _holds(outer: Box, inner: Box) -> bool:
    margins = (
        inner.left - outer.left,
        inner.top - outer.top,
        outer.right - inner.right,
        outer.bottom - inner.bottom,
    )
    return min(margins) >= -_SLACK
