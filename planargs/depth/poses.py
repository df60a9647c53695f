"""Mending poses that are too rough for stereo, as a tracking device's often are."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from planargs.core.parallel import parallel_map
from planargs.core.progress import note, track
from planargs.depth.bundle import SHIFT, SHUTTER, TURN, Bundle, shutter_axis
from planargs.depth.images import shrink, to_grey
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import stereo_depth
from planargs.depth.tracking import WINDOW, even_contrast, track_corners
from planargs.geometry.neighbours import Neighbours
from planargs.scene.masks import mask_at, warp_mask
from planargs.scene.scene import Scene, View

_ROUGH_STEREO = StereoSettings(focal_length=130, depths=64, sources=4)
_TRACKING_PIXELS = 200_000
_NEIGHBOURS = 12
_PROBED_VIEWS = 24
_LEAST_SIGHTINGS = 200
_TOLERABLE_ERROR = 8e-4
"""In radians: 0.4 pixels at a focal length of 500."""
_LEAST_GAIN = 0.2
"""A smaller fall in the error means that it was the tracker's noise, and not the poses'."""
_STEPS = 6


def refine_poses(scene: Scene) -> Scene:
    """The scene as it is if its photos fit their poses, or else with both corrected."""
    count = len(scene.views)
    measured = stereo_depth(scene, _ROUGH_STEREO, "Checking poses")
    cameras = [view.camera.limited_to(_TRACKING_PIXELS) for view in scene.views]
    images = parallel_map(
        lambda i: even_contrast(to_grey(shrink(scene.views[i].image, cameras[i]))), range(count)
    )
    masks = [mask_at(scene.views[i], cameras[i], WINDOW // 2) for i in range(count)]
    neighbours = Neighbours(cameras)

    def bundle_of(views: Iterable[int], task: str | None) -> Bundle:
        tracks = parallel_map(
            lambda i: track_corners(
                i, neighbours.choose(i, _NEIGHBOURS), cameras, images, masks, measured[i]
            ),
            views,
            task,
        )
        bundle = Bundle(cameras, tracks)
        for _ in range(4):
            bundle.step_depths()
        return bundle

    probe = bundle_of(range(0, count, max(1, count // _PROBED_VIEWS)), None)
    if len(probe) < _LEAST_SIGHTINGS or probe.median_error() < _TOLERABLE_ERROR:
        return scene
    bundle = bundle_of(range(count), "Tracking corners")
    before = bundle.median_error()
    for _ in track("Refining poses", range(_STEPS), _STEPS):
        bundle.step_all()
    after = bundle.median_error()
    if after > (1 - _LEAST_GAIN) * before:
        return scene
    note(
        f"The poses were rough, so they were refined: the median error fell from "
        f"{np.degrees(before):.3f}° to {np.degrees(after):.3f}°."
    )
    views = parallel_map(lambda i: _corrected(scene.views[i], bundle.corrections[i]), range(count))
    return replace(scene, views=views)


def _corrected(view: View, correction: np.ndarray) -> View:
    """The view at its refined pose, with the photo as a global shutter would have taken it."""
    camera = view.camera
    rays = camera.rays()
    raw, axis = rays, shutter_axis(camera)
    # A row's turn depends on the row that it was recorded in, which two rounds find.
    for _ in range(2):
        raw = rays - np.cross(correction[SHUTTER], rays) * raw[..., [axis]] / raw[..., 2:]
    pixels = (raw / raw[..., 2:]) @ camera.intrinsics[:2].T - 0.5
    image = cv2.remap(
        view.image,
        pixels.astype(np.float32),
        None,
        cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(-correction[TURN]).as_matrix() @ camera.rotation
    pose[:3, 3] = -pose[:3, :3] @ (camera.centre + correction[SHIFT])
    camera = replace(camera, camera_from_world=pose)
    return replace(view, camera=camera, image=image, mask=warp_mask(view.mask, pixels))
