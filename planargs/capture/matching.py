"""Sparse features, and their matches between two posed views."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from planargs.scene.masks import mask_at
from planargs.scene.scene import View

_PIXELS = 80_000
_FEATURES = 700
# A quarter of OpenCV's default, since rooms have little contrast.
_CONTRAST = 0.01
_RATIO = 0.8
_TOLERANCE = 1.5
"""Pixels of the small image by which a match may miss; device poses need this much."""
_MIN_PARALLAX = np.radians(2)
_MIN_MATCHES = 6
_MASK_MARGIN = 3
"""Where an edge ends at a mask, it looks like a corner."""

Matches = Int[np.ndarray, "match 2"]


@dataclass(frozen=True, eq=False)
class Features:
    centre: Float[np.ndarray, " 3"]
    directions: Float[np.ndarray, "feature 3"]
    """Unit rays from `centre`, in the world frame."""
    descriptors: UInt8[np.ndarray, "feature 128"]
    tolerance: float
    """The angle by which a ray may miss its point."""


def detect(view: View) -> Features:
    camera = view.camera.limited_to(_PIXELS)
    grey = cv2.cvtColor(view.image, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    sift = cv2.SIFT_create(_FEATURES, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
    allowed = None if view.mask is None else mask_at(view, camera, _MASK_MARGIN).view(np.uint8)
    keypoints, descriptors = sift.detectAndCompute(grey, allowed)
    pixels = np.array([(*keypoint.pt, 1) for keypoint in keypoints]).reshape(-1, 3)
    # OpenCV puts pixel centres on whole numbers.
    pixels[:, :2] += 0.5
    rays = pixels @ np.linalg.inv(camera.intrinsics).T @ camera.rotation
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    descriptors = descriptors.astype(np.uint8) if keypoints else np.empty((0, 128), np.uint8)
    return Features(camera.centre, rays, descriptors, _TOLERANCE / camera.fx)


def alike(first: Features, second: Features) -> Matches:
    """Mutual nearest neighbours that pass Lowe's ratio test."""
    if min(len(first.descriptors), len(second.descriptors)) < _MIN_MATCHES:
        return np.empty((0, 2), int)
    # Whole numbers this small multiply exactly in float32, so every machine agrees.
    a, b = first.descriptors.astype(np.float32), second.descriptors.astype(np.float32)
    distance = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    rows, best = np.arange(len(a)), distance.argmin(axis=1)
    nearest = distance[rows, best]
    mutual = nearest == distance.min(axis=0)[best]
    distance[rows, best] = np.inf
    keep = mutual & (nearest < _RATIO**2 * distance.min(axis=1))
    return np.column_stack([rows[keep], best[keep]])


def meeting(first: Features, second: Features, pairs: Matches) -> Matches:
    """Those of the `pairs` whose rays meet, in front of both cameras and at a useful angle."""
    a, b = first.directions[pairs[:, 0]], second.directions[pairs[:, 1]]
    cosine = (a * b).sum(axis=1)
    wide = np.abs(cosine) < np.cos(_MIN_PARALLAX)
    pairs, a, b, cosine = pairs[wide], a[wide], b[wide], cosine[wide]

    baseline = second.centre - first.centre
    along_a = (a @ baseline - cosine * (b @ baseline)) / (1 - cosine**2)
    along_b = cosine * along_a - b @ baseline
    gap = np.linalg.norm(along_a[:, None] * a - along_b[:, None] * b - baseline, axis=1)
    meet = gap < np.minimum(along_a * first.tolerance, along_b * second.tolerance)
    # A few wrong matches meet by chance, so a pair in which most do not meet counts for nothing.
    return pairs[meet] if meet.sum() >= max(_MIN_MATCHES, len(pairs) / 4) else pairs[:0]
