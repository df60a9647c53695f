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
# The worth of aligned depth against stereo's confidence, by its relative error. A sensor's wins
# everywhere, a good network's on blank surfaces, and a poor one's only where there is nothing else.
POOR_ERROR = 0.0075
_ERRORS = (0.0005, 0.002, 0.0045, POOR_ERROR)
_WORTHS = (3.0, 0.2, 0.1, 0.003)


def blend(stereo: MeasuredDepth, aligned: MeasuredDepth, error: float) -> MeasuredDepth:
    """The mean where both agree. Elsewhere the surer one, less the confidence of the other.

    `error` is that of the aligned depth, away from the measurements.
    """
    weight = _worth(error) * aligned.confidence * _unopposed(stereo, aligned)
    total = weight + stereo.confidence
    mean = (weight * aligned.depth + stereo.confidence * stereo.depth) / np.maximum(total, 1e-9)
    surer = np.where(weight > stereo.confidence, aligned.depth, stereo.depth)
    agree = np.abs(stereo.depth - aligned.depth) < _AGREEMENT * aligned.depth
    confidence = np.where(agree, total, np.abs(weight - stereo.confidence))
    return MeasuredDepth(np.where(agree, mean, surer), np.minimum(confidence, 1))


def alone(aligned: MeasuredDepth, error: float) -> MeasuredDepth:
    """Without stereo there is nothing to yield to, but a sensor's depth is still the surer."""
    return MeasuredDepth(aligned.depth, np.minimum(aligned.confidence * max(_worth(error), 1), 1))


def _worth(error: float) -> float:
    return float(np.exp(np.interp(error, _ERRORS, np.log(_WORTHS))))


def _unopposed(stereo: MeasuredDepth, aligned: MeasuredDepth) -> Float[np.ndarray, "height width"]:
    """Falls from 1 to 0 as more of the confident stereo around a pixel says otherwise."""
    evidence = stereo.confidence * (aligned.depth > 0)
    against = evidence * (np.abs(stereo.depth - aligned.depth) > _CONTRADICTION * stereo.depth)
    sigma = _REGION * evidence.shape[1]
    against, evidence = (cv2.GaussianBlur(image, (0, 0), sigma) for image in (against, evidence))
    return (1 - against / (evidence + _LEAST_EVIDENCE)) ** 2
