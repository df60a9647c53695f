"""How far the picture has moved between two frames, in shares of its width and height."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

_SIDE = 96
"""Frames are squeezed into a square this small, which also averages their noise away."""
_CELLS = 8
_FAINT, _CLEAR = 0.5, 2.0
"""Grey levels a pixel. Fainter slopes may be noise; clear ones show their motion well."""
_DEPTH_WEIGHT = 1.5
"""Turning shifts the whole picture. What is left comes from walking, which stereo needs."""
_STILL = 0.01
_UNEXPLAINED = 0.5
"""The share of a frame's contrast that is new after a cut."""
_PIXELS = np.dstack(np.meshgrid(*[np.arange(_SIDE, dtype=np.float32)] * 2))


@dataclass(frozen=True, eq=False)
class Place:
    """Flow is summed with its sign, so that tremor cancels and a slow drift adds up."""

    travel: Float[np.ndarray, "cell 2"]
    """The flow through each cell of a grid since the video began."""
    texture: Float[np.ndarray, " cell"]
    """From 0 to 1: how well each cell shows its motion."""
    cuts: int = 0
    """How often flow has failed to explain a frame so far."""


def distance(first: Place, second: Place) -> float:
    if first.cuts != second.cuts:
        return math.inf
    moved, weights = second.travel - first.travel, first.texture + second.texture
    shift = _mean(moved, weights)
    spread = _mean(np.linalg.norm(moved - shift, axis=1), weights)
    return float(np.linalg.norm(shift) + _DEPTH_WEIGHT * spread)


class Odometer:
    """Gives each frame of a video its place."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._reference: tuple[np.ndarray, Place] | None = None

    def place(self, grey: UInt8[np.ndarray, "height width"]) -> Place:
        image = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        image = cv2.GaussianBlur(image, (5, 5), 0.8)
        weights = _texture(image)
        texture = _by_cell(weights)[:, 0]
        if self._reference is None:
            self._reference = image, Place(np.zeros((_CELLS**2, 2)), texture)
        before, start = self._reference
        flow = self._flow.calc(image, before, None)
        sums = _by_cell(flow * weights[..., None]) / _SIDE
        # Plain cells are taken to move with the rest.
        moved = (sums + 0.01 * sums.sum(axis=0) / (texture.sum() + 0.1)) / (texture[:, None] + 0.01)
        place = Place(start.travel + moved, texture, start.cuts + _is_cut(image, before, flow))
        # Measuring against one frame all through a pause keeps errors from adding up.
        if distance(start, place) > _STILL:
            self._reference = image, place
        return place


def _texture(image: np.ndarray) -> Float[np.ndarray, "side side"]:
    slopes = [cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (0, 1)]
    return np.clip((cv2.magnitude(*slopes) - _FAINT) / (_CLEAR - _FAINT), 0, 1)


def _is_cut(image: np.ndarray, before: np.ndarray, flow: np.ndarray) -> bool:
    carried = cv2.remap(before, _PIXELS + flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    difference = cv2.subtract(image, carried, dtype=cv2.CV_32F)
    new, *contrasts = (cv2.meanStdDev(each)[1].item() for each in (difference, image, before))
    return bool(new > _UNEXPLAINED * max(contrasts) + _CLEAR)


def _by_cell(values: np.ndarray) -> Float[np.ndarray, "cell channel"]:
    cells = cv2.resize(values, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    return cells.reshape(_CELLS**2, -1)


def _mean(values: np.ndarray, weights: Float[np.ndarray, " cell"]) -> np.ndarray:
    """Tends to 0 where nothing at all has texture."""
    return weights @ values / (weights.sum() + 0.1)
