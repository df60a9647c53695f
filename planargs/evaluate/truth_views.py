"""The views of a truth folder, which say what part of the true surface counts."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from planargs.core.errors import PlanargsError
from planargs.core.files import read_json

_PIXEL_STRIDE = 3
_MAX_PIXELS = 250e6


def read_truth_views(
    path: Path,
) -> tuple[Float[np.ndarray, "view 4 4"], Float[np.ndarray, "ray 3"]]:
    """Each view's `world_from_camera`, and the scoring rays in the camera frame."""
    if not path.is_file():
        raise PlanargsError(f"{path} is missing. A truth folder holds mesh.ply and views.json.")
    views = read_json(path)
    try:
        width, height = int(views["width"]), int(views["height"])
        poses = np.array(views["camera_to_world"], float)
        unproject = np.linalg.inv(np.array(views["intrinsics"], float).reshape(3, 3))
        finite = np.isfinite(poses).all() and np.isfinite(unproject).all()
        sized = min(width, height) > 0 and width * height <= _MAX_PIXELS
        valid = finite and sized and poses.shape[1:] == (4, 4)
    except (KeyError, TypeError, ValueError, OverflowError):
        valid = False
    if not valid:
        raise PlanargsError(
            f'{path} must hold "width" and "height" in pixels, a 3×3 "intrinsics" and a list of '
            '4×4 "camera_to_world" matrices, all finite. Correct it.'
        )
    u, v = np.meshgrid(*(np.arange(0.5, size, _PIXEL_STRIDE) for size in (width, height)))
    return poses, np.dstack([u, v, np.ones_like(u)]).reshape(-1, 3) @ unproject.T
