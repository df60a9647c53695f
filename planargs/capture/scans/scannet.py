"""ScanNet's export: a photo, a depth map and a pose file for each frame."""

from pathlib import Path

from planargs.capture.camera_values import OPENCV_AXES, pinhole_terms, unsized_pinhole
from planargs.capture.data import Capture
from planargs.capture.depth_files import depth_file
from planargs.capture.lens import Lens
from planargs.capture.scans.frames import MAP_SUFFIXES, Frames, blaming, first_size, numbered
from planargs.capture.scans.scan import Scan, scannet_intrinsics
from planargs.capture.scans.text import read_matrix
from planargs.core.errors import PlanargsError

_USUAL_SIZES = {"color": (1296, 968), "depth": (640, 480)}
_ANY_PREFIX = r"\D*"


def read_scannet(scan: Scan, photo_folder: str = "color") -> Capture:
    photos = numbered(scan.root / photo_folder, prefix=_ANY_PREFIX)
    depths = numbered(scan.root / "depth", MAP_SUFFIXES, _ANY_PREFIX)
    poses = numbered(scan.root / "pose", (".txt",), _ANY_PREFIX)
    lens, depth_lens = _lens(scan.root, "color", photos), _lens(scan.root, "depth", depths)
    if not lens:
        raise PlanargsError(
            f"{scan.root / photo_folder} holds no readable photo. Copy the whole export."
        )
    frames = Frames(scan, OPENCV_AXES)
    for index, path in frames.paired(photos, poses):
        depth = depth_file(depths.get(index), lens=depth_lens)
        with blaming(poses[index]):
            frames.add(path, lens, read_matrix(poses[index], 4), depth)
    return frames.capture()


def _lens(root: Path, camera: str, images: dict[int, Path]) -> Lens | None:
    path, size = scannet_intrinsics(root, camera), first_size(images.values())
    if not (path and size):
        return None
    with blaming(path):
        return unsized_pinhole(pinhole_terms(read_matrix(path, 4)), size, _USUAL_SIZES[camera])
