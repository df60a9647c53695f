"""Whether a region is flat, and on which plane, by the measured points in and around it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int16

from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.planes.lp3.boxes import noun
from planargs.planes.lp3.masks import Mask, resampled
from planargs.planes.ransac import THICKNESS
from planargs.planes.rims import BEHIND, Rim, find_rims
from planargs.planes.support import SupportMaps, extrapolation
from planargs.scene.prior import MeasuredDepth
from planargs.scene.regions import Regions
from planargs.simd.compiler import kernel

_SAMPLES = 256
_MARGIN_SHARE_OF_VIEW = 0.015
_SAME_DEPTH = 0.02
_MOST_CONTRADICTED = 0.12
_MOST_CONTRADICTED_OF_MEASURED = 0.15
_MOST_FACING_AWAY = 0.05
# These are set back in a wall, so their frames say nothing of where it is.
_OPENINGS = ("window", "door")
_FRAME_MARGINS = 2
_EXTRAPOLATION = 1.0


class Samples(NamedTuple):
    """Equally many for each region, so that a kernel can try a plane on all regions at once."""

    eye: Float[np.ndarray, "*region 3"]
    rim: Float[np.ndarray, "*region sample 3"]
    """Confident points in and around the region."""
    rays: Float[np.ndarray, "*region sample 3"]
    """Those of pixels well inside it, whose measurements follow."""
    depth: Float[np.ndarray, "*region sample"]
    confidence: Float[np.ndarray, "*region sample"]


def sample_regions(
    regions: Regions, camera: Camera, measured: MeasuredDepth
) -> tuple[Int16[np.ndarray, "height width"], list[tuple[Rim, Samples]]]:
    """The connected regions that have measured points, and an image of 1 + their indices."""
    label, rays = resampled(regions.label, measured.depth.shape), camera.world_rays()
    # Stereo spreads an object's depth a little way over what is behind it.
    margin = np.ones((1 + 2 * round(_MARGIN_SHARE_OF_VIEW * label.size**0.5),) * 2, np.uint8)
    evenly = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    numbered, found = np.zeros(label.shape, np.int16), []
    is_opening = np.array([False, *(noun(name) in _OPENINGS for name in regions.names)])
    frames = cv2.dilate(is_opening[label].view(np.uint8), margin, iterations=_FRAME_MARGINS) > 0
    beside_openings = MeasuredDepth(measured.depth, measured.confidence * ~frames)
    pieces = ((n, p) for n in np.unique(label[label > 0]) for p in Mask("", label == n).pieces())
    for number, piece in pieces:
        own = measured if is_opening[number] else beside_openings
        for rim in find_rims(camera, own, piece.pixels)[:1]:
            core = cv2.erode(piece.pixels.view(np.uint8), margin)
            inside = np.argwhere(core if core.any() else piece.pixels)
            y, x = inside[(evenly * len(inside)).astype(int)].T
            below = rim.weights.cumsum()
            around = rim.points[np.searchsorted(below, evenly * below[-1])]
            within = (rays[y, x], measured.depth[y, x], measured.confidence[y, x])
            found.append((rim, Samples(camera.centre, around, *within)))
            numbered[piece.pixels] = len(found)
    return numbered, found


def stacked(samples: Sequence[Samples]) -> Samples:
    return Samples(*(np.array(column, np.float32) for column in zip(*samples, strict=True)))


def fits(samples: Samples, plane: Plane) -> Float[np.ndarray, " region"]:
    """Up to 1 where all of a region's points are on the plane; 0 where it cannot lie on it."""
    return _fits(samples, np.array([*plane.normal, plane.offset], np.float32))


def scores(
    samples: Samples, plane: Plane, maps: SupportMaps, index: int
) -> Float[np.ndarray, " region"]:
    """`fits`, less for a region that would lie far outside the support of plane `index`."""
    fit = fits(samples, plane)
    on = np.flatnonzero(fit)
    eyes, rays = samples.eye[on, None], samples.rays[on, ::4]
    depths = plane.height_of(eyes) / np.maximum(rays @ -plane.normal, 1e-3)
    fit[on] -= _EXTRAPOLATION * _mean_extrapolation(maps, index, eyes + depths[..., None] * rays)
    return np.maximum(fit, 0)


@kernel
def _fits(samples: Samples, plane: np.ndarray) -> np.ndarray:
    result = np.zeros(len(samples.eye))
    for region in range(len(result)):
        eye_height = _along(plane, samples.eye[region]) - plane[3]
        fit = 0.0
        for i in range(_SAMPLES if eye_height > 0 else 0):
            height = (_along(plane, samples.rim[region, i]) - plane[3]) / THICKNESS
            fit += max(1 - height * height / 2, 0) - BEHIND * (height < -1)
        if fit > 0 and _allows(samples, region, plane, eye_height):
            result[region] = fit / _SAMPLES
    return result


@kernel
def _allows(samples: Samples, region: int, plane: np.ndarray, eye_height: float) -> bool:
    """Whether the region's pixels face the plane, and what is measured there lies on it."""
    away = measured = contradicted = 0.0
    for i in range(_SAMPLES):
        descent, depth = -_along(plane, samples.rays[region, i]), samples.depth[region, i]
        # A grazing ray turns a small height into a large difference in depth.
        tolerance = max(_SAME_DEPTH * depth * max(descent, 0.2), THICKNESS)
        away += descent <= 0
        measured += samples.confidence[region, i]
        contradicted += samples.confidence[region, i] * (
            abs(eye_height - depth * descent) > tolerance
        )
    limit = _MOST_CONTRADICTED * _SAMPLES + _MOST_CONTRADICTED_OF_MEASURED * measured
    return away < _MOST_FACING_AWAY * _SAMPLES and contradicted < limit


@kernel
def _along(plane: np.ndarray, vector: np.ndarray) -> float:
    return plane[0] * vector[0] + plane[1] * vector[1] + plane[2] * vector[2]


@kernel
def _mean_extrapolation(maps: SupportMaps, plane: int, points: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(points))
    for region in range(len(points)):
        for point in points[region]:
            totals[region] += extrapolation(maps, plane, point[0], point[1], point[2])
    return totals / points.shape[1]
