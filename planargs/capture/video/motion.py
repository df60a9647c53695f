"""How far the picture has moved between two frames, as a share of its longer side."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

_SIDE = 96
"""Frames are squeezed into a square this small, which also averages their noise away."""
_CELLS = 8
_FAINT, _CLEAR = 1.0, 2.5
"""Grey levels a pixel. Fainter slopes may be noise; clear ones show their motion well."""
_LITTLE_TEXTURE = 0.5
"""In cells. With less than this in the whole frame, motion fades to nothing."""
_FOCAL = 0.8
"""A phone's, in longer sides. A wrong one only makes some of a turn count as walking."""
_WALKING_WEIGHT = 3.0
"""Flow that no turn explains comes from walking. It is small, but stereo needs it."""
_STILL = 0.04
_UNEXPLAINED = 0.5
"""The share of a frame's contrast that is new after a cut."""
_EDGE = cv2.BORDER_REPLICATE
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


class Odometer:
    """Gives each frame of a video its place, starting from the first."""

    def __init__(self, first: UInt8[np.ndarray, "height width"]) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._extent = np.array(first.shape[::-1]) / max(first.shape)
        self._turns = _flow_of_turns(self._extent)
        self._reference = _square(first), Place(np.zeros((_CELLS**2, 2)), np.zeros(_CELLS**2))

    def place(self, grey: UInt8[np.ndarray, "height width"]) -> Place:
        image, (before, start) = _square(grey), self._reference
        flow = self._flow.calc(image, before, None)
        carried = cv2.remap(before, _PIXELS + flow, None, cv2.INTER_LINEAR, None, _EDGE)
        new = cv2.subtract(image, carried, dtype=cv2.CV_32F)
        # Only detail that both frames show counts, which rules out noise and false matches.
        weights = np.clip((_slope(image) - _slope(new) - _FAINT) / (_CLEAR - _FAINT), 0, 1)
        texture = _by_cell(weights)[:, 0]
        sums = _by_cell(flow * weights[..., None]) * self._extent / _SIDE
        # Plain cells are taken to move with the rest.
        usual = sums.sum(axis=0) / (texture.sum() + _LITTLE_TEXTURE)
        moved = (sums + 0.01 * usual) / (texture[:, None] + 0.01)
        place = Place(start.travel + moved, texture, start.cuts + _is_cut(image, before, new))
        # Measuring against one frame all through a pause keeps errors from adding up.
        if self.distance(start, place) > _STILL:
            self._reference = image, place
        return place

    def distance(self, first: Place, second: Place) -> float:
        if first.cuts != second.cuts:
            return math.inf
        moved, texture = second.travel - first.travel, (first.texture + second.texture) / 2
        weights = texture / (texture.sum() + _LITTLE_TEXTURE)
        turns, weighted = self._turns, self._turns * weights[:, None]
        gram = np.einsum("icd,jcd->ij", weighted, turns) + 1e-6 * np.eye(3)
        angles = np.linalg.solve(gram, np.einsum("icd,cd->i", weighted, moved))
        turned = np.einsum("i,icd->cd", angles, turns)
        turning, walking = np.linalg.norm([turned, moved - turned], axis=2) @ weights
        return float(turning + _WALKING_WEIGHT * walking)


def _flow_of_turns(extent: Float[np.ndarray, " 2"]) -> Float[np.ndarray, "3 cell 2"]:
    """The flow of a small turn about each axis, up to scale."""
    x, y = (((_by_cell(_PIXELS) + 0.5) / _SIDE - 0.5) * extent / _FOCAL).T
    return np.array([(x * y, 1 + y * y), (1 + x * x, x * y), (-y, x)]).transpose(0, 2, 1)


def _square(grey: np.ndarray) -> UInt8[np.ndarray, "side side"]:
    image = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(image, (5, 5), 0.8)


def _slope(image: np.ndarray) -> Float[np.ndarray, "side side"]:
    return cv2.magnitude(*(cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (0, 1)))


def _is_cut(image: np.ndarray, before: np.ndarray, new: np.ndarray) -> bool:
    def excess(images: Iterable[np.ndarray]) -> float:
        unexplained, *contrasts = (cv2.meanStdDev(each)[1].item() for each in images)
        return unexplained - _UNEXPLAINED * max(contrasts)

    # Noise changes little, and blur changes only the fine detail.
    coarse = (cv2.GaussianBlur(each, (0, 0), _SIDE / 24) for each in (new, image, before))
    return excess((new, image, before)) > _CLEAR and excess(coarse) > 0


def _by_cell(values: np.ndarray) -> Float[np.ndarray, "cell channel"]:
    cells = cv2.resize(values, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    return cells.reshape(_CELLS**2, -1)
