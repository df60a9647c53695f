"""Which frames to keep: the sharpest of each short stretch of motion."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import Generic, TypeVar

import cv2
import numpy as np
from jaxtyping import UInt8

from planargs.capture.video.motion import Odometer, Place

T = TypeVar("T")

_GAP = 0.05
"""The least motion between two chosen frames."""
_STRETCH = 0.045
"""The motion over which frames compete. It is short, so blur never leaves a wide gap."""
_REPEAT = 0.006
"""A smaller step may be the same photo again."""
_RECENT_STEPS = 11


@dataclass(frozen=True)
class _Candidate(Generic[T]):
    frame: T
    place: Place
    sharpness: float


def choose(frames: Iterable[tuple[T, UInt8[np.ndarray, "height width"]]]) -> Iterator[T]:
    """The chosen ones of frames that come with a grey copy. Only one is held back at a time."""
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return
    odometer = Odometer(first[1])
    chosen = opening = previous = odometer.place(first[1])
    best: _Candidate[T] | None = _Candidate(first[0], opening, _sharpness(first[1]))
    steps: deque[float] = deque(maxlen=_RECENT_STEPS)
    for frame, grey in frames:
        place = odometer.place(grey)
        step, previous = odometer.distance(previous, place), place
        if step > _REPEAT:
            steps.append(step)
        # Where most steps are jumps, the frames are photos that someone has chosen already.
        new_photo = step > _REPEAT and median(steps) > _STRETCH
        if best and (new_photo or odometer.distance(opening, place) > _STRETCH):
            yield best.frame
            chosen, best = best.place, None
        if best is None:
            if not new_photo and odometer.distance(chosen, place) < _GAP:
                continue
            opening = place
        candidate = _Candidate(frame, place, _sharpness(grey))
        if best is None or candidate.sharpness > best.sharpness:
            best = candidate
    if best:
        yield best.frame


def _sharpness(grey: UInt8[np.ndarray, "height width"]) -> float:
    """Fine contrast. It compares only frames that show nearly the same."""
    smooth = cv2.GaussianBlur(grey, (3, 3), 0)
    return float(cv2.norm(cv2.Laplacian(smooth, cv2.CV_16S, ksize=3)))
