"""What a detector might find, simulated from the truth. For measurements only."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.geometry.raycast import Hits
from planargs.scene.regions import Box

_ON_PLANE = 0.003
_LEAST_SHARE_OF_VIEW = 0.01
_JITTER = 0.05
_DROPPED = 1 / 3


def true_labels(
    camera: Camera, hits: Hits, planes: Sequence[Plane]
) -> Int[np.ndarray, "height width"]:
    """1 + the index of the plane that each pixel shows, or 0. `hits` is the true surface."""
    points, label = camera.unproject(hits.distance), np.zeros(hits.distance.shape, np.int16)
    for number, plane in reversed(list(enumerate(planes, 1))):
        parallel = np.abs(hits.normal @ plane.normal) > 0.999
        label[parallel & (np.abs(plane.height_of(points)) < _ON_PLANE)] = number
    return label * (hits.distance > 0)


def simulated_boxes(
    label: Int[np.ndarray, "height width"], planes: Sequence[Plane], random: np.random.Generator
) -> list[Box]:
    """One around each named plane in a view. A third are lost; each side is off by some 5%."""
    boxes = []
    for number, plane in enumerate(planes, 1):
        pixels = label == number
        if plane.label != "other" and pixels.mean() >= _LEAST_SHARE_OF_VIEW:
            sides = _jittered(cv2.boundingRect(pixels.view(np.uint8)), random)
            if random.random() >= _DROPPED:
                shares = (sides / (label.shape[::-1] * 2)).clip(0, 1)
                boxes.append(Box(plane.label, *shares.tolist()))
    return boxes


def _jittered(rectangle: Sequence[int], random: np.random.Generator) -> Float[np.ndarray, " 4"]:
    x, y, width, height = rectangle
    return random.normal((x, y, x + width, y + height), _JITTER * np.array((width, height) * 2))
