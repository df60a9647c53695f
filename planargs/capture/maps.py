"""The user's per-view maps, undistorted like their photos."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from jaxtyping import Float

from planargs.capture.data import Capture
from planargs.capture.depth_files import stored_values, without_saturated
from planargs.capture.images import UNREADABLE
from planargs.capture.lens import Lens
from planargs.capture.map_files import match_maps
from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.scene.estimate import Estimate, Estimates
from planargs.scene.scene import Scene

T = TypeVar("T")

_DEPTH_PIXELS = 100_000
_MOST_VALUES = 150_000_000
_LEAST_SIDE = 8
_NO_HIT = 10
_ASPECT_SLACK = 0.02
"""Networks round their sizes to whole patches."""


def read_depth_folder(folder: Path, capture: Capture, scene: Scene) -> Estimates:
    def read(path: Path, lens: Lens, camera: Camera) -> Estimate:
        values = read_map(path, lens, camera.limited_to(_DEPTH_PIXELS))
        known = np.isfinite(values) & (values != 0)
        # One negative value marks holes. Many belong to a map that was shifted.
        if len(np.unique(values[known & (values < 0)])) == 1:
            known &= values > 0
        # Renderers write one huge value where a ray hits nothing.
        largest = np.unique(values[known])[-2:]
        if len(largest) == 2 and largest[1] / _NO_HIT > largest[0] > 0:
            known &= values < largest[1]
        return Estimate(np.where(known, values, 0), known.astype(np.float32))

    return for_each_map(folder, capture, scene, read, "Reading depth maps")


def for_each_map(
    folder: Path,
    capture: Capture,
    scene: Scene,
    read: Callable[[Path, Lens, Camera], T],
    task: str,
) -> dict[int, T]:
    """`read` of each view's file in `folder`, by the view's index."""
    lenses = {photo.name: photo.lens for photo in capture.photos}
    paths = match_maps(folder, list(lenses), [view.name for view in scene.views])
    views = {i: view for i, view in enumerate(scene.views) if view.name in paths}
    maps = parallel_map(
        lambda v: read(paths[v.name], lenses[v.name], v.camera), views.values(), task
    )
    return dict(zip(views, maps, strict=True))


def read_map(
    path: Path, lens: Lens, camera: Camera, channels: int = 1
) -> Float[np.ndarray, "height width *channel"]:
    """A map of a photo taken through `lens`, as `camera` sees it, and never enlarged."""
    values = _decode(path, channels)
    height, width = values.shape[:2]
    slack = _ASPECT_SLACK + 1 / min(width, height)
    if abs(np.log(width * lens.height / (height * lens.width))) > slack:
        raise PlanargsError(
            f"{path} is {width}×{height}, but its photo is {lens.width}×{lens.height}. A map may "
            "have any size, but must show the whole photo: not cropped, padded or turned. If it "
            "was only stretched, resize it to the photo's aspect."
        )
    return undistorted(values, lens, camera)


def undistorted(
    values: Float[np.ndarray, "_ _ *channel"],
    lens: Lens,
    camera: Camera,
    beyond: float | None = None,
) -> Float[np.ndarray, "height width *channel"]:
    """A map of all that `lens` shows, as `camera` sees it, and never enlarged.

    Pixels that the lens does not show get the value `beyond`, or else that of the map's rim.
    """
    height, width = values.shape[:2]
    camera = camera.limited_to(width * height)
    places = _places(lens, camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy)
    # The nearest value, since a mean across an edge or a hole lies on no surface.
    x, y = np.clip(places * (width, height), 0, (width - 1, height - 1)).astype(int).T
    with np.errstate(over="ignore"):
        sampled = np.array(values[y.T, x.T], np.float32)
    if beyond is not None:
        sampled[~((places >= 0) & (places <= 1)).all(axis=2)] = beyond
    return sampled


@lru_cache(maxsize=8)
def _places(lens: Lens, width: int, height: int, *pinhole: float) -> Float[np.ndarray, "_ _ 2"]:
    """Where each pixel of a pinhole camera lies in the photo, as shares of the photo's sides."""
    fx, fy, cx, cy = pinhole
    rays = Camera(width, height, fx, fy, cx, cy, np.eye(4)).rays()
    pixels = lens.to_colmap().img_from_cam(rays.reshape(-1, 3).astype(np.float64))
    return pixels.reshape(height, width, 2) / (lens.width, lens.height)


def _decode(path: Path, channels: int) -> np.ndarray:
    try:
        values = _decode_png(path) if path.suffix.lower() == ".png" else stored_values(path)
    except (*UNREADABLE, ValueError, EOFError) as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise
        raise PlanargsError(
            f"{path} is damaged, or holds something other than numbers. Write it again."
        ) from error
    trailing = () if channels == 1 else (channels,)
    if values.ndim < 2 or values.shape[2:] != trailing or min(values.shape[:2]) < _LEAST_SIDE:
        wanted = "×".join(["height", "width", *map(str, trailing)])
        raise PlanargsError(f"{path} has the shape {values.shape}. It must be {wanted}.")
    if values.size > _MOST_VALUES:
        raise PlanargsError(f"{path} holds over {_MOST_VALUES:,} values. Shrink it.")
    return values


def _decode_png(path: Path) -> np.ndarray:
    if (values := stored_values(path)).itemsize < 2:
        raise PlanargsError(
            f"{path} is a picture in colour or in 8 bits, and no exact map. Save the values as a "
            "16-bit grey PNG or as .npy."
        )
    return without_saturated(values)
