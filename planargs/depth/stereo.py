"""Multi-view stereo at known poses: the depth source that needs no weights."""

import numpy as np
from jaxtyping import Float

from planargs.core.parallel import parallel_map
from planargs.depth.agreement import cross_check
from planargs.depth.images import noise_level, shrink, texture, to_grey
from planargs.depth.semiglobal import best_levels
from planargs.depth.settings import StereoSettings
from planargs.depth.sweep import pack_source, sweep_costs
from planargs.geometry.camera import Camera
from planargs.geometry.neighbours import Neighbours, pixel_transfer
from planargs.scene.masks import mask_at
from planargs.scene.prior import MeasuredDepth
from planargs.scene.scene import Scene

_WITNESSES = 16
_FULL_SUPPORT = 4.0
_BLANK_CONFIDENCE = 0.03


def stereo_depth(
    scene: Scene, settings: StereoSettings, task: str = "Matching views"
) -> list[MeasuredDepth]:
    """Depth and confidence for each view, at half the width at which it is matched."""
    views = range(len(scene.views))
    cameras = [depth_camera(view.camera, settings.focal_length) for view in scene.views]
    matching = [camera.scaled(2) for camera in cameras]
    greys = parallel_map(lambda i: to_grey(shrink(scene.views[i].image, matching[i])), views)
    small_greys = [shrink(grey, camera) for grey, camera in zip(greys, cameras, strict=True)]
    packed = [pack_source(greys[i], mask_at(scene.views[i], matching[i])) for i in views]
    masks = [mask_at(scene.views[i], cameras[i]) for i in views]
    neighbours = Neighbours(cameras)
    chosen = [neighbours.choose(i, max(_WITNESSES, settings.sources)) for i in views]
    depths = _trial_depths(scene, settings.depths)

    def sweep(i: int) -> np.ndarray:
        sources = chosen[i][: settings.sources]
        transfers = [pixel_transfer(matching[i], matching[j]) for j in sources]
        costs = sweep_costs(greys[i], [packed[j] for j in sources], transfers, depths)
        costs[~masks[i]] = 0
        levels = np.where(masks[i], best_levels(costs, small_greys[i]), np.nan)
        return np.nan_to_num(np.interp(levels, np.arange(len(depths)), depths)).astype(np.float32)

    swept = parallel_map(sweep, views, task)
    textures = [texture(grey) for grey in small_greys]
    enough_texture = max(0.8, 3.5 * noise_level(textures, masks))

    def confirm(i: int) -> MeasuredDepth:
        depth, support = cross_check(
            cameras[i], swept[i], [(cameras[j], swept[j]) for j in chosen[i]]
        )
        # Views agree on sheen and soft shading too, at the wrong depth: only detail is trusted.
        detail = textures[i] ** 4 / (textures[i] ** 4 + enough_texture**4)
        confidence = np.minimum(support / _FULL_SUPPORT, 1) ** 1.5
        confidence *= _BLANK_CONFIDENCE + (1 - _BLANK_CONFIDENCE) * detail
        return MeasuredDepth(depth * (support >= 1), confidence * (support >= 1))

    return parallel_map(confirm, views)


def depth_camera(camera: Camera, focal_length: float) -> Camera:
    """A wide lens needs more pixels for the same precision; a long one keeps a usable image."""
    pixels = camera.width * camera.height * focal_length**2 / (camera.fx * camera.fy)
    return camera.limited_to(np.clip(pixels, 1.1 * focal_length**2, 4 * focal_length**2)).scaled(
        0.5
    )


def _trial_depths(scene: Scene, count: int) -> Float[np.ndarray, " depth"]:
    """Evenly spaced in 1/√z: between equal steps in the image and equal steps in the room."""
    points = scene.points[:: max(1, len(scene.points) // 2000)]
    seen = np.concatenate(
        [view.camera.project(points)[1][view.camera.sees(points)] for view in scene.views]
    )
    nearest, farthest = np.percentile(seen, [1, 99])
    # Plain surfaces have no points, so the range always reaches well past them.
    near, far = np.clip(0.5 * nearest, 0.15, 0.5), np.clip(1.5 * farthest, 8, 40)
    return np.linspace(near**-0.5, far**-0.5, count) ** -2
