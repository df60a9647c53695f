"""The mesh that users get. The prior's depth and the Gaussians' go through the same steps."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from planargs.core.errors import PlanargsError
from planargs.depth.images import shrink
from planargs.fusion.tsdf import DepthView, fuse
from planargs.geometry.camera import Camera
from planargs.mesh.clean import clean
from planargs.mesh.settings import MeshSettings
from planargs.scene.masks import mask_at
from planargs.scene.mesh import Mesh
from planargs.scene.prior import Prior
from planargs.scene.scene import Scene

_LEAST_WEIGHT = 0.02
_FARTHEST_PLAIN_DEPTH = 100.0


def fusion_cameras(scene: Scene, prior: Prior) -> list[Camera]:
    pairs = zip(scene.views, prior.views, strict=True)
    return [view.camera.sized_like(maps.depth) for view, maps in pairs]


def final_mesh(
    scene: Scene, prior: Prior, depths: Iterable[Float[np.ndarray, "_ _"]], settings: MeshSettings
) -> Mesh:
    """Fuse one depth map for each of `fusion_cameras`. The result is in the input's frame.

    Unless the fusion is plain, the prior's confidence weighs them, so Gaussians that only colour
    holds in place add nothing.
    """
    cameras, plain = fusion_cameras(scene, prior), settings.fusion == "plain"
    views = [
        DepthView(
            camera,
            depth * mask_at(view, camera),
            depth < _FARTHEST_PLAIN_DEPTH if plain else maps.confidence,
            shrink(view.image, camera),
        )
        for view, maps, camera, depth in zip(scene.views, prior.views, cameras, depths, strict=True)
    ]
    fused = fuse(views, settings.voxel, _LEAST_WEIGHT, "Fusing the mesh", plain=plain)
    mesh = clean(fused, settings.least_area)
    if len(mesh.faces) == 0:
        raise PlanargsError(
            "The mesh is empty: fusion left no piece of surface that is large enough. "
            "Lower --mesh.least-area or --mesh.voxel, or add photos."
        )
    precision = np.float32 if scene.frame.fits_float32 else np.float64
    return replace(mesh, vertices=scene.frame.to_input(mesh.vertices).astype(precision))
