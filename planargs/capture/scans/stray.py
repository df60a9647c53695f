"""Stray Scanner's export: a video, and a row of odometry.csv for each of its frames."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from planargs.capture.camera_values import OPENCV_AXES, pinhole_terms, pose_matrix, unsized_pinhole
from planargs.capture.data import Capture
from planargs.capture.depth_files import depth_file
from planargs.capture.scans.frames import MAP_SUFFIXES, Frames, blaming, numbered
from planargs.capture.scans.scan import Scan
from planargs.capture.scans.text import ODOMETRY_POSE, damaged, read_matrix, read_odometry
from planargs.capture.video.reader import open_video
from planargs.core.errors import PlanargsError

_USUAL_SIZE = (1920, 1440)


def read_stray(scan: Scan) -> Capture:
    assert scan.video
    path = scan.root / "odometry.csv"
    columns = read_odometry(path)
    indices = columns["frame"]
    if not (np.isfinite(indices).all() and (indices >= 0).all() and (indices % 1 == 0).all()):
        raise damaged(path, "a frame's number is not a whole number")
    poses = np.column_stack([columns[name] for name in ODOMETRY_POSE])
    terms = _lens_terms(scan.root, columns)
    size, length = _size_and_length(scan.video)
    depths = numbered(scan.root / "depth", MAP_SUFFIXES)
    confidences = numbered(scan.root / "confidence", MAP_SUFFIXES)

    frames = Frames(scan, OPENCV_AXES)
    for row in np.argsort(indices, kind="stable"):
        index = int(indices[row])
        name = f"{index:06}.jpg"
        if 0 < length <= index:
            frames.skipped.append(f"{name}: the video ends before it")
            continue
        with blaming(f"{path}, frame {index}"):
            lens = unsized_pinhole(terms[row], size, _USUAL_SIZE)
            depth = depth_file(depths.get(index), confidences.get(index))
            frames.add(scan.video, lens, pose_matrix(poses[row]), depth, name, frame=index)
    return frames.capture()


def _lens_terms(root: Path, columns: dict[str, np.ndarray]) -> Float[np.ndarray, "row 4"]:
    """Each frame's own where the row has them, and else those of camera_matrix.csv."""
    unknown = np.full_like(columns["frame"], np.nan)
    terms = np.column_stack([columns.get(name, unknown) for name in ("fx", "fy", "cx", "cy")])
    if (lacking := ~(terms > 0).all(axis=1)).any():
        if not (path := root / "camera_matrix.csv").is_file():
            raise PlanargsError(f"{path} is missing. Copy the whole export.")
        with blaming(path):
            terms[lacking] = pinhole_terms(read_matrix(path, 3))
    return terms


def _size_and_length(video: Path) -> tuple[tuple[int, int], int]:
    """The stored size, which poses refer to, and the count of frames or 0."""
    with open_video(video, hidden=True) as reader:
        coder = reader.stream.codec_context
        return (coder.width, coder.height), reader.stream.frames
