"""Small patches of one photo, found again in another to a fraction of a pixel.

The search is inverse-compositional Lucas-Kanade with an affine warp, started from the poses.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from planargs.capture.sfm.cameras import Indices, Places, Vectors
from planargs.capture.sfm.model import TOLERANCE, Model

_RADIUS = 6
_STEPS = 6
_LEAST_CORRELATION = 0.85
_SHAPE_STIFFNESS = 10.0
"""Holds the warp's linear part where the patch says little about it."""
_NOISE_AREA = 6.0
"""How many pixels share one draw of the noise."""
_LEAST_NOISE = 0.1
"""In pixels. Even a perfect match is only as good as the patch is flat."""

Patches = UInt8[np.ndarray, "patch side side"]


def _grid(radius: int) -> Float[np.ndarray, "pixel 3"]:
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    return np.column_stack([x, y, np.ones_like(x)]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Found:
    places: Places
    sharpness: Float[np.ndarray, "patch 3"]
    alike: Bool[np.ndarray, " patch"]
    tested: Bool[np.ndarray, " patch"]
    """Whether the patch was clear of both photos' edges and masks."""


def cut_patches(model: Model, view: int, places: Places) -> Patches:
    photo, side = model.graph.photos[view], 2 * _RADIUS + 3
    warps = np.tile(np.eye(2, 3), (len(places), 1, 1))
    warps[..., 2] = photo.to_pixels(places)
    samples = _sample(_with_gaps(photo.grey()), warps, _grid(_RADIUS + 1))
    return np.rint(np.nan_to_num(samples)).astype(np.uint8).reshape(-1, side, side)


def find_patches(
    model: Model, view: int, patches: Patches, sources: Indices, positions: Vectors
) -> Found:
    """Look in `view` for the points at `positions`, whose patches were cut from `sources`."""
    photo, grid = model.graph.photos[view], _grid(_RADIUS)
    image, values = _with_gaps(photo.grey()), patches.astype(np.float32)
    template, spread = _standardised(values[:, 1:-1, 1:-1].reshape(len(values), len(grid)))
    across = values[:, 1:-1, 2:] - values[:, 1:-1, :-2], values[:, 2:, 1:-1] - values[:, :-2, 1:-1]
    gradient = np.stack(across, axis=1).reshape(len(values), 2, 1, len(grid))
    slopes = (gradient / (2 * spread[..., None, None]) * grid.T).reshape(len(values), 6, len(grid))
    # Brightness and contrast are free, so what they could explain says nothing of the warp.
    slopes -= slopes.mean(axis=2, keepdims=True)
    slopes -= (slopes @ template[..., None]) * template[:, None] / len(grid)
    stiffness = np.diag(np.tile([_SHAPE_STIFFNESS, _SHAPE_STIFFNESS, 0.05], 2))
    inverse = np.linalg.inv(slopes @ slopes.mT + stiffness)

    warps = first = _expected_warps(model, view, sources, positions)
    change = np.tile(np.eye(3), (len(values), 1, 1))
    for _ in range(_STEPS):
        seen, _ = _standardised(_sample(image, warps, grid))
        step = inverse @ (slopes @ np.nan_to_num(seen - template)[..., None])
        change[:, :2] = np.eye(2, 3) - step.reshape(-1, 2, 3)
        warps = warps @ change
    correlation = (_standardised(_sample(image, warps, grid))[0] * template).mean(axis=1)
    tested = np.isfinite(correlation) & patches.all(axis=(1, 2))

    per_pixel = model.graph.pixel_sizes[view]
    moved = np.linalg.norm(warps[..., 2] - first[..., 2], axis=1) * per_pixel
    alike = tested & (correlation > _LEAST_CORRELATION) & (moved < TOLERANCE)
    variance = _NOISE_AREA * 2 * (1 - np.where(alike, correlation, 0).clip(max=0.995))
    covariance = variance[:, None, None] * inverse[:, 2::3, 2::3] + _LEAST_NOISE**2 * np.eye(2)
    sizes, axes = np.linalg.eigh(covariance * per_pixel**2)
    sharpness = (axes / np.sqrt(sizes)[:, None] @ axes.mT).reshape(-1, 4)[:, [0, 1, 3]]
    return Found(photo.to_places(warps[..., 2]), sharpness, alike, tested)


def _expected_warps(
    model: Model, view: int, sources: Indices, positions: Vectors
) -> Float[np.ndarray, "patch 2 3"]:
    """From a patch's pixels to the view's, if the surface faced the source."""
    cameras, graph = model.cameras, model.graph
    outward = positions - cameras.centres[sources]
    distance = np.linalg.norm(outward, axis=1, keepdims=True)
    places, views = cameras.project(sources, positions), np.full(len(sources), view)
    corners = []
    for offset in ((1, 0), (0, 1), (0, 0)):
        rays = cameras.rays(sources, places + graph.pixel_sizes[sources, None] * offset)
        corners.append(cameras.project(views, cameras.centres[sources] + distance * rays))
    middle = graph.photos[view].to_pixels(cameras.project(views, positions))
    sides = [(corner - corners[2]) / graph.pixel_sizes[view] for corner in corners[:2]]
    return np.stack([*sides, middle], axis=2)


def _with_gaps(grey: np.ndarray) -> np.ndarray:
    return np.where(grey > 0, grey, np.float32("nan"))


def _sample(image: np.ndarray, warps: np.ndarray, grid: np.ndarray) -> np.ndarray:
    if not len(warps):
        return np.empty((0, len(grid)), np.float32)
    # OpenCV puts pixel centres on whole numbers.
    x, y = (warps[:, axis].astype(np.float32) @ grid.T - np.float32(0.5) for axis in range(2))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderValue=np.nan)


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = values - values.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1] + 1e-3)[:, None]
    return values / spread, spread
