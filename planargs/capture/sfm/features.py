"""SIFT features of one photo, tuned for rooms with little contrast."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from planargs.capture.data import Picture
from planargs.capture.pixels import read_pixels
from planargs.capture.sfm.cameras import DIAGONAL
from planargs.capture.sfm.cost import FEATURE_PIXELS
from planargs.capture.sfm.devices import Device, device_of

_COUNT = 2000
_CONTRAST = 0.006
_CLEAR_RESPONSE = 0.01
_CELLS = 8
"""Features are shared out over a grid with this many cells a side."""
_REACH = 3.0
"""How far from its centre a feature looks, in units of OpenCV's size."""


@dataclass(frozen=True, eq=False)
class Features:
    """Positions are in pixels of the shrunk photo. The bulky arrays stay on disk."""

    picture: Picture
    device: Device
    size: tuple[int, int]
    keypoints: Float[np.ndarray, "feature 4"]
    """x, y, size, and angle in radians."""
    detail: int
    """How many features stand clear of the noise."""
    stem: Path

    def descriptors(self) -> Float[np.ndarray, "feature 128"]:
        """RootSIFT, of unit length."""
        roots = self._read(".sift", 128).astype(np.float32)
        return roots / np.sqrt(np.einsum("ij,ij->i", roots, roots) + 1e-6)[:, None]

    def to_places(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - np.divide(self.size, 2)) * (DIAGONAL / np.hypot(*self.size))

    def to_pixels(self, places: np.ndarray) -> np.ndarray:
        return places * (np.hypot(*self.size) / DIAGONAL) + np.divide(self.size, 2)

    def grey(self) -> UInt8[np.ndarray, "height width"]:
        """Slightly blurred, and 0 only where it is masked."""
        return self._read(".grey", self.size[0])

    def _read(self, suffix: str, columns: int) -> np.ndarray:
        return np.fromfile(self.stem.with_suffix(suffix), np.uint8).reshape(-1, columns)


@dataclass(frozen=True, eq=False)
class Shot:
    picture: Picture
    device: Device
    grey: UInt8[np.ndarray, "height width"]
    valid: Bool[np.ndarray, "height width"] | None


def read_grey(picture: Picture, sensitive: bool) -> Shot:
    """May raise one of `UNREADABLE`."""
    device = device_of(picture)
    budget = FEATURE_PIXELS * (2 if sensitive else 1)
    scale = min(1.0, (budget / np.prod(device.size)) ** 0.5)
    width, height = (max(1, round(side * scale)) for side in device.size)
    pixels, valid = read_pixels(picture, (width, height))
    return Shot(picture, device, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), valid)


def find_features(shot: Shot, stem: Path, sensitive: bool) -> Features:
    """The bulky arrays go into files that begin with `stem`."""
    grey, valid, (height, width) = shot.grey, shot.valid, shot.grey.shape
    count = _COUNT * (2 if sensitive else 1)
    sift = cv2.SIFT_create(
        2 * count,
        contrastThreshold=_CONTRAST / (2 if sensitive else 1),
        edgeThreshold=30 if sensitive else 15,
        enable_precise_upscale=True,
    )
    found, descriptors = sift.detectAndCompute(grey, None)
    # OpenCV puts pixel centres on whole numbers.
    table = np.array(
        [(k.pt[0] + 0.5, k.pt[1] + 0.5, k.size, np.radians(k.angle), k.response) for k in found],
        np.float32,
    ).reshape(-1, 5)
    usable = np.arange(len(table))
    if valid is not None:
        clearance = cv2.distanceTransform(valid.astype(np.uint8), cv2.DIST_L2, 3)
        x, y = np.minimum(table[:, :2].astype(int), (width - 1, height - 1)).T
        usable = usable[clearance[y, x] > _REACH * table[:, 2]]
    chosen = usable[_spread(table[usable], (width, height))[:count]]
    histograms = descriptors[chosen] if found else np.empty((0, 128), np.float32)
    roots = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    # Not np.save, whose error on a full disk does not say so.
    packed = np.minimum(512 * roots + 0.5, 255).astype(np.uint8)
    stem.with_suffix(".sift").write_bytes(packed.tobytes())
    smooth = np.maximum(cv2.GaussianBlur(grey, (0, 0), 0.7), 1)
    stem.with_suffix(".grey").write_bytes((smooth if valid is None else smooth * valid).tobytes())
    detail = int((table[chosen, 4] > _CLEAR_RESPONSE).sum())
    return Features(shot.picture, shot.device, (width, height), table[chosen, :4], detail, stem)


def _spread(table: Float[np.ndarray, "feature 5"], size: tuple[int, int]) -> np.ndarray:
    """From best to worst, where a busy part of the photo cannot crowd out a plain one."""
    cell = (table[:, :2] * _CELLS // size).astype(int) @ (1, _CELLS + 1)
    strength = table[:, 4] * np.sqrt(table[:, 2])
    order = np.lexsort((-strength, cell))
    rank = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    return order[np.argsort((rank + 4) / np.sqrt(strength[order]), kind="stable")]
