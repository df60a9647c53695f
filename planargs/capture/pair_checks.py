"""What the matches between a few photos say of their parallax, and of their poses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np
from jaxtyping import Float

from planargs.capture.matching import alike, detect
from planargs.core.parallel import parallel_map
from planargs.scene.scene import View

Pose = Float[np.ndarray, "4 4"]

_LEAST_MATCHES = 25
_FLAT_TOLERANCE = 0.6
"""Of the tolerance of a match."""
_FLAT_SHARE = 0.9
_POSE_TOLERANCE = np.radians(1)
_FLIP = np.diag([1.0, -1, -1, 1])
MISTAKES: dict[str, Callable[[Pose], Pose]] = {
    "their y and z axes are flipped, as between OpenGL and OpenCV": lambda pose: _FLIP @ pose,
    "they are inverted, as between camera-to-world and world-to-camera": np.linalg.inv,
    "they are inverted": lambda pose: _FLIP @ np.linalg.inv(_FLIP @ pose),
    "they are inverted, and their y and z axes flipped": lambda pose: np.linalg.inv(_FLIP @ pose),
    "their y and z axes are flipped, and they are inverted": (
        lambda pose: _FLIP @ np.linalg.inv(pose)
    ),
}
"""What each mistake in a pose is called, and how to undo it."""


@dataclass(frozen=True, eq=False)
class Pair:
    views: tuple[int, int]
    rays: Float[np.ndarray, "2 match 3"]
    """Of unit length, each in its own camera's frame."""
    is_flat: bool
    """Whether one homography explains the matches: the camera only turned, or saw one plane."""


def matched_pairs(views: Sequence[View]) -> list[Pair]:
    """Every pair of the `views` that overlaps. Their poses are not used."""
    features = parallel_map(
        lambda v: detect(replace(v, camera=replace(v.camera, camera_from_world=np.eye(4)))), views
    )

    def verified(ends: tuple[int, int]) -> Pair | None:
        first, second = (features[end] for end in ends)
        if len(matches := alike(first, second)) < _LEAST_MATCHES:
            return None
        rays = np.stack([first.directions[matches[:, 0]], second.directions[matches[:, 1]]])
        points, slack = rays[..., :2] / rays[..., 2:], first.tolerance
        _, fits = cv2.findFundamentalMat(*points, cv2.FM_RANSAC, slack * _FLAT_TOLERANCE, 0.99, 300)
        if fits is None or fits.sum() < _LEAST_MATCHES:
            return None
        kept = fits.ravel() > 0
        _, flat = cv2.findHomography(*points[:, kept], cv2.RANSAC, slack, maxIters=100)
        return Pair(ends, rays[:, kept], flat is not None and flat.mean() > _FLAT_SHARE)

    return list(filter(None, parallel_map(verified, combinations(range(len(views)), 2))))


def share_explained(pairs: Sequence[Pair], poses: Sequence[Pose]) -> float:
    """The share of the matches in pairs whose rays mostly meet, in front of both cameras."""
    explained = [_is_explained(pair, *(poses[i] for i in pair.views)) for pair in pairs]
    return float(np.average(explained, weights=[pair.rays.shape[1] for pair in pairs]))


def _is_explained(pair: Pair, first: Pose, second: Pose) -> bool:
    second_from_first = second @ np.linalg.inv(first)
    turned, seen = pair.rays[0] @ second_from_first[:3, :3].T, pair.rays[1]
    shift = second_from_first[:3, 3]
    # As its point comes nearer, the second ray moves from the turned first one towards the shift.
    towards = shift - (turned @ shift)[:, None] * turned
    towards /= np.maximum(np.linalg.norm(towards, axis=1, keepdims=True), 1e-300)
    moved = seen - (seen * turned).sum(axis=1, keepdims=True) * turned
    ahead = np.maximum((moved * towards).sum(axis=1, keepdims=True), 0)
    return bool(np.median(np.linalg.norm(moved - ahead * towards, axis=1)) < _POSE_TOLERANCE)
