"""Polycam's raw export: a JSON file for each keyframe, named by its timestamp."""

from pathlib import Path

from planargs.capture.camera_values import OPENGL_AXES, number, numbers, pinhole
from planargs.capture.data import Capture
from planargs.capture.depth_files import depth_file
from planargs.capture.scans.frames import MAP_SUFFIXES, Frames, blaming, by_stem
from planargs.capture.scans.scan import Scan
from planargs.capture.scans.text import read_object

_POSE_KEYS = [f"t_{row}{column}" for row in range(3) for column in range(4)]


def read_polycam(scan: Scan) -> Capture:
    # Corrected poses are optimised together, so they are never mixed with raw ones.
    is_corrected = all(_keyframes(scan.root, "corrected_"))
    photos, cameras = _keyframes(scan.root, "corrected_" if is_corrected else "")
    depths = by_stem(scan.root / "depth", MAP_SUFFIXES)
    confidences = by_stem(scan.root / "confidence", MAP_SUFFIXES)
    frames = Frames(scan, OPENGL_AXES)
    for stamp, path in frames.paired(photos, cameras):
        camera = read_object(cameras[stamp])
        with blaming(cameras[stamp]):
            if lacking := [key for key in _POSE_KEYS if key not in camera]:
                raise ValueError(f'"{lacking[0]}" is missing')
            pose = numbers([camera[key] for key in _POSE_KEYS], "t_00 to t_23", 12).reshape(3, 4)
            size = round(number(camera, "width", None)), round(number(camera, "height", None))
            lens = pinhole(size, [number(camera, key, None) for key in ("fx", "fy", "cx", "cy")])
            depth = depth_file(depths.get(stamp), confidences.get(stamp))
            frames.add(path, lens, pose, depth, black_border=is_corrected)
    return frames.capture("with corrected cameras" if is_corrected else "")


def _keyframes(root: Path, prefix: str) -> tuple[dict[str, Path], dict[str, Path]]:
    return by_stem(root / f"{prefix}images"), by_stem(root / f"{prefix}cameras", (".json",))
