"""Find an export in a folder, and list its files. Imports nothing heavy."""

import re
from pathlib import Path

from planargs.capture.companions import companion_files
from planargs.capture.files import (
    colmap_models,
    files_under,
    find_photo,
    folders_in,
    read_frames,
    transforms_files,
)
from planargs.capture.scans import kinds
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
    mushroom_transforms,
)
from planargs.core.errors import PlanargsError

__all__ = ["Scan", "find_scan", "scan_files"]

_CAPTURES = ("long_capture", "short_capture")
_DEVICES = ("iphone", "kinect", ".")
_PLACES = (
    (kinds.polycam, ("keyframes", ".")),
    (kinds.record3d, (".", "EXR_RGBD")),
    (kinds.stray, (".",)),
    (kinds.scannetpp_dslr, ("dslr", ".")),
    (kinds.scannetpp_iphone, ("iphone", ".")),
    (kinds.mushroom, (*(f"{device}/{name}" for device in _DEVICES for name in _CAPTURES), ".")),
    (kinds.scannet, (".",)),
    (kinds.replica, (".",)),
)
"""Where each source may lie in the folder that is given, in order of preference."""

_INTRINSICS = (
    "intrinsic intrinsic_color.txt intrinsic_depth.txt intrinsics_color.txt intrinsics_depth.txt"
)
_PARTS = {
    POLYCAM: "corrected_images corrected_cameras images cameras depth confidence",
    RECORD3D: "metadata metadata.json rgbd rgb depth",
    STRAY: "odometry.csv camera_matrix.csv depth confidence",
    SCANNET: f"{_INTRINSICS} pose color depth",
    SCANNETPP_DSLR: "colmap train_test_lists.json resized_images resized_anon_masks",
    SCANNETPP_IPHONE: "colmap rgb rgb_masks depth",
    REPLICA: "traj.txt results",
    MUSHROOM: f"test.txt {_INTRINSICS} pose images depth",
}


def find_scan(folder: Path) -> Scan | None:
    """The export in `folder`, if there is one. Stops if a part of it is missing."""
    if not folder.is_dir():
        return None
    # The names of folders are among the signs, and "." has none.
    folder = folder if folder.name not in ("", "..") else folder.resolve()
    problems = []
    for recognise, places in _PLACES:
        for place in (folder / name for name in places if (folder / name).is_dir()):
            try:
                if scan := recognise(place):
                    return scan
            except PlanargsError as problem:
                problems.append(problem)
    # ScanNet++ has a model of its own in colmap/, which is no use while its photos are packed.
    is_packed = any(not isinstance(problem, IncompleteScan) for problem in problems)
    own = [m for m in colmap_models(folder) if not (is_packed and m[0].parent.name == "colmap")]
    if transforms_files(folder) or own:
        return None
    if problems:
        raise problems[0]
    inner = _only_folder(folder)
    return find_scan(inner) if inner else None


def scan_files(scan: Scan) -> list[Path]:
    """Every file that can affect the result, in a fixed order."""
    files = [scan.video] if scan.video else []
    for part in (scan.root / name for name in _PARTS[scan.kind].split()):
        files += [part] if part.is_file() else files_under(part)
    if scan.kind == SCANNETPP_IPHONE:
        files = _without_unposed_frames(files)
    if scan.kind == MUSHROOM and (path := mushroom_transforms(scan.root)):
        files.append(path)
        for frame in read_frames(path):
            named = find_photo(scan.root, frame["file_path"]), *companion_files(scan.root, frame)
            files += filter(None, named)
    return list(dict.fromkeys(files))


def _without_unposed_frames(files: list[Path]) -> list[Path]:
    """Nine in ten frames have no pose, and would be gigabytes to hash."""
    model = b"".join(path.read_bytes() for path in files if path.stem == "images")
    posed = {stem.decode() for stem in re.findall(rb"frame_\d+", model)}
    return [p for p in files if p.stem in posed or not re.fullmatch(r"frame_\d+", p.stem)]


def _only_folder(folder: Path) -> Path | None:
    """The folder that an archive wraps its content in."""
    inner = folders_in(folder)
    return (
        inner[0] if len(inner) == 1 and not inner[0].is_symlink() and not files_in(folder) else None
    )
