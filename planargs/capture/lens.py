"""Real lenses, in COLMAP's models, and the pinhole cameras that stand in for them."""

import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
import pycolmap
from jaxtyping import Float, UInt8

from planargs.geometry.camera import Camera
from planargs.scene.masks import Mask, warp_mask

# Importing pycolmap makes a plain `kill` print a C++ stack trace. Only the main thread can undo it.
with suppress(ValueError):
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)

# A pinhole stretches its rim without bound, so a fisheye is cut at 60° from its axis.
_MAX_SLOPE = np.tan(np.radians(60))
_MODELS = {int(model): name for name, model in pycolmap.CameraModelId.__members__.items()}
del _MODELS[int(pycolmap.CameraModelId.INVALID)]


@dataclass(frozen=True)
class Lens:
    """Raises ValueError, with the cause in words, unless it can be undistorted."""

    model: str
    width: int
    height: int
    params: tuple[float, ...]

    def __post_init__(self) -> None:
        require_supported(self.model)
        if len(self.params) != (count := parameter_count(self.model)):
            raise ValueError(f"{self.model} takes {count} parameters, not {len(self.params)}")
        if not (0 < self.width < 2**20 and 0 < self.height < 2**20):
            raise ValueError(f"the image size {self.width}×{self.height} is impossible")
        camera = self.ideal()
        if not np.isfinite(self.params).all() or min(camera.fx, camera.fy) <= 0:
            raise ValueError(f"the lens parameters {list(self.params)} are impossible")

    def to_colmap(self) -> pycolmap.Camera:
        return pycolmap.Camera(
            model=self.model, width=self.width, height=self.height, params=self.params
        )

    def ideal(self) -> Camera:
        """The camera at the origin that this would be without distortion."""
        (fx, _, cx), (_, fy, cy), _ = self.to_colmap().calibration_matrix().tolist()
        return Camera(self.width, self.height, fx, fy, cx, cy, np.eye(4))

    @property
    def is_distorted(self) -> bool:
        lens = self.to_colmap()
        return "FISHEYE" in self.model or any(lens.params[lens.extra_params_idxs()])

    def resized(self, width: int, height: int) -> "Lens":
        lens = self.to_colmap()
        lens.rescale(width, height)
        return Lens(self.model, width, height, tuple(lens.params.tolist()))


def require_supported(model: str) -> None:
    if model == "EQUIRECTANGULAR":
        raise ValueError("the photos are 360° panoramas, and only perspective photos are supported")
    if model not in _MODELS.values():
        raise ValueError(f"the camera model {model} is unknown")


def model_name(colmap_id: int) -> str:
    return _MODELS.get(colmap_id, f"number {colmap_id}")


def parameter_count(model: str) -> int:
    require_supported(model)
    return len(pycolmap.Camera.create_from_model_name(0, model, 1.0, 1, 1).params)


@dataclass(frozen=True, eq=False)
class Undistortion:
    """Turns the photos of one lens, decoded at `source_size`, into those of `camera`."""

    camera: Camera
    source_size: tuple[int, int]
    source_pixels: Float[np.ndarray, "height width 2"] | None
    """Where each pixel lies in the source, for `cv2.remap`; None without distortion."""

    def apply(self, image: UInt8[np.ndarray, "_ _ 3"]) -> UInt8[np.ndarray, "height width 3"]:
        if self.source_pixels is None:
            return image
        return cv2.remap(
            image, self.source_pixels, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )

    def apply_to_mask(self, mask: Mask | None) -> Mask | None:
        if self.source_pixels is None:
            return mask
        return warp_mask(mask, self.source_pixels)


@lru_cache(maxsize=8)
def plan_undistortion(lens: Lens, max_pixels: int) -> Undistortion:
    """The widest pinhole with no blank border, at the lens's sharpness or about `max_pixels`."""
    ideal = lens.ideal()
    if not lens.is_distorted:
        camera = ideal.limited_to(max_pixels)
        return Undistortion(camera, (camera.width, camera.height), None)

    low, high = _widest_window(lens)
    width, height = np.round((high - low) * (ideal.fx, ideal.fy)).astype(int).tolist()
    if 16 * width * height < lens.width * lens.height:
        raise ValueError(f"the {lens.model} lens {list(lens.params)} cannot be undistorted")
    focal = np.divide((width, height), high - low)
    (fx, fy), (cx, cy) = focal.tolist(), (-low * focal).tolist()
    camera = replace(ideal, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)
    camera = camera.limited_to(max_pixels)
    # Shrinking the source to the same sharpness first keeps the resampling from aliasing.
    source = ideal.scaled(min(1.0, camera.fx / ideal.fx))
    pixels = lens.to_colmap().img_from_cam(camera.rays().reshape(-1, 3).astype(np.float64))
    pixels = pixels * (source.width / lens.width, source.height / lens.height) - 0.5
    pixels = pixels.reshape(camera.height, camera.width, 2).astype(np.float32)
    return Undistortion(camera, (source.width, source.height), pixels)


def _widest_window(lens: Lens) -> Float[np.ndarray, "2 2"]:
    """The low and high corner of a largest rectangle on the plane z = 1 that the photo fills."""
    model, ideal = lens.to_colmap(), lens.ideal()
    size = np.array([lens.width, lens.height])
    # Measured from the axis, so that the middle of each side, which bulges most, is always tried.
    rim = np.array([p for t in np.linspace(-1, 1, 33) for p in ((t, -1), (t, 1), (-1, t), (1, t))])

    def is_filled(window: np.ndarray) -> bool:
        slopes = np.abs(rim) * np.where(rim < 0, *window)
        pixels = model.img_from_cam(np.column_stack([slopes, np.ones(len(slopes))]))
        inside = ((pixels >= 0) & (pixels <= size)).all()
        # Beyond the calibrated field a polynomial folds back into the photo.
        return bool(inside and np.allclose(model.cam_from_img(pixels), slopes, atol=1e-4))

    # Keep the photo's shape first, then push out each side that still has room.
    nominal = (np.array([(0, 0), size]) - (ideal.cx, ideal.cy)) / (ideal.fx, ideal.fy)
    limit = np.array([[-_MAX_SLOPE] * 2, [_MAX_SLOPE] * 2])
    window = _furthest(np.zeros((2, 2)), nominal * _MAX_SLOPE / np.abs(nominal).max(), is_filled)
    for side in np.eye(4, dtype=bool).reshape(4, 2, 2):
        window = _furthest(window, np.where(side, limit, window), is_filled)
    return window


def _furthest(
    good: np.ndarray, bad: np.ndarray, is_good: Callable[[np.ndarray], bool]
) -> np.ndarray:
    """The last good value on the way from `good` to `bad`, by bisection."""
    for _ in range(16):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if is_good(middle) else (good, middle)
    return good
