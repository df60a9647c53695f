"""One capture of a MuSHRoom room, in the frame of the device's own poses."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath

from planargs.capture.data import Capture
from planargs.capture.depth_files import depth_file
from planargs.capture.files import read_frames
from planargs.capture.scans.frames import MAP_SUFFIXES, by_stem, unposed
from planargs.capture.scans.scan import Scan, mushroom_transforms
from planargs.capture.scans.scannet import read_scannet
from planargs.capture.scans.text import read_lines
from planargs.capture.transforms import read_transforms


def read_mushroom(scan: Scan) -> Capture:
    root = scan.root
    source = f"{scan.kind} {root.absolute().parent.name}/{root.name}"
    if path := mushroom_transforms(root):
        capture = read_transforms(root, [path], skip_lost=True)
        named = (PureWindowsPath(frame["file_path"]) for frame in read_frames(path))
        capture = replace(capture, skipped=capture.skipped + unposed(root / "images", named))
        # COLMAP's poses have a scale of their own.
        metric = "colmap" not in path.name
        source += "" if metric else f" with {path.name}"
    else:
        capture, metric = read_scannet(scan, "images"), True
    lines = read_lines(root / "test.txt") if (root / "test.txt").is_file() else []
    tests = {Path(name).stem for _, line in lines for name in line.replace(",", " ").split()}
    depths = by_stem(root / "depth", MAP_SUFFIXES)
    photos = [
        replace(
            p, held_out=p.path.stem in tests, depth=p.depth or depth_file(depths.get(p.path.stem))
        )
        for p in capture.photos
    ]
    return replace(capture, source=source, photos=photos, metric=metric)
