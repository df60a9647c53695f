"""Poses and lenses as files state them, in our terms. A bad one raises ValueError."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from planargs.capture.lens import Lens

OPENGL_AXES = (1.0, -1.0, -1.0)
OPENCV_AXES = (1.0, 1.0, 1.0)
_CENTRAL = 0.15
"""How far a principal point usually lies from the middle at most, as a share of the side."""


def inverted_pose(
    world_from_camera: Float[np.ndarray, "row 4"], axes: tuple[float, ...]
) -> Float[np.ndarray, "4 4"]:
    """An exactly rigid camera_from_world, from a pose whose camera has these axes."""
    matrix = world_from_camera
    if not np.isfinite(matrix).all():
        raise ValueError("the pose is not finite")
    if len(matrix) == 4 and not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-3):
        raise ValueError("the pose's last row is not 0 0 0 1, so the matrix may be transposed")
    left, stretches, right = np.linalg.svd(matrix[:3, :3] * axes)
    if np.abs(stretches - 1).max() > 0.01:
        raise ValueError("the pose is not rigid: it scales or shears")
    # Files round their matrices. Inverting one as it stands would move a far camera by metres.
    rotation = (left @ right).T
    if np.linalg.det(rotation) < 0:
        raise ValueError("the pose is mirrored")
    camera_from_world = np.eye(4)
    camera_from_world[:3] = np.column_stack([rotation, -rotation @ matrix[:3, 3]])
    return camera_from_world


def pose_matrix(xyzw_position: Float[np.ndarray, " 7"]) -> Float[np.ndarray, "3 4"]:
    """All NaN where tracking was lost, which apps write as NaN or as zeros."""
    xyzw, position = xyzw_position[:4], xyzw_position[4:]
    if not (np.isfinite(xyzw_position).all() and xyzw.any()):
        return np.full((3, 4), np.nan)
    if abs(np.linalg.norm(xyzw) - 1) > 0.01:
        raise ValueError("the pose's rotation is not a unit quaternion")
    return np.column_stack([Rotation.from_quat(xyzw).as_matrix(), position])


def pinhole(size: tuple[int, int], fx_fy_cx_cy: Sequence[float] | np.ndarray) -> Lens:
    return Lens("PINHOLE", *size, tuple(map(float, fx_fy_cx_cy)))


def pinhole_terms(matrix: Float[np.ndarray, "side side"]) -> Float[np.ndarray, " 4"]:
    if matrix[2, :2].any():
        raise ValueError("the camera matrix is transposed")
    return matrix[(0, 1, 0, 1), (0, 1, 2, 2)]


def unsized_pinhole(
    terms: Float[np.ndarray, " 4"], size: tuple[int, int], usual_size: tuple[int, int]
) -> Lens:
    """The lens of images of `size`, from a file that does not say which size it means."""
    off_centre = [np.abs(terms[2:] / meant - 0.5).max() for meant in (size, usual_size)]
    if off_centre[0] > _CENTRAL > off_centre[1]:
        return pinhole(usual_size, terms).resized(*size)
    if off_centre[0] > 2 * _CENTRAL:
        raise ValueError(
            f"the principal point {terms[2]:g}, {terms[3]:g} does not suit images of "
            f"{size[0]}×{size[1]}, so they were resized or cropped"
        )
    return pinhole(size, terms)


def number(record: dict[str, Any], key: str, default: float | None = 0.0) -> float:
    value: Any = record.get(key, default)
    try:
        if np.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(
        f'"{key}" is {value!r}, not a number' if key in record else f'"{key}" is missing'
    )


def numbers(value: object, name: str, *shape: int) -> np.ndarray:
    """A list from a JSON file. A null counts as NaN, and -1 in `shape` as any length."""
    try:
        array = np.array(value, float)
        if array.ndim == len(shape) and array.shape[-1] == shape[-1]:
            return array.reshape(shape)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name} must hold {'lists of ' * (len(shape) - 1)}{shape[-1]} numbers")
