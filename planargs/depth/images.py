"""Photos prepared for matching, and how much texture they have."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera
from planargs.scene.masks import Mask


def shrink(image: np.ndarray, camera: Camera) -> np.ndarray:
    """A float32 copy of `image`, area-averaged to the camera's size."""
    size = (camera.width, camera.height)
    return cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def to_grey(image: Float[np.ndarray, "height width 3"]) -> Float[np.ndarray, "height width"]:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def texture(grey: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "height width"]:
    """Local strength of fine detail, in grey levels. Soft shading counts for nothing."""
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 1)
    return np.sqrt(np.maximum(cv2.blur(detail**2, (3, 3)), 0))


def noise_level(textures: Sequence[np.ndarray], masks: Sequence[Mask]) -> float:
    """The texture that a scene's plainest surfaces show, which is the sensor's noise."""
    some = np.concatenate([t[::3, ::3][m[::3, ::3]] for t, m in zip(textures, masks, strict=True)])
    return float(np.percentile(some, 10)) if len(some) else 0.0
