"""Straight edges in the photos, and the room's axes as their directions show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from planargs.depth.images import shrink, to_grey
from planargs.scene.masks import mask_at, mask_under
from planargs.scene.scene import View

FOCAL_LENGTH = 400.0
"""Larger photos are shrunk to this, in pixels."""
_BLUR = 0.7
# The detector's allowance for noise, in grey levels. Its default misses a ceiling's faint edges.
_NOISE = 0.6
_LEAST_RADIANS = 0.035
# The step over six pixels against that over two: 1 for a sharp edge, 3 for a ramp.
_SOFTEST = 1.7
_TOLERANCES = np.radians([1.5, 1.0, 0.7, 0.5, 0.3, 0.3, 0.3])
# Holds the axes where a few short edges would turn them.
_DAMPING = 0.1
_SPOTS = np.linspace(0.1, 0.9, 9)[:, None, None]
# An edge may end at a mask, but not run along its rim.
_MASK_MARGIN, _LEAST_UNMASKED = 3, 0.75


@dataclass(frozen=True, eq=False)
class Segments:
    """The straight edges of one photo. Each runs with its brighter side on the same hand."""

    eye: Float[np.ndarray, " 3"]
    ends: Float[np.ndarray, "segment 2 3"]
    """Unit rays, in the world frame."""
    sharp: Bool[np.ndarray, " segment"]
    """The middle of a soft shadow is no fixed place: it shifts from view to view."""


def find_segments(view: View) -> Segments:
    camera = view.camera.scaled(min(1.0, FOCAL_LENGTH / view.camera.fx))
    grey = cv2.GaussianBlur(to_grey(shrink(view.image, camera)), (0, 0), _BLUR)
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, scale=1, quant=_NOISE)
    found = detector.detect(grey.round().astype(np.uint8))[0]
    pixels = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2) + 0.5
    pixels = pixels[
        np.linalg.norm(pixels[:, 1] - pixels[:, 0], axis=1) > _LEAST_RADIANS * camera.fx
    ]
    if view.mask is not None:
        spots = pixels[:, 0] + _SPOTS * (pixels[:, 1] - pixels[:, 0])
        clear = mask_under(mask_at(view, camera, _MASK_MARGIN), spots)
        pixels = pixels[clear.mean(axis=0) > _LEAST_UNMASKED]
    rays = np.dstack([pixels, np.ones((len(pixels), 2))]) @ np.linalg.inv(camera.intrinsics).T
    rays = rays @ camera.rotation / np.linalg.norm(rays, axis=2, keepdims=True)
    return Segments(camera.centre, rays, _is_sharp(grey, pixels))


def _is_sharp(
    grey: Float[np.ndarray, "height width"], ends: Float[np.ndarray, "segment 2 2"]
) -> Bool[np.ndarray, " segment"]:
    along = ends[:, 1] - ends[:, 0]
    across = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
    spots = ends[:, 0] + _SPOTS * along
    x, y = np.moveaxis(spots + np.multiply.outer((-3, -1, 1, 3), across)[:, None] - 0.5, -1, 0)
    profile = map_coordinates(grey, (y, x), order=1, mode="nearest").mean(axis=1)
    return (profile[3] - profile[0]) / (profile[2] - profile[1] + 1e-6) < _SOFTEST


def sharpen_axes(
    axes: Float[np.ndarray, "axis 3"], segments: Sequence[Segments]
) -> Float[np.ndarray, "axis 3"]:
    """Turn the axes a little, until the edges that run along them do so exactly."""
    # An edge along an axis spans, with the eye, a plane that holds that axis.
    normals = np.vstack([np.cross(view.ends[:, 0], view.ends[:, 1]) for view in segments])
    lengths = np.linalg.norm(normals, axis=1)
    normals = normals / lengths[:, None]
    for tolerance in _TOLERANCES:
        sines = normals @ axes.T
        nearest = np.abs(sines).argmin(axis=1)
        errors = sines[np.arange(len(sines)), nearest]
        weights = lengths**2 / (1 + (errors / tolerance) ** 2) ** 2
        slopes = np.cross(axes[nearest], normals)
        stiffness = (slopes.T * weights) @ slopes + _DAMPING * np.eye(3)
        turn = np.linalg.solve(stiffness, -(weights * errors) @ slopes)
        axes = Rotation.from_rotvec(turn).apply(axes)
    return axes
