"""How far aligned depth is trusted, and its blend with stereo."""

import cv2
import numpy as np
from jaxtyping import Float

from planargs.scene.prior import MeasuredDepth

_AGREEMENT = 0.02
_CONTRADICTION = 0.06
_REGION = 0.05
"""As a share of the image's width."""
_LEAST_EVIDENCE = 0.05
# Against stereo's confidence: a network's depth loses to fine texture, and a sensor's wins.
_NETWORK_WEIGHT = 0.3
_SENSOR_WEIGHT = 3.0
_SENSOR_WARP = 0.005


def blend(stereo: MeasuredDepth, aligned: MeasuredDepth, warp: float) -> MeasuredDepth:
    """The mean where both agree. Elsewhere the surer one, less the confidence of the other.

    `warp` is the typical relative error that the aligned depth had before its correction.
    """
    worth = _NETWORK_WEIGHT + _SENSOR_WEIGHT / (1 + (warp / _SENSOR_WARP) ** 4)
    weight = worth * aligned.confidence * _unopposed(stereo, aligned)
    total = weight + stereo.confidence
    mean = (weight * aligned.depth + stereo.confidence * stereo.depth) / np.maximum(total, 1e-9)
    surer = np.where(weight > stereo.confidence, aligned.depth, stereo.depth)
    agree = np.abs(stereo.depth - aligned.depth) < _AGREEMENT * aligned.depth
    confidence = np.where(agree, total, np.abs(weight - stereo.confidence))
    return MeasuredDepth(np.where(agree, mean, surer), np.minimum(confidence, 1))


def _unopposed(stereo: MeasuredDepth, aligned: MeasuredDepth) -> Float[np.ndarray, "height width"]:
    """Falls from 1 to 0 as more of the confident stereo around a pixel says otherwise."""
    evidence = stereo.confidence * (aligned.depth > 0)
    against = evidence * (np.abs(stereo.depth - aligned.depth) > _CONTRADICTION * stereo.depth)
    sigma = _REGION * evidence.shape[1]
    against, evidence = (cv2.GaussianBlur(image, (0, 0), sigma) for image in (against, evidence))
    return (1 - against / (evidence + _LEAST_EVIDENCE)) ** 2
