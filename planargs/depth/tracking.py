"""Corners followed into neighbouring views, to a fraction of a pixel.

A neighbour is first warped into the view by rough depth. That takes out perspective, and leaves
Lucas-Kanade only the small shift that the errors of pose and depth cause.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from planargs.geometry.camera import Camera
from planargs.scene.masks import Mask, mask_under
from planargs.scene.prior import MeasuredDepth

_CORNERS = 160
WINDOW = 15
_LEAST_CORRELATION = 0.8


@dataclass(frozen=True, eq=False)
class Tracks:
    """The corners of one view. Rays are in their own camera's frame, with z = 1."""

    view: int
    rays: Float[np.ndarray, "corner 3"]
    depths: Float[np.ndarray, " corner"]
    corner: Int[np.ndarray, " sighting"]
    other: Int[np.ndarray, " sighting"]
    other_rays: Float[np.ndarray, "sighting 3"]


def even_contrast(grey: Float[np.ndarray, "height width"]) -> UInt8[np.ndarray, "height width"]:
    """Without local brightness and contrast, which exposure changes between views."""
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 6)
    spread = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 6) + 25)
    return np.clip(128 + 48 * detail / spread, 0, 255).astype(np.uint8)


def track_corners(
    view: int,
    others: Sequence[int],
    cameras: Sequence[Camera],
    images: Sequence[np.ndarray],
    masks: Sequence[Mask],
    measured: MeasuredDepth,
) -> Tracks:
    """`masks` say where the middle of a window may lie."""
    camera, image = cameras[view], images[view]
    size = camera.width, camera.height
    depth = _smooth_depth(measured)
    coarse_points = camera.sized_like(depth).unproject(depth)
    usable = cv2.resize(
        (measured.depth > 0).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST
    )
    usable *= masks[view]
    found = cv2.goodFeaturesToTrack(image, _CORNERS, 0.02, max(size) / 40, mask=usable, blockSize=7)
    corners = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
    sightings = [np.zeros((0, 5))]
    for other in others if len(corners) else ():
        pixels, z = cameras[other].project(coarse_points)
        pixels = np.where(z[..., None] > 0, pixels.clip(-1e4, 1e4) - 0.5, -1e4)
        warp = cv2.resize(pixels.astype(np.float32), size)
        corner, places = _follow(image, images[other], warp, corners)
        counts = mask_under(masks[other], places + 0.5)
        corner, places = corner[counts], places[counts]
        sightings.append(
            np.column_stack([corner, np.full(len(corner), other), _rays(cameras[other], places)])
        )
    table = np.vstack(sightings)
    x, y = corners.astype(int).T
    return Tracks(
        view,
        _rays(camera, corners),
        cv2.resize(depth, size)[y, x],
        table[:, 0].astype(int),
        table[:, 1].astype(int),
        table[:, 2:],
    )


def _smooth_depth(measured: MeasuredDepth) -> np.ndarray:
    """Blurred in inverse depth, with holes filled from further and further away."""
    inverse = measured.confidence / np.maximum(measured.depth, 1e-6)
    near, far = (
        cv2.GaussianBlur(np.dstack([measured.confidence, inverse]), (0, 0), s) for s in (1.5, 6)
    )
    sums = near + 0.01 * far + np.array([2e-8, 1e-8])
    return (sums[..., 0] / sums[..., 1]).astype(np.float32)


def _follow(
    image: np.ndarray, other: np.ndarray, warp: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which corners are found in `other`, and where, in OpenCV's pixel convention."""
    inside = _sample(warp, corners)
    candidates = np.flatnonzero(
        ((inside > WINDOW) & (inside < np.subtract(other.shape[::-1], WINDOW))).all(axis=1)
    )
    if len(candidates) == 0:
        return candidates, corners[:0]
    warped = cv2.remap(other, warp, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    starts = corners[candidates]
    ends, converged, _ = cv2.calcOpticalFlowPyrLK(
        image, warped, starts, None, winSize=(WINDOW, WINDOW), maxLevel=1
    )
    window = np.indices((WINDOW, WINDOW), np.float32).reshape(2, -1).T - WINDOW // 2
    one, two = (
        _sample(picture, at[:, None] + window).astype(np.float32)
        for picture, at in ((image, starts), (warped, ends))
    )
    one, two = one - one.mean(axis=1, keepdims=True), two - two.mean(axis=1, keepdims=True)
    alike = (one * two).sum(axis=1) > _LEAST_CORRELATION * np.sqrt(
        (one**2).sum(axis=1) * (two**2).sum(axis=1)
    )
    good = alike & (converged.ravel() > 0)
    return candidates[good], _sample(warp, ends)[good]


def _sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    grid = places.reshape(len(places), -1, 2)
    values = cv2.remap(image, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(places.shape[:-1] + image.shape[2:])


def _rays(camera: Camera, places: np.ndarray) -> np.ndarray:
    return (
        np.column_stack([places + 0.5, np.ones(len(places))]) @ np.linalg.inv(camera.intrinsics).T
    )
