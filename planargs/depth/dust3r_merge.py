"""One depth map for a view, from all the pairs that have it first.

The network never sees the intrinsics, so its rays are not the true ones: only its z is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera

_HALF_CONFIDENT = 3.0
"""The network's confidence above which its authors count a point as reliable."""
_AGREEMENT = 0.04
"""Pairs that differ by this share of the depth halve the confidence."""
_SAMPLES_ACROSS = 34
"""Not 32, which would pick the same pixel of every patch."""


class Prediction(NamedTuple):
    """What the network says of one photo of a pair. Pixels are those of its camera."""

    points: Float[np.ndarray, "height width 3"]
    """In the frame of the pair's first camera, at the pair's own scale."""
    confidence: Float[np.ndarray, "height width"]
    """1 or more."""


class Pair(NamedTuple):
    partner: int
    first: Prediction
    second: Prediction | None


class Sighting(NamedTuple):
    """Samples of a partner's pixels, as points in a view's true camera frame, at its scale."""

    partner: int
    points: Float[np.ndarray, "sample 3"]
    weight: Float[np.ndarray, " sample"]


class ViewDepth(NamedTuple):
    """Right but for one factor."""

    camera: Camera
    depth: Float[np.ndarray, "height width"]
    confidence: Float[np.ndarray, "height width"]
    """From 0 to 1."""
    sightings: list[Sighting]


def merge_pairs(camera: Camera, pairs: Sequence[Pair]) -> ViewDepth:
    depths = np.array([pair.first.points[..., 2] for pair in pairs])
    trust = np.array([_trust(pair.first) for pair in pairs]) * (depths > 0)
    logs = np.log(np.where(trust > 0, depths, 1))
    # The pairs show the same pixels, so their scales relate without any matching.
    best = trust.sum(axis=(1, 2)).argmax()
    shifts = [
        weighted_median(sampled(logs[best] - log), sampled(trust[best] * weight))
        for log, weight in zip(logs, trust, strict=True)
    ]
    logs += np.array(shifts, np.float32)[:, None, None]

    # A mean leaves no seams, and leaning to the median keeps one bad pair from spoiling it.
    weights = trust / (1 + ((logs - weighted_median(logs, trust)) / _AGREEMENT) ** 2)
    merged = (weights * logs).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-20)
    agreeing = weights.sum(axis=0) / np.maximum(trust.sum(axis=0), 1e-20)
    sightings = [
        _sighting(camera, pair.partner, pair.first, pair.second, np.exp(shift))
        for pair, shift in zip(pairs, shifts, strict=True)
        if pair.second is not None
    ]
    return ViewDepth(camera, np.exp(merged), trust.max(axis=0) * agreeing, sightings)


def sampled(image: np.ndarray) -> np.ndarray:
    """A list of pixels from a coarse grid: plenty to settle one scale."""
    step = max(1, max(image.shape[:2]) // _SAMPLES_ACROSS)
    return image[step // 2 :: step, step // 2 :: step].reshape(-1, *image.shape[2:])


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the first axis. Where all the weights are 0, the least value."""
    order = np.argsort(values, axis=0)
    running = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    middle = (running >= running[-1] / 2).argmax(axis=0, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, axis=0), axis=0)[0]


def _trust(prediction: Prediction) -> Float[np.ndarray, "height width"]:
    """The network's confidence brought to 0 to 1; 0 where its output overflowed."""
    trust = 1 - (_HALF_CONFIDENT - 1) / (prediction.confidence + (_HALF_CONFIDENT - 2))
    return np.where(np.isfinite(prediction.points.sum(axis=-1) + trust), trust, 0)


def _sighting(
    camera: Camera, partner: int, first: Prediction, second: Prediction, scale: float
) -> Sighting:
    """Undoes the network's guess at the intrinsics, which shows in the first photo's points."""
    first, second = (Prediction(sampled(p.points), sampled(p.confidence)) for p in (first, second))
    usable = (_trust(first) > 0) & (first.points[..., 2] > 0)
    guessed = first.points[usable] / first.points[usable, 2:]
    root = np.sqrt(_trust(first)[usable, None])
    to_true = np.linalg.lstsq(root * guessed, root * sampled(camera.rays())[usable])[0]
    weight = _trust(second)
    return Sighting(
        partner, scale * np.where(weight[..., None] > 0, second.points, 0) @ to_true, weight
    )
