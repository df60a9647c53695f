"""Rays against a triangle mesh, through Open3D."""

from dataclasses import dataclass

import numpy as np
import open3d as o3d
from jaxtyping import Float, Int

from planargs.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class Hits:
    distance: Float[np.ndarray, "*ray"]
    """In lengths of the ray's direction, so depth for a camera's rays; 0 for a miss."""
    face: Int[np.ndarray, "*ray"]
    """-1 for a miss."""
    normal: Float[np.ndarray, "*ray 3"]
    """The face's own unit normal, in the world frame."""
    barycentric: Float[np.ndarray, "*ray 2"]
    """The weights of the face's second and third corners."""


class Raycaster:
    """Works in float32, so give it coordinates near the origin."""

    def __init__(self, vertices: Float[np.ndarray, "vertex 3"], faces: Int[np.ndarray, "face 3"]):
        self._scene = o3d.t.geometry.RaycastingScene()
        self._scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
        # The first cast builds the search tree, which threads must not race to do.
        self.cast(np.zeros(3), np.ones((1, 3)))

    def cast(self, origins: np.ndarray, directions: Float[np.ndarray, "*ray 3"]) -> Hits:
        rays = np.empty((*directions.shape[:-1], 6), np.float32)
        rays[..., :3], rays[..., 3:] = origins, directions
        result = self._scene.cast_rays(o3d.core.Tensor.from_numpy(rays))
        distance = result["t_hit"].numpy()
        return Hits(
            np.where(np.isfinite(distance), distance, 0),
            result["primitive_ids"].numpy().astype(np.int32),
            result["primitive_normals"].numpy(),
            result["primitive_uvs"].numpy(),
        )

    def view(self, camera: Camera) -> Hits:
        """What each pixel of `camera` sees."""
        return self.cast(camera.centre, camera.world_rays())
