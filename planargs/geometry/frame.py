"""The working frame: the input's axes, recentred and scaled to a standard room size.

All lengths between capture and export are in this frame. Its median depth is 2, which is about
what a room has in metres, so that a constant such as 0.02 reads as "about 2 cm".
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera

MEDIAN_DEPTH = 2.0


@dataclass(frozen=True, eq=False)
class Frame:
    """input = origin + unit × working."""

    origin: Float[np.ndarray, " 3"]
    unit: float

    def to_input(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point 3"]:
        return self.origin + self.unit * points.astype(np.float64)

    def to_working(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point 3"]:
        return (points.astype(np.float64) - self.origin) / self.unit

    def camera_to_input(self, camera: Camera) -> Camera:
        return _moved(camera, self.to_input(camera.centre))

    def camera_to_working(self, camera: Camera) -> Camera:
        return _moved(camera, self.to_working(camera.centre))

    @property
    def fits_float32(self) -> bool:
        """Whether float32 holds input coordinates to a ten-thousandth of a working unit."""
        return bool(np.abs(self.origin).max() * np.finfo(np.float32).eps < 1e-4 * self.unit)

    @property
    def float32_offset(self) -> Float[np.ndarray, " 3"]:
        """What must be taken from input coordinates before float32 can hold them."""
        return np.zeros(3) if self.fits_float32 else self.origin


def _moved(camera: Camera, centre: Float[np.ndarray, " 3"]) -> Camera:
    camera_from_world = camera.camera_from_world.copy()
    camera_from_world[:3, 3] = -camera.rotation @ centre
    return replace(camera, camera_from_world=camera_from_world)
