"""transforms.json, as nerfstudio, instant-ngp and Blender scripts write it, to a Capture."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from planargs.capture.camera_values import OPENGL_AXES, inverted_pose, number
from planargs.capture.companions import DEPTH_KEY, MASK_KEY, companion_files
from planargs.capture.data import Capture, Photo, Points
from planargs.capture.depth_files import depth_file
from planargs.capture.files import PHOTO_FOLDERS, TEST_SPLIT, find_photo, read_frames
from planargs.capture.images import UNREADABLE, image_size
from planargs.capture.lens import Lens, require_supported
from planargs.core.errors import PlanargsError
from planargs.core.progress import note

_FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
_OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_OPENCV_FAMILY = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")


def read_transforms(folder: Path, paths: list[Path], skip_lost: bool = False) -> Capture:
    """A pose that is not finite stops the run or, with `skip_lost`, costs only its frame."""
    photos, skipped = [], []
    missing: dict[str, list[str]] = {MASK_KEY: [], DEPTH_KEY: []}
    for path in paths:
        for frame in read_frames(path):
            named = frame["file_path"]
            if not (file := find_photo(folder, named)):
                skipped.append(f"{named}: the file is missing")
                continue
            try:
                lens, matrix = _lens(frame, file), _matrix(frame)
                if skip_lost and not np.isfinite(matrix).all():
                    skipped.append(f"{named}: the pose is not finite")
                    continue
                pose = inverted_pose(matrix, OPENGL_AXES)
            except UNREADABLE:
                skipped.append(f"{named}: not a readable image")
                continue
            except ValueError as error:
                raise PlanargsError(
                    f"{path}, frame {named}: {error}. Correct it, or export the poses again."
                ) from error
            mask, depth = companion_files(folder, frame)
            for key, found in ((MASK_KEY, mask), (DEPTH_KEY, depth)):
                if frame.get(key) and not found:
                    missing[key].append(frame[key])
            name, held_out = _name(folder, file), path.name == TEST_SPLIT
            photos.append(Photo(name, file, lens, pose, held_out, depth_file(depth), mask=mask))
    source = " and ".join(path.name for path in paths)
    for key, what in ((MASK_KEY, "mask"), (DEPTH_KEY, "depth map")):
        if names := missing[key]:
            note(
                f"{len(names)} of {len(photos)} views go without the {what} that {source} names, "
                f"since the file is missing, such as {names[0]}."
            )
    return Capture(folder, source, photos, Points(), skipped)


def _name(folder: Path, file: Path) -> str:
    """The path below the folder of photos, as a COLMAP model would give it."""
    if not file.is_relative_to(folder):
        return file.as_posix()
    first, *rest = Path(os.path.normpath(file.relative_to(folder))).parts
    return "/".join(rest if first in PHOTO_FOLDERS else [first, *rest])


def _matrix(frame: dict[str, Any]) -> Float[np.ndarray, "row 4"]:
    try:
        matrix = np.array(frame.get("transform_matrix"), float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError('"transform_matrix" is not a 4×4 matrix of numbers')
    return matrix


def _lens(frame: dict[str, Any], file: Path) -> Lens:
    default = "OPENCV_FISHEYE" if frame.get("is_fisheye") else "OPENCV"
    model = str(frame.get("camera_model") or default)
    require_supported(model)
    width, height = round(number(frame, "w")), round(number(frame, "h"))
    if not (width and height):
        width, height = image_size(file)
    fx, fy = _focal(frame, "x", width), _focal(frame, "y", height)
    if not (fx or fy):
        raise ValueError('there is no focal length: give "fl_x" or "camera_angle_x"')
    pinhole = fx or fy, fy or fx, number(frame, "cx", width / 2), number(frame, "cy", height / 2)

    if model == "OPENCV_FISHEYE":
        return Lens(model, width, height, (*pinhole, *(number(frame, k) for k in _FISHEYE_TERMS)))
    if model not in _OPENCV_FAMILY:
        raise ValueError(f"the camera model {model} is supported only in a COLMAP model")
    terms = [number(frame, key) for key in _OPENCV_TERMS]
    if any(terms[4:]):
        return Lens("FULL_OPENCV", width, height, (*pinhole, *terms))
    if any(terms):
        return Lens("OPENCV", width, height, (*pinhole, *terms[:4]))
    return Lens("PINHOLE", width, height, pinhole)


def _focal(frame: dict[str, Any], axis: str, size: int) -> float:
    """The focal length in pixels, or 0 if the frame gives none for this axis."""
    focal, angle = number(frame, f"fl_{axis}"), number(frame, f"camera_angle_{axis}")
    if focal or not angle:
        return focal
    if not 0 < angle < np.pi:
        raise ValueError(f'"camera_angle_{axis}" is {angle}, which is no field of view in radians')
    return float(size / 2 / np.tan(angle / 2))
