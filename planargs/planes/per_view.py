"""The paper's prior: each view's own depth and regions, with nothing fused or shared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int16, UInt8

from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane, fit_plane
from planargs.scene.masked import cleared
from planargs.scene.prior import MeasuredDepth, Prior, ViewPrior
from planargs.scene.regions import Regions
from planargs.scene.scene import Scene

# The prior has the size of the photos, within these limits. A pixel takes 23 bytes.
_MOST_VIEW_PIXELS = 1_000_000
_MOST_SCENE_PIXELS = 100_000_000
_MOST_PLANES = np.iinfo(np.int16).max
_FIT_PIXELS = 5000
_JUMP = 0.03
"""Interpolation that changes a depth by more than this share has crossed an outline."""
_GRAZING = 0.1


def per_view_prior(
    scene: Scene,
    measured: Sequence[MeasuredDepth],
    regions: Sequence[Regions],
    normals: Mapping[int, np.ndarray],
) -> Prior:
    """Every region gets a plane of its own. `regions` is empty, or has an entry for each view.

    `normals` are in the camera frame, at the size of the depth. Other views get their depth's.
    """
    pixels = min(_MOST_VIEW_PIXELS, _MOST_SCENE_PIXELS / len(scene.views))

    def of_view(i: int) -> tuple[ViewPrior, list[Plane]]:
        view = scene.views[i]
        depth = cleared(view, measured[i]).depth.astype(np.float32)
        camera = view.camera.limited_to(pixels)
        normal = normals[i] if i in normals else _normals_of(depth, camera.sized_like(depth))
        depth = _resized_depth(depth, camera)
        prior = ViewPrior(
            depth,
            _facing(_nearest(normal.astype(np.float32), camera), camera) * (depth > 0)[..., None],
            _nearest(measured[i].confidence.astype(np.float32), camera) * (depth > 0),
            np.zeros(depth.shape, np.int16),
            _low_texture(view.image, camera),
        )
        prior = cleared(view, prior)
        if not regions:
            return prior, []
        label, planes = _fit_regions(regions[i], prior, camera, _MOST_PLANES // len(scene.views))
        return cleared(view, replace(prior, label=label)), planes

    result = Prior([], [])
    for prior, planes in parallel_map(of_view, range(len(scene.views)), "Preparing the prior"):
        prior.label[prior.label > 0] += len(result.planes)
        result.views.append(prior)
        result.planes.extend(planes)
    return result


def _nearest(image: np.ndarray, camera: Camera) -> np.ndarray:
    return cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)


def _resized_depth(
    depth: Float[np.ndarray, "_ _"], camera: Camera
) -> Float[np.ndarray, "height width"]:
    """Follows slopes, but bridges no outline or hole."""
    nearest = _nearest(depth, camera)
    smooth = cv2.resize(depth, (camera.width, camera.height), interpolation=cv2.INTER_LINEAR)
    return np.where(np.abs(smooth - nearest) < _JUMP * nearest, smooth, nearest).clip(0)


def _normals_of(
    depth: Float[np.ndarray, "height width"], camera: Camera
) -> Float[np.ndarray, "height width 3"]:
    """From each pixel's four neighbours, at any length. Next to a hole it is not a number."""
    points = np.where(depth > 0, depth, np.nan)[..., None] * camera.rays()
    points = np.pad(points, ((1, 1), (1, 1), (0, 0)), mode="edge")
    across, up = points[1:-1, 2:] - points[1:-1, :-2], points[:-2, 1:-1] - points[2:, 1:-1]
    return np.cross(across, up)


def _facing(
    normal: Float[np.ndarray, "height width 3"], camera: Camera
) -> Float[np.ndarray, "height width 3"]:
    """Unit normals that face the camera. One that has no direction points straight at it."""
    rays = camera.rays()
    side = np.sign(np.einsum("hwk,hwk->hw", normal, rays))[..., None]
    normal = np.where(np.abs(side) == 1, -side * normal, -rays)
    return normal / np.linalg.norm(normal, axis=2, keepdims=True)


def _low_texture(
    image: UInt8[np.ndarray, "_ _ 3"], camera: Camera
) -> Bool[np.ndarray, "height width"]:
    edges = cv2.dilate(cv2.Canny(image, 50, 150), np.ones((5, 5), np.uint8))
    return _nearest(edges, camera) == 0


def _fit_regions(
    regions: Regions, prior: ViewPrior, camera: Camera, most: int
) -> tuple[Int16[np.ndarray, "height width"], list[Plane]]:
    """The planes of the `most` largest regions that have depth, and labels that count from them."""
    label = _nearest(regions.label.astype(np.int16), camera)
    known = (label > 0) & (prior.depth > 0)
    owners, trust = label[known], prior.confidence[known]
    points, depth = camera.unproject(prior.depth)[known], prior.depth[known]
    sizes = np.bincount(owners, minlength=len(regions.names) + 1)
    renumbered, planes = np.zeros(len(sizes), np.int16), list[Plane]()
    for region in np.argsort(-sizes, kind="stable")[: min(most, (sizes >= 3).sum())]:
        own = np.flatnonzero(owners == region)[:: 1 + sizes[region] // _FIT_PIXELS]
        # A region is planar even where its depth is not trusted.
        plane = fit_plane(points[own], trust[own] + 1e-3, camera.centre - points[own].mean(axis=0))
        slant = np.maximum(plane.height_of(camera.centre) / depth[own], _GRAZING)
        area = sizes[region] * np.mean(depth[own] ** 2 / slant) / (camera.fx * camera.fy)
        planes.append(replace(plane, area=float(area), label=regions.names[region - 1] or "other"))
        renumbered[region] = len(planes)
    return renumbered[label], planes
