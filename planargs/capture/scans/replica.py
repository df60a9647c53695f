"""Replica as NICE-SLAM rendered it: one fixed camera, and a line of traj.txt for each frame."""

from planargs.capture.camera_values import OPENCV_AXES, pinhole
from planargs.capture.data import Capture
from planargs.capture.depth_files import depth_file
from planargs.capture.scans.frames import MAP_SUFFIXES, Frames, blaming, numbered
from planargs.capture.scans.scan import Scan
from planargs.capture.scans.text import read_table

# The data set puts the first pixel's centre at 0, and so states 599.5 and 339.5.
_LENS = pinhole((1200, 680), (600, 600, 600, 340))
_UNITS_PER_METRE = 6553.5


def read_replica(scan: Scan) -> Capture:
    path = scan.root / "traj.txt"
    matrices = read_table(path, 16).reshape(-1, 4, 4)
    photos = numbered(scan.root / "results", prefix="frame")
    depths = numbered(scan.root / "results", MAP_SUFFIXES, "depth")
    # Copies that keep every nth frame have either all the lines or one for each frame kept.
    poses = dict(
        zip(photos if len(photos) == len(matrices) else range(len(matrices)), matrices, strict=True)
    )
    frames = Frames(scan, OPENCV_AXES)
    for index, photo in frames.paired(photos, poses):
        depth = depth_file(depths.get(index), per_metre=_UNITS_PER_METRE)
        with blaming(f"{path}, frame {index}"):
            frames.add(photo, _LENS, poses[index], depth)
    return frames.capture()
