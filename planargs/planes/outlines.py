"""The lines that bound each plane's blank parts. They lie on the plane, or in front of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.geometry.camera import Camera
from planargs.planes.lines import Lines
from planargs.planes.segments import FOCAL_LENGTH, Segments

_SPOTS = np.linspace(0.1, 0.9, 5)
# Blank regions stop short of an edge, by up to this many pixels at FOCAL_LENGTH.
_REACH = 14
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Outline:
    """Spots on lines."""

    points: Float[np.ndarray, "spot 3"]
    directions: Float[np.ndarray, "spot 3"]
    doubts: Float[np.ndarray, "spot 3"]
    weights: Float[np.ndarray, " spot"]
    labels: Int[np.ndarray, " spot"]
    """Of the plane that each bounds."""

    def __getitem__(self, chosen: np.ndarray) -> "Outline":
        return Outline(*(column[chosen] for column in vars(self).values()))


def joined(outlines: Sequence[Outline]) -> Outline:
    columns = zip(*(vars(outline).values() for outline in outlines), strict=True)
    return Outline(*(np.concatenate(column) for column in columns))


def find_outline(
    camera: Camera,
    segments: Segments,
    lines: Lines,
    label: Int[np.ndarray, "height width"],
    region_share: Float[np.ndarray, "height width"],
) -> Outline:
    """`region_share` is how much of the view each pixel's blank region fills, or 0."""
    fine = camera.scaled(FOCAL_LENGTH / camera.fx)
    spans = lines.ends[:, 1] - lines.ends[:, 0]
    points = lines.ends[:, :1] + _SPOTS[:, None] * spans[:, None]
    pixels = fine.project(points)[0]
    along = pixels[:, -1] - pixels[:, 0]
    lengths = np.linalg.norm(along, axis=1)
    across = along[:, ::-1] * (1, -1) / lengths[:, None]
    steps = np.outer((1, -1), np.arange(1, _REACH))
    # Line × spot × side × step: walking away from each line, until another is in the way.
    probes = pixels[:, :, None, None] + steps[..., None] * across[:, None, None, None]
    x, y = np.moveaxis(np.clip(probes, 0, (fine.width - 1, fine.height - 1)).astype(int), -1, 0)
    met = _drawn(segments, fine)[y, x]
    free = np.logical_and.accumulate((met < 0) | (met == lines.segment[:, None, None, None]), -1)
    x, y = x * camera.width // fine.width, y * camera.height // fine.height
    arrived = free & (region_share[y, x] > 0) & (label[y, x] > 0)
    line, spot, side = np.nonzero(arrived.any(axis=-1))
    last = line, spot, side, _REACH - 2 - arrived[line, spot, side, ::-1].argmax(axis=-1)
    x, y = x[last], y[last]
    weights = lengths[line] / (FOCAL_LENGTH * len(_SPOTS)) * np.sqrt(region_share[y, x])
    directions = spans / np.linalg.norm(spans, axis=1, keepdims=True)
    return Outline(points[line, spot], directions[line], lines.doubt[line], weights, label[y, x])


def _drawn(segments: Segments, camera: Camera) -> Int[np.ndarray, "height width"]:
    """The sharp segment that runs through each pixel, or -1."""
    image = np.full((camera.height, camera.width), -1, np.int32)
    ends = (camera.project(segments.eye + segments.ends)[0] - 0.5) * 2**_SUBPIXEL_BITS
    for index in np.flatnonzero(segments.sharp).tolist():
        start, end = ends[index].round().astype(int).tolist()
        cv2.line(image, start, end, index, 1, cv2.LINE_4, _SUBPIXEL_BITS)
    return image
