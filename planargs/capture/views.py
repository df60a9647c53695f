"""One photo to one view: decoded, masked and undistorted."""

from dataclasses import replace

from planargs.capture.data import Photo
from planargs.capture.images import UNREADABLE, exif_orientation
from planargs.capture.lens import plan_undistortion
from planargs.capture.pixels import read_pixels
from planargs.core.errors import PlanargsError
from planargs.scene.scene import View

_TURNS = {8: 1, 3: 2, 6: 3}
"""By EXIF orientation."""


def load_view(photo: Photo, max_pixels: int) -> View | None:
    """In the input's frame, or None if the file is damaged."""
    try:
        undistortion = plan_undistortion(photo.lens, max_pixels)
    except ValueError as error:
        raise PlanargsError(f"{photo.path}: {error}. Calibrate the camera again.") from error
    try:
        image, mask = read_pixels(photo, undistortion.source_size)
    except UNREADABLE:
        return None
    camera = replace(undistortion.camera, camera_from_world=photo.camera_from_world)
    image, mask = undistortion.apply(image), undistortion.apply_to_mask(mask)
    return View(photo.name, camera, image, mask, _turns(photo))


def _turns(photo: Photo) -> int:
    if photo.turns is not None:
        return photo.turns
    return _TURNS.get(exif_orientation(photo.path), 0) if photo.orientation == 1 else 0
