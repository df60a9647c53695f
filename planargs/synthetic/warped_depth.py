"""True depth spoiled the way a network spoils it. For measurements and tests only."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int

from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster

_MOST_PLANES = 60
_SAMPLES = 20_000
_TRIALS = 50
_THICKNESS = 0.015
_LEAST_COSINE = 0.9


@dataclass(frozen=True)
class Distortion:
    """Standard deviations, drawn anew for each view. Lengths are shares of the depth."""

    warp: float = 0.038
    warp_cells: int = 4
    """The warp is a cubic spline through this many random values along each side."""
    plane_shift: float = 0.02
    plane_tilt: float = 0.04
    """In radians."""
    inverse: bool = False
    """Whether to give inverse depth."""


@dataclass(frozen=True, eq=False)
class TrueView:
    camera: Camera
    depth: Float[np.ndarray, "height width"]
    plane: Int[np.ndarray, "height width"]
    """0 off the scene's planes."""


def true_views(truth: Raycaster, cameras: Sequence[Camera]) -> list[TrueView]:
    """What the cameras see of a true mesh in the working frame, split into its planes."""
    planes = _largest_planes(truth, cameras)
    views = []
    for camera in cameras:
        depth, points, normals = _surface(truth, camera)
        label = np.zeros(depth.shape, int)
        for index, plane in reversed(list(enumerate(planes, start=1))):
            label[_on_plane(plane, points, normals) & (depth > 0)] = index
        views.append(TrueView(camera, depth, label))
    return views


def warped_depth(
    view: TrueView, distortion: Distortion, random: np.random.Generator
) -> Float[np.ndarray, "height width"]:
    """Positive values with a random scale and shift, and 0 where the view sees nothing."""
    known, rays = view.depth > 0, view.camera.rays()
    knots = random.normal(0, distortion.warp, (distortion.warp_cells,) * 2)
    error = cv2.resize(knots, known.shape[::-1], interpolation=cv2.INTER_CUBIC)
    for label in np.unique(view.plane[view.plane > 0]):
        own = view.plane == label
        points = rays[own] * view.depth[own, None]
        centre = points.mean(axis=0)
        lift = (points - centre) @ random.normal(0, distortion.plane_tilt, 3)
        error[own] += lift / centre[2] + random.normal(0, distortion.plane_shift)
    if not known.any():
        return np.zeros(known.shape, np.float32)
    values = (np.where(known, view.depth, 1) * np.exp(error)) ** (-1 if distortion.inverse else 1)
    shifted = values + random.uniform(-0.5, 1) * values[known].min()
    return (shifted * random.uniform(0.3, 3) * known).astype(np.float32)


def _surface(truth: Raycaster, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hits = truth.view(camera)
    return hits.distance, camera.unproject(hits.distance).astype(np.float32), hits.normal


def _largest_planes(truth: Raycaster, cameras: Sequence[Camera]) -> list[np.ndarray]:
    """Normal and offset of each, by RANSAC on what the cameras see."""
    random = np.random.default_rng(0)
    seen = [_surface(truth, camera.limited_to(_SAMPLES / len(cameras))) for camera in cameras]
    points, normals = (np.vstack([view[k][view[0] > 0] for view in seen]) for k in (1, 2))
    planes: list[np.ndarray] = []
    while len(planes) < _MOST_PLANES and len(points):
        picks = random.integers(len(points), size=_TRIALS)
        trials = [np.append(normals[i], normals[i] @ points[i]) for i in picks]
        planes.append(max(trials, key=lambda plane: _on_plane(plane, points, normals).sum()))
        rest = ~_on_plane(planes[-1], points, normals)
        points, normals = points[rest], normals[rest]
    return planes


def _on_plane(plane: np.ndarray, points: np.ndarray, normals: np.ndarray) -> Bool[np.ndarray, "*_"]:
    close = np.abs(points @ plane[:3] - plane[3]) < _THICKNESS
    return close & (np.abs(normals @ plane[:3]) > _LEAST_COSINE)
