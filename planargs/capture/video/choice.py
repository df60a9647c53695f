"""Which frames to keep: the sharpest of each short stretch of motion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import cv2
import numpy as np
from jaxtyping import UInt8

from planargs.capture.video.motion import Odometer, Place, distance

T = TypeVar("T")

_GAP = 0.05
"""The least motion between two chosen frames, as a share of the picture."""
_STRETCH = 0.04
"""The motion over which frames compete. It is short, so blur never leaves a wide gap."""


@dataclass(frozen=True)
class _Candidate(Generic[T]):
    frame: T
    place: Place
    sharpness: float


def choose(frames: Iterable[tuple[T, UInt8[np.ndarray, "height width"]]]) -> Iterator[T]:
    """The chosen ones of frames that come with a grey copy. Only one is held back at a time."""
    odometer = Odometer()
    chosen: Place | None = None
    opening: Place | None = None
    best: _Candidate[T] | None = None
    for frame, grey in frames:
        place = odometer.place(grey)
        if best and opening and distance(opening, place) > _STRETCH:
            yield best.frame
            chosen, best = best.place, None
        if chosen and distance(chosen, place) < _GAP:
            continue
        if best is None:
            opening = place
        candidate = _Candidate(frame, place, sharpness(grey))
        if best is None or candidate.sharpness > best.sharpness:
            best = candidate
    if best:
        yield best.frame


def sharpness(grey: UInt8[np.ndarray, "height width"]) -> float:
    """Fine contrast. It compares only frames that show nearly the same."""
    smooth = cv2.GaussianBlur(grey, (3, 3), 0)
    return float(cv2.norm(cv2.Laplacian(smooth, cv2.CV_16S, ksize=3)))
