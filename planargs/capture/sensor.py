"""The depth that a sensor recorded with the photos, undistorted like them."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.capture.data import Capture, Photo
from planargs.capture.images import UNREADABLE
from planargs.capture.maps import undistorted
from planargs.capture.sensor_fit import LEAST_AGREEMENT, PosedDepth, agreement, points_of
from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.core.progress import note
from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH, Frame
from planargs.scene.estimate import Estimate, Estimates
from planargs.scene.scene import Scene, View

_DEPTH_PIXELS = 50_000
_PROBE_PIXELS = 12_000
_LEAST_SIDE = 8


def read_sensor_depth(capture: Capture, scene: Scene) -> Estimates:
    """In working units, if the poses are in metres. Views without a usable map are left out."""
    maps = _read_maps(capture, scene.views, _DEPTH_PIXELS)
    if lacking := [view.name for i, view in enumerate(scene.views) if i not in maps]:
        note(
            f"Sensor depth is missing, empty, turned or damaged for {len(lacking)} of "
            f"{len(scene.views)} photos, such as {lacking[0]}."
        )
    unit = np.float32(scene.frame.unit)
    return {i: Estimate(depth / unit, (depth > 0).astype(np.float32)) for i, depth in maps.items()}


def frame_from_sensor(
    capture: Capture, views: Sequence[View], origin: Float[np.ndarray, " 3"]
) -> tuple[Frame, Float[np.ndarray, "point 3"]] | None:
    """The working frame and points in it, if the `views`, in the input's frame, agree in depth."""
    if not (maps := _read_maps(capture, views, _PROBE_PIXELS)):
        return None
    median = np.median([np.median(depth[depth > 0]) for depth in maps.values()])
    frame = Frame(origin, float(median) / MEDIAN_DEPTH)
    posed = [
        PosedDepth(frame.camera_to_working(views[i].camera).sized_like(depth), depth / frame.unit)
        for i, depth in maps.items()
    ]
    if agreement(posed) < LEAST_AGREEMENT:
        return None
    return frame, np.concatenate([points_of(seen) for seen in posed])


def _read_maps(
    capture: Capture, views: Sequence[View], pixels: int
) -> dict[int, Float[np.ndarray, "_ _"]]:
    photos = {photo.name: photo for photo in capture.photos}
    maps = parallel_map(
        lambda view: _read_map(photos[view.name], view.camera.limited_to(pixels)),
        views,
        "Reading sensor depth" if any(photo.depth for photo in capture.photos) else None,
    )
    return {i: depth for i, depth in enumerate(maps) if depth is not None and depth.any()}


def _read_map(photo: Photo, camera: Camera) -> Float[np.ndarray, "height width"] | None:
    if photo.depth is None:
        return None
    try:
        values = photo.depth.read()
    except (*UNREADABLE, ValueError, EOFError, PlanargsError):
        return None
    if values.ndim != 2 or min(values.shape) < _LEAST_SIDE:
        return None
    lens = photo.depth.lens or photo.lens
    # A map may be stretched, as sensors have sizes of their own, but one on its side fits nothing.
    if (values.shape[1] - values.shape[0]) * (lens.width - lens.height) < 0:
        return None
    depth = undistorted(values, lens, camera, beyond=0)
    return np.where(np.isfinite(depth) & (depth > 0), depth, 0)
