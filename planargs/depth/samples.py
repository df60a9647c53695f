"""Estimates and measurements, brought to the pixels on which they are compared."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.depth.sparse import SparseDepth
from planargs.geometry.camera import Camera
from planargs.scene.estimate import Estimate
from planargs.scene.prior import MeasuredDepth

_MOST_SAMPLES = 250
"""Stereo's errors are alike over whole surfaces, so more samples would only overrate it."""
_JUMP = 0.01
"""As a share of the range of a map's values."""


class Samples(NamedTuple):
    """Known depths in one view."""

    pixel: Int[np.ndarray, " sample"]
    """Indices into the flattened image."""
    depth: Float[np.ndarray, " sample"]


def sparse_samples(points: SparseDepth, camera: Camera) -> Samples:
    x, y = (points.places * (camera.width, camera.height)).astype(int).T
    return Samples(
        np.ravel_multi_index((y, x), (camera.height, camera.width), "clip"), points.depth
    )


def dense_samples(measured: MeasuredDepth, least_confidence: float) -> Samples:
    pixel = np.flatnonzero((measured.confidence > least_confidence) & (measured.depth > 0))
    pixel = np.random.default_rng(0).permutation(pixel)[:_MOST_SAMPLES]
    return Samples(pixel, measured.depth.ravel()[pixel])


def resample(estimate: Estimate, camera: Camera) -> Estimate:
    """At the camera's size, with values of about -1 to 1. Holes and jumps are not blended."""
    size, known = (camera.width, camera.height), estimate.confidence > 0
    if not known.any():
        return Estimate(*np.zeros((2, *size[::-1]), np.float32))
    some = estimate.values[known][:: 1 + known.sum() // 10_000].astype(float)
    low, middle, high = np.percentile(some, [2, 50, 98])
    values = np.clip((estimate.values - middle) / ((high - low) or 1), -1e3, 1e3)
    values = np.where(known, values, np.nan).astype(np.float32)
    nearest, confidence = (
        cv2.resize(array.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for array in (values, estimate.confidence)
    )
    blended = cv2.resize(values, size, interpolation=cv2.INTER_LINEAR)
    # The pixels of a coarse map differ by more, without any jump between them.
    jump = _JUMP * max(1, 2 * camera.width / values.shape[1])
    values = np.where(np.abs(blended - nearest) < jump, blended, nearest)
    return Estimate(np.nan_to_num(values), confidence)
