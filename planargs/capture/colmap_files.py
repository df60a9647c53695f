"""The three files of a COLMAP model, binary and text.

Parsed here because pycolmap trusts the counts in a truncated file, and rejects text that an
editor has saved. Rigs and frames add nothing: each image carries its own pose.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from planargs.capture.lens import Lens, model_name, parameter_count
from planargs.core.errors import PlanargsError

T = TypeVar("T")
_NUMBERS = re.compile(r"[-+.eE\d\s]+")


@dataclass(frozen=True, eq=False)
class ImageRecord:
    image_id: int
    camera_id: int
    name: str
    camera_from_world: Float[np.ndarray, "4 4"]


@dataclass(frozen=True)
class PointRecord:
    position: tuple[float, ...]
    image_ids: list[int]


def read_cameras(path: Path) -> dict[int, Lens]:
    return dict(_read(path, _binary_camera, _text_camera))


def read_images(path: Path) -> list[ImageRecord]:
    return _read(path, _binary_image, _text_image)


def read_points(path: Path) -> list[PointRecord]:
    return _read(path, _binary_point, _text_point)


class _Bytes:
    """A cursor that checks each count against what is left of the file."""

    def __init__(self, data: bytes):
        self._data, self.offset = data, 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self.offset:
            raise ValueError("the file is cut short or damaged")
        self.offset += size
        return self._data[self.offset - size : self.offset]

    def unpack(self, layout: str) -> tuple:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def text(self) -> str:
        text = self.take(self._data.find(b"\0", self.offset) - self.offset)
        self.take(1)
        return text.decode()


class _Lines:
    """The lines that are neither blank nor comments."""

    def __init__(self, text: str):
        self._lines, self.number = text.splitlines(), 0

    def __iter__(self) -> Iterator[str]:
        for line in map(str.strip, self._lines):
            self.number += 1
            if line and not line.startswith("#"):
                yield line


def _read(
    path: Path, from_bytes: Callable[[_Bytes], T], from_line: Callable[[str], T | None]
) -> list[T]:
    lines = None
    try:
        if path.suffix == ".txt":
            lines = _Lines(path.read_text(encoding="utf-8-sig"))
            return [record for line in lines if (record := from_line(line))]
        data = _Bytes(path.read_bytes())
        records = [from_bytes(data) for _ in range(*data.unpack("Q"))]
        if data.offset != path.stat().st_size:
            raise ValueError("the file is longer than its records")
        return records
    except FileNotFoundError as error:
        raise PlanargsError(f"{path} is missing. Copy the whole COLMAP model.") from error
    except UnicodeDecodeError as error:
        raise PlanargsError(
            f"{path} is damaged, or its text is not UTF-8. Export the model from COLMAP again."
        ) from error
    except ValueError as error:
        where = f"{path}, line {lines.number}" if lines else path
        raise PlanargsError(f"{where}: {error}. Export the model from COLMAP again.") from error


def _binary_camera(data: _Bytes) -> tuple[int, Lens]:
    camera_id, model_id, width, height = data.unpack("IiQQ")
    model = model_name(model_id)
    return camera_id, Lens(model, width, height, data.unpack(f"{parameter_count(model)}d"))


def _binary_image(data: _Bytes) -> ImageRecord:
    image_id, *pose, camera_id = data.unpack("I7dI")
    name = data.text()
    data.take(24 * data.unpack("Q")[0])
    return _image(image_id, camera_id, name, pose)


def _binary_point(data: _Bytes) -> PointRecord:
    *position, length = data.unpack("8x3d11xQ")
    return PointRecord(tuple(position), np.frombuffer(data.take(8 * length), "<u4")[::2].tolist())


def _text_camera(line: str) -> tuple[int, Lens]:
    camera_id, model, width, height, *params = _fields(line, "CAMERA_ID MODEL WIDTH HEIGHT PARAMS")
    return int(camera_id), Lens(model, int(width), int(height), tuple(map(float, params)))


def _text_image(line: str) -> ImageRecord | None:
    # Keypoint lines are told by their content, since editors drop and add blank lines.
    if len(line.split()) % 3 == 0 and _NUMBERS.fullmatch(line):
        return None
    fields = _fields(line, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME")
    name = line.split(maxsplit=9)[9]
    return _image(int(fields[0]), int(fields[8]), name, list(map(float, fields[1:8])))


def _text_point(line: str) -> PointRecord:
    fields = _fields(line, "POINT3D_ID X Y Z R G B ERROR")
    return PointRecord(tuple(map(float, fields[1:4])), list(map(int, fields[8::2])))


def _fields(line: str, expected: str) -> list[str]:
    if len(fields := line.split()) < len(expected.split()):
        raise ValueError(f"expected {expected}, separated by spaces")
    return fields


def _image(image_id: int, camera_id: int, name: str, pose: list[float]) -> ImageRecord:
    if not np.isfinite(pose).all() or abs(np.hypot.reduce(pose[:4]) - 1) > 0.01:
        raise ValueError(f"the pose of {name} is not a unit quaternion and a finite translation")
    camera_from_world = np.eye(4)
    camera_from_world[:3, :3] = Rotation.from_quat(pose[:4], scalar_first=True).as_matrix()
    camera_from_world[:3, 3] = pose[4:]
    return ImageRecord(image_id, camera_id, name.replace("\\", "/"), camera_from_world)
