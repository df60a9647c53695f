"""transforms.json, as nerfstudio, instant-ngp and Blender scripts write it, to a Capture."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from planargs.capture.data import Capture, Photo, Points
from planargs.capture.files import PHOTO_FOLDERS, TEST_SPLIT, find_photo, read_frames
from planargs.capture.images import UNREADABLE, image_size
from planargs.capture.lens import Lens, require_supported
from planargs.core.errors import PlanargsError

OPENGL_AXES = np.array([1.0, -1.0, -1.0])
_FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
_OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_OPENCV_FAMILY = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")


def read_transforms(folder: Path, paths: list[Path]) -> Capture:
    photos, skipped = [], []
    for path in paths:
        for frame in read_frames(path):
            named = frame["file_path"]
            if not (file := find_photo(folder, named)):
                skipped.append(f"{named}: the file is missing")
                continue
            try:
                lens, pose = _lens(frame, file), _camera_from_world(frame)
            except UNREADABLE:
                skipped.append(f"{named}: not a readable image")
                continue
            except ValueError as error:
                raise PlanargsError(
                    f"{path}, frame {named}: {error}. Correct it, or export the poses again."
                ) from error
            photos.append(Photo(_name(folder, file), file, lens, pose, path.name == TEST_SPLIT))
    source = " and ".join(path.name for path in paths)
    return Capture(folder, source, photos, Points(), skipped)


def _name(folder: Path, file: Path) -> str:
    """The path below the folder of photos, as a COLMAP model would give it."""
    if not file.is_relative_to(folder):
        return file.as_posix()
    first, *rest = Path(os.path.normpath(file.relative_to(folder))).parts
    return "/".join(rest if first in PHOTO_FOLDERS else [first, *rest])


def _camera_from_world(frame: dict[str, Any]) -> Float[np.ndarray, "4 4"]:
    try:
        matrix = np.array(frame.get("transform_matrix"), float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError('"transform_matrix" is not a 4×4 matrix of numbers')
    if not np.isfinite(matrix).all():
        raise ValueError("the pose is not finite")
    if len(matrix) == 4 and not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-3):
        raise ValueError("the pose's last row is not 0 0 0 1, so the matrix may be transposed")
    left, stretches, right = np.linalg.svd(matrix[:3, :3] * OPENGL_AXES)
    if np.abs(stretches - 1).max() > 0.01:
        raise ValueError("the pose is not rigid: it scales or shears")
    # Files round their matrices. Inverting one as it stands would move a far camera by metres.
    rotation = (left @ right).T
    if np.linalg.det(rotation) < 0:
        raise ValueError("the pose is mirrored")
    camera_from_world = np.eye(4)
    camera_from_world[:3] = np.column_stack([rotation, -rotation @ matrix[:3, 3]])
    return camera_from_world


def _lens(frame: dict[str, Any], file: Path) -> Lens:
    default = "OPENCV_FISHEYE" if frame.get("is_fisheye") else "OPENCV"
    model = str(frame.get("camera_model") or default)
    require_supported(model)
    width, height = round(_number(frame, "w")), round(_number(frame, "h"))
    if not (width and height):
        width, height = image_size(file)
    fx, fy = _focal(frame, "x", width), _focal(frame, "y", height)
    if not (fx or fy):
        raise ValueError('there is no focal length: give "fl_x" or "camera_angle_x"')
    pinhole = fx or fy, fy or fx, _number(frame, "cx", width / 2), _number(frame, "cy", height / 2)

    if model == "OPENCV_FISHEYE":
        return Lens(model, width, height, (*pinhole, *(_number(frame, k) for k in _FISHEYE_TERMS)))
    if model not in _OPENCV_FAMILY:
        raise ValueError(f"the camera model {model} is supported only in a COLMAP model")
    terms = [_number(frame, key) for key in _OPENCV_TERMS]
    if any(terms[4:]):
        return Lens("FULL_OPENCV", width, height, (*pinhole, *terms))
    if any(terms):
        return Lens("OPENCV", width, height, (*pinhole, *terms[:4]))
    return Lens("PINHOLE", width, height, pinhole)


def _focal(frame: dict[str, Any], axis: str, size: int) -> float:
    """The focal length in pixels, or 0 if the frame gives none for this axis."""
    focal, angle = _number(frame, f"fl_{axis}"), _number(frame, f"camera_angle_{axis}")
    if focal or not angle:
        return focal
    if not 0 < angle < np.pi:
        raise ValueError(f'"camera_angle_{axis}" is {angle}, which is no field of view in radians')
    return float(size / 2 / np.tan(angle / 2))


def _number(frame: dict[str, Any], key: str, default: float = 0.0) -> float:
    value = frame.get(key, default)
    try:
        if np.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(f'"{key}" is {value!r}, not a number')
