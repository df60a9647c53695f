"""Edges along the room's axes, placed in space by all the views that see them.

Seen along its own direction a line is a point, and each segment of it is a ray to that point.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.geometry.neighbours import Neighbours
from planargs.geometry.plane import tangents
from planargs.planes.segments import FOCAL_LENGTH, Segments
from planargs.simd.compiler import kernel

_WITNESSES = 40
# In radians.
_MOST_SKEW = 1.2 / FOCAL_LENGTH
_MOST_MISS = 0.8 / FOCAL_LENGTH
_LEAST_ANGLE_TO_AXIS = 0.25
_LEAST_PARALLAX, _GOOD_PARALLAX = 0.02, 0.15

_NEAREST, _FARTHEST, _LOG_STEP = 0.3, 12.0, 0.002
_LEAST_OVERLAP = 0.3
_LEAST_VOTES = 1.0
_STRONGEST_RIVAL = 0.85
_PEAK_LEVEL = 0.6
_SOFT_DOUBT = 0.02


class Lines(NamedTuple):
    """Those segments of one view that other views confirm."""

    segment: Int[np.ndarray, " line"]
    ends: Float[np.ndarray, "line 2 3"]
    doubt: Float[np.ndarray, "line 3"]
    """The likely error, which lies along the line of sight."""


def triangulate_lines(
    segments: Sequence[Segments], cameras: Sequence[Camera], axes: Float[np.ndarray, "axis 3"]
) -> list[Lines]:
    neighbours = Neighbours(cameras)
    frames = [np.vstack([tangents(axis), axis]) for axis in axes]
    fans = [[_fans(view.ends @ frame.T) for view in segments] for frame in frames]

    def along(axis: int, view: int, witnesses: list[int]) -> Lines:
        frame, eye = frames[axis], segments[view].eye
        chosen, own = fans[axis][view]
        theirs = [fans[axis][j][1] for j in witnesses]
        eyes = np.array([segments[j].eye - eye for j in witnesses]) @ frame.T
        eyes = eyes.repeat([len(fan) for fan in theirs], axis=0)
        distance, doubt = _distances(own, np.hstack([np.vstack(theirs), eyes])).T
        doubt = np.hypot(doubt, _SOFT_DOUBT * distance * ~segments[view].sharp[chosen])
        rays = np.stack([own[:, [0, 1, 2]], own[:, [0, 1, 3]]], axis=1) @ frame
        ends, known = eye + distance[:, None, None] * rays, distance > 0
        return Lines(chosen[known], ends[known], (doubt[:, None] * own[:, :2] @ frame[:2])[known])

    def of_view(view: int) -> Lines:
        witnesses = neighbours.choose(view, _WITNESSES) or [view]
        parts = [along(axis, view, witnesses) for axis in range(len(axes))]
        return Lines(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    return parallel_map(of_view, range(len(segments)))


def _fans(ends: Float[np.ndarray, "segment 2 3"]) -> tuple[np.ndarray, Float[np.ndarray, "fan 4"]]:
    """Which segments run along z, and for each its unit bearing in x and y and its ends' slopes."""
    sines = np.maximum(np.linalg.norm(ends[..., :2], axis=2, keepdims=True), 1e-9)
    flat, least = ends / sines, sines.min(axis=(1, 2))
    skew = np.linalg.norm(flat[:, 0, :2] - flat[:, 1, :2], axis=1) * least
    chosen = np.flatnonzero((skew < _MOST_SKEW) & (least > _LEAST_ANGLE_TO_AXIS))
    bearing = (ends * sines)[chosen, :, :2].sum(axis=1)
    bearing /= np.linalg.norm(bearing, axis=1, keepdims=True)
    return chosen, np.hstack([bearing, flat[chosen, :, 2]])


@kernel
def _distances(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each fan, the distance at which most others cross it and its doubt, or zeros."""
    found = np.zeros((len(own), 2))
    for i in range(len(own)):
        votes = _crossings(own[i], theirs)
        near = far = best = votes.argmax()
        most = votes[best]
        while near > 0 and votes[near] > _PEAK_LEVEL * most:
            near -= 1
        while far < len(votes) - 1 and votes[far] > _PEAK_LEVEL * most:
            far += 1
        votes[near : far + 1] = 0
        if most > _LEAST_VOTES and votes.max() < _STRONGEST_RIVAL * most:
            found[i, 0] = _NEAREST * np.exp(best * _LOG_STEP)
            found[i, 1] = found[i, 0] * _LOG_STEP * (far - near) / 4
    return found


@kernel
def _crossings(fan: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Votes by log distance. A row of `theirs` is a fan, and then its eye as seen from ours."""
    votes = np.zeros(int(np.log(_FARTHEST / _NEAREST) / _LOG_STEP))
    x, y, first, last = fan
    for j in range(len(theirs)):
        u, v, begin, end, a, b, c = theirs[j]
        sine = x * v - y * u
        # Segments that run opposite ways have their bright sides swapped.
        if abs(sine) < _LEAST_PARALLAX or (last - first) * (end - begin) < 0:
            continue
        mine, other = (a * v - b * u) / sine, (a * y - b * x) / sine
        if min(mine, other) < _NEAREST or max(mine, other) > _FARTHEST:
            continue
        low = max(mine * min(first, last), c + other * min(begin, end))
        high = min(mine * max(first, last), c + other * max(begin, end))
        overlap = (high - low) / np.sqrt(mine * other * (last - first) * (end - begin))
        if overlap > _LEAST_OVERLAP:
            weight = overlap * min(abs(sine) / _GOOD_PARALLAX, 1)
            middle = np.log(mine / _NEAREST) / _LOG_STEP
            width = max(_MOST_MISS * (1 + other / mine) / (2 * abs(sine) * _LOG_STEP), 1.5)
            for k in range(max(int(middle - width) + 1, 0), int(middle + width) + 1):
                if k < len(votes):
                    votes[k] += weight * (1 - ((k - middle) / width) ** 2)
    return votes
