"""The cameras that were used, as a COLMAP model that fits the user's photos."""

import errno
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pycolmap

from planargs.capture.colmap_files import read_cameras, read_images, read_points
from planargs.capture.data import Capture
from planargs.capture.lens import Lens
from planargs.core.errors import PlanargsError
from planargs.core.files import PARTIAL
from planargs.scene.scene import Scene

_GREY = np.full(3, 128, np.uint8)


def write_colmap(folder: Path, capture: Capture, scene: Scene) -> None:
    """A binary model in the input's frame, with the original lenses. Points have no tracks."""
    lenses = {photo.name: photo.lens for photo in capture.photos}
    model = pycolmap.Reconstruction()
    camera_ids: dict[Lens, int] = {}
    for image_id, view in enumerate(scene.views, start=1):
        if (lens := lenses[view.name]) not in camera_ids:
            camera = lens.to_colmap()
            camera.camera_id = camera_ids[lens] = len(camera_ids) + 1
            model.add_camera_with_trivial_rig(camera)
        image = pycolmap.Image(name=view.name, camera_id=camera_ids[lens], image_id=image_id)
        pose = scene.frame.camera_to_input(view.camera).camera_from_world
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose[:3]))
    for position in scene.frame.to_input(scene.points):
        model.add_point3D(position, pycolmap.Track(), _GREY)

    folder.mkdir(parents=True, exist_ok=True)
    # pycolmap names the files itself, so they are written aside and then renamed.
    with TemporaryDirectory(prefix=PARTIAL, dir=folder) as partial:
        model.write_binary(partial)
        _require_whole(Path(partial))
        for path in list(Path(partial).iterdir()):
            path.replace(folder / path.name)


def _require_whole(folder: Path) -> None:
    """pycolmap does not notice a full disk."""
    try:
        read_cameras(folder / "cameras.bin")
        read_images(folder / "images.bin")
        read_points(folder / "points3D.bin")
        if not all(path.stat().st_size for path in folder.iterdir()):
            raise EOFError
    except (PlanargsError, EOFError) as error:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder.parent)) from error
