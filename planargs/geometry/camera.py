"""The pinhole camera.

Camera axes are x right, y down, z forward. The centre of the top-left pixel is at (0.5, 0.5).
Depth is z in the camera frame, and 0 means unknown. Quaternions are wxyz.
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True, eq=False)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    camera_from_world: Float[np.ndarray, "4 4"]

    @property
    def rotation(self) -> Float[np.ndarray, "3 3"]:
        """Turns world directions into camera directions."""
        return self.camera_from_world[:3, :3]

    @property
    def translation(self) -> Float[np.ndarray, " 3"]:
        return self.camera_from_world[:3, 3]

    @property
    def centre(self) -> Float[np.ndarray, " 3"]:
        return -self.rotation.T @ self.translation

    @property
    def intrinsics(self) -> Float[np.ndarray, "3 3"]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def projection(self) -> Float[np.ndarray, "3 4"]:
        """Takes a homogeneous world point to (u z, v z, z)."""
        return self.intrinsics @ self.camera_from_world[:3]

    def resized(self, width: int, height: int) -> "Camera":
        """The same view with another number of pixels."""
        x, y = width / self.width, height / self.height
        fx, fy, cx, cy = self.fx * x, self.fy * y, self.cx * x, self.cy * y
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def scaled(self, factor: float) -> "Camera":
        return self.resized(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    def limited_to(self, pixels: float) -> "Camera":
        """The same view, shrunk if it has more than about this many pixels."""
        return self.scaled(min(1.0, (pixels / (self.width * self.height)) ** 0.5))

    def sized_like(self, image: np.ndarray) -> "Camera":
        return self.resized(image.shape[1], image.shape[0])

    def in_turned_world(self, turn: Float[np.ndarray, "3 3"]) -> "Camera":
        """The same view after every world point x has become turn @ x."""
        camera_from_world = self.camera_from_world.copy()
        camera_from_world[:3, :3] = self.rotation @ turn.T
        return replace(self, camera_from_world=camera_from_world)

    def turned(self, turns: int) -> "Camera":
        """The same view after its image has had this many quarter turns anticlockwise."""
        c = self
        for _ in range(turns % 4):
            pose = c.camera_from_world[[1, 0, 2, 3]] * np.array([[1], [-1], [1], [1]])
            c = Camera(c.height, c.width, c.fy, c.fx, c.cy, c.width - c.cx, pose)
        return c

    def rays(self) -> Float[np.ndarray, "height width 3"]:
        """The ray through each pixel's centre, in the camera frame, with z = 1."""
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) + 0.5 - self.cx) / self.fx
        rays[..., 1] = (np.arange(self.height)[:, None] + 0.5 - self.cy) / self.fy
        return rays

    def world_rays(self) -> Float[np.ndarray, "height width 3"]:
        """`rays` turned into the world frame: a point is centre + depth × ray."""
        return self.rays() @ self.rotation.astype(np.float32)

    def unproject(
        self, depth: Float[np.ndarray, "height width"]
    ) -> Float[np.ndarray, "height width 3"]:
        """The world point of each pixel (PlanarGS, eq. 1)."""
        return self.centre + depth[..., None] * self.world_rays()

    def project(
        self, points: Float[np.ndarray, "*point 3"]
    ) -> tuple[Float[np.ndarray, "*point 2"], Float[np.ndarray, "*point"]]:
        """Pixel positions and depths of world points. Positions behind the camera mean nothing."""
        projection = self.projection
        scaled = points @ projection[:, :3].T + projection[:, 3]
        depth = scaled[..., 2]
        return scaled[..., :2] / np.maximum(depth, 1e-9)[..., None], depth

    def sees(self, points: Float[np.ndarray, "*point 3"]) -> np.ndarray:
        """Which points lie in the field of view, hidden or not."""
        pixels, depth = self.project(points)
        return (depth > 0) & ((pixels >= 0) & (pixels < (self.width, self.height))).all(axis=-1)
