"""Which other views see what a view sees, from far enough aside to measure depth."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH

_TRIAL_DEPTHS = MEDIAN_DEPTH * np.array([0.6, 1.1, 2.0])
_LEAST_GAIN = 1e-3
_GOOD_ANGLE = np.radians(4)
_FADING_ANGLE = np.radians(25)


class Neighbours:
    def __init__(self, cameras: Sequence[Camera]):
        self._cameras = cameras
        self._projections = np.array([camera.projection for camera in cameras])
        self._centres = np.array([camera.centre for camera in cameras])
        self._sizes = np.array([(camera.width, camera.height) for camera in cameras])

    def choose(self, view: int, count: int) -> list[int]:
        """Up to `count` views, each the one that adds most where the others cover least."""
        grid = self._cameras[view].resized(8, 6)
        points = (grid.centre + _TRIAL_DEPTHS[:, None, None, None] * grid.world_rays()).reshape(
            -1, 3
        )
        scores = self._scores(view, points)
        covered = np.zeros(len(points))
        chosen: list[int] = []
        while len(chosen) < count:
            gains = scores @ (1 / (1 + covered) ** 2)
            best = int(gains.argmax())
            if gains[best] < _LEAST_GAIN:
                break
            chosen.append(best)
            covered += scores[best] / 2
            scores[best] = 0
        return chosen

    def _scores(
        self, view: int, points: Float[np.ndarray, "point 3"]
    ) -> Float[np.ndarray, "view point"]:
        scaled = points @ self._projections[:, :, :3].mT + self._projections[:, None, :, 3]
        pixels, depth = scaled[..., :2], scaled[..., 2:]
        seen = ((pixels > 0) & (pixels < self._sizes[:, None] * depth)).all(axis=-1)
        rays = points - self._centres[:, None]
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        angle = np.arccos(np.clip((rays * rays[view]).sum(axis=-1), -1, 1))
        fading = np.exp(-((np.maximum(angle - _GOOD_ANGLE, 0) / _FADING_ANGLE) ** 2))
        scores = seen * np.minimum(angle / _GOOD_ANGLE, 1) ** 1.5 * fading
        scores[view] = 0
        return scores


def pixel_transfer(camera: Camera, other: Camera) -> Float[np.ndarray, "3 4"]:
    """Takes (u z, v z, z, 1) in `camera` to (u z, v z, z) in `other`."""
    lift = np.eye(4)
    lift[:3, :3] = np.linalg.inv(camera.intrinsics)
    return (other.projection @ np.linalg.inv(camera.camera_from_world) @ lift).astype(np.float32)
