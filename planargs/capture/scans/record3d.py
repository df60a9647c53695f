"""Record3D's unpacked .r3d file, and its export as EXR and JPEG."""

from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

from planargs.capture.camera_values import (
    OPENGL_AXES,
    number,
    numbers,
    pinhole,
    pinhole_terms,
    pose_matrix,
)
from planargs.capture.data import Capture, SensorDepth
from planargs.capture.scans.exr import read_exr
from planargs.capture.scans.frames import Frames, blaming, numbered
from planargs.capture.scans.record3d_depth import read_packed
from planargs.capture.scans.scan import Scan, first_file
from planargs.capture.scans.text import read_object

_PER_FRAME = "perFrameIntrinsicCoeffs"


def read_record3d(scan: Scan) -> Capture:
    root = scan.root
    path = first_file(root, "metadata") or root / "metadata.json"
    metadata = read_object(path)
    with blaming(path):
        poses = numbers(metadata.get("poses"), '"poses"', -1, 7)
        size = round(number(metadata, "w", None)), round(number(metadata, "h", None))
        depth_size = round(number(metadata, "dw")), round(number(metadata, "dh"))
        terms = _lens_terms(metadata, len(poses))

    confidences = numbered(root / "rgbd", (".conf",))
    depths = {
        index: SensorDepth(file, partial(read_exr, file))
        for index, file in numbered(root / "depth", (".exr",)).items()
    } | {
        index: SensorDepth(
            file, partial(read_packed, file, confidences.get(index), depth_size, size)
        )
        for index, file in numbered(root / "rgbd", (".depth",)).items()
    }
    frames = Frames(scan, OPENGL_AXES)
    photos = numbered(root / "rgbd") or numbered(root / "rgb")
    for index, photo in frames.paired(photos, range(len(poses))):
        with blaming(f"{path}, frame {index}"):
            frames.add(
                photo, pinhole(size, terms[index]), pose_matrix(poses[index]), depths.get(index)
            )
    return frames.capture()


def _lens_terms(metadata: dict[str, Any], count: int) -> Float[np.ndarray, "frame 4"]:
    """K is true of the first frame only, since the focus moves."""
    terms = np.full((count, 4), np.nan)
    if metadata.get(_PER_FRAME):
        own = numbers(metadata[_PER_FRAME], f'"{_PER_FRAME}"', -1, 4)[:count]
        terms[: len(own)] = own
    if (lacking := ~(terms > 0).all(axis=1)).any():
        terms[lacking] = pinhole_terms(numbers(metadata.get("K"), '"K"', 9).reshape(3, 3).T)
    return terms
