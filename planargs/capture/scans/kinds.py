"""How each export is told by its content. Imports nothing heavy.

Each function gives the scan whose files lie directly in `folder`, or None.
"""

from pathlib import Path

import numpy as np

from planargs.capture.files import colmap_models
from planargs.capture.scans.scan import (
    MUSHROOM,
    POLYCAM,
    RECORD3D,
    REPLICA,
    SCANNET,
    SCANNETPP_DSLR,
    SCANNETPP_IPHONE,
    STRAY,
    IncompleteScan,
    Scan,
    files_in,
    first_file,
    mushroom_transforms,
    scannet_intrinsics,
)
from planargs.capture.scans.text import ODOMETRY_POSE, read_odometry
from planargs.core.errors import PlanargsError


def polycam(folder: Path) -> Scan | None:
    inside = [name for name in ("cameras", "corrected_cameras") if _has(folder, f"{name}/*.json")]
    is_keyframes = folder.name == "keyframes" or _has(folder, "confidence") or _has(folder, "depth")
    if not (inside and is_keyframes and _has(folder, "*images/*")):
        if folder.name == "keyframes" and (inside or _has(folder, "depth")):
            raise _lacks(folder, POLYCAM, "images/" if inside else "cameras/")
        return None
    stems = (path.stem for path in files_in(folder / inside[0], (".json",)))
    if folder.name != "keyframes" and not all(stem[0].isdecimal() for stem in stems):
        return None
    return Scan(POLYCAM, folder, _has(folder, "depth/*"))


def record3d(folder: Path) -> Scan | None:
    has_depth = _has(folder, "rgbd/*.depth") or _has(folder, "depth/*.[eE][xX][rR]")
    if _has(folder, "rgbd/*") and first_file(folder, "metadata", "metadata.json"):
        return Scan(RECORD3D, folder, has_depth)
    if _has(folder, "rgb/[0-9]*") and (metadata := first_file(folder, "metadata.json", "metadata")):
        text = metadata.read_bytes()
        if has_depth or (b'"poses"' in text and b'"K"' in text):
            return Scan(RECORD3D, folder, has_depth)
    if _has(folder, "rgbd/*.depth") or (has_depth and _has(folder, "rgb/0.jpg")):
        raise _lacks(folder, RECORD3D, "metadata" if _has(folder, "rgbd") else "metadata.json")
    return None


def stray(folder: Path) -> Scan | None:
    video, odometry = first_file(folder, "rgb.mp4", "rgb.MP4"), first_file(folder, "odometry.csv")
    if sum(map(bool, (video, odometry, first_file(folder, "camera_matrix.csv")))) < 2:
        return None
    if not (video and odometry):
        raise _lacks(folder, STRAY, "odometry.csv" if video else "rgb.mp4")
    columns = read_odometry(odometry)
    has_poses = bool(np.isfinite([columns[name] for name in ODOMETRY_POSE]).all(axis=0).any())
    return Scan(STRAY, folder, has_poses and _has(folder, "depth/*"), has_poses, video)


def scannet(folder: Path) -> Scan | None:
    parts = {
        "color/": _has(folder, "color/*"),
        "pose/": _has(folder, "pose/*.txt"),
        "intrinsic_color.txt": bool(scannet_intrinsics(folder, "color")),
    }
    if all(parts.values()):
        return Scan(SCANNET, folder, _has(folder, "depth/*"))
    if packed := files_in(folder, (".sens",)):
        raise IncompleteScan(
            f"{packed[0]} is a packed ScanNet scan. Export its colour, depth, poses and intrinsics "
            "into that folder with ScanNet's SensReader."
        )
    if sum(parts.values()) == 2:
        raise _lacks(folder, SCANNET, min(parts, key=parts.__getitem__))
    return None


def scannetpp_dslr(folder: Path) -> Scan | None:
    signs = ("train_test_lists.json", "resized_anon_masks")
    if not (_has(folder, "resized_images") or all(_has(folder, sign) for sign in signs)):
        return None
    if folder.name != "dslr" and not any(_has(folder, sign) for sign in signs):
        return None
    if not _has(folder, "resized_images/*"):
        raise _lacks(folder, SCANNETPP_DSLR, "resized_images/")
    if not colmap_models(folder / "colmap"):
        raise _lacks(folder, SCANNETPP_DSLR, "colmap/")
    return Scan(SCANNETPP_DSLR, folder, has_depth=False, beats_model=True)


def scannetpp_iphone(folder: Path) -> Scan | None:
    has_photos, has_depth = _has(folder, "rgb/frame_*"), _has(folder, "depth/frame_*")
    video, packed_depth = first_file(folder, "rgb.mkv", "rgb.mp4"), first_file(folder, "depth.bin")
    is_named = folder.name == "iphone"
    if (video and not has_photos and (packed_depth or (is_named and _has(folder, "colmap")))) or (
        packed_depth and has_photos and not has_depth
    ):
        raise PlanargsError(
            f"{packed_depth if has_photos else video} is still packed. Unpack the video and "
            "depth.bin into rgb/ and depth/ with the ScanNet++ toolbox."
        )
    if has_photos and (is_named or has_depth) and colmap_models(folder / "colmap"):
        return Scan(SCANNETPP_IPHONE, folder, has_depth, beats_model=True)
    if has_photos and has_depth and is_named:
        raise _lacks(folder, SCANNETPP_IPHONE, "colmap/")
    return None


def replica(folder: Path) -> Scan | None:
    if not _has(folder, "results/frame*"):
        return None
    has_depth = _has(folder, "results/depth*")
    if first_file(folder, "traj.txt"):
        return Scan(REPLICA, folder, has_depth)
    if has_depth:
        raise _lacks(folder, REPLICA, "traj.txt")
    return None


def mushroom(folder: Path) -> Scan | None:
    is_named = folder.name in ("long_capture", "short_capture")
    has_parts = _has(folder, "images") and _has(folder, "depth")
    if (mushroom_transforms(folder) and (is_named or has_parts)) or (
        is_named and _has(folder, "pose/*.txt") and scannet_intrinsics(folder, "color")
    ):
        return Scan(MUSHROOM, folder, _has(folder, "depth/*"), beats_model=True)
    if is_named and has_parts:
        raise _lacks(folder, MUSHROOM, "transformations.json")
    return None


def _has(folder: Path, pattern: str) -> bool:
    return any(not path.name.startswith(".") for path in folder.glob(pattern))


def _lacks(folder: Path, kind: str, part: str) -> IncompleteScan:
    return IncompleteScan(
        f"{folder} is a {kind} export without its {part}. Copy the whole export or, to compute "
        "poses afresh, give only the folder of photos or the video."
    )
