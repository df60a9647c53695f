"""Shots of a patterned box with exact depth, and the check that a capture is those shots."""

from dataclasses import replace

import numpy as np
from capture import scan_writers as writers
from capture.scan_writers import Shot
from scipy.spatial.transform import Rotation

from planargs.capture.scans.layouts import find_scan
from planargs.capture.scans.read import read_scan
from planargs.core.progress import Note, listening

SIZE, DEPTH_SIZE = (120, 68), (60, 34)
LENS = (70.0, 72.0, 58.5, 35.25)
REPLICA_LENS = (60.0, 60.0, 60.0, 34.0)
WRITERS = {
    "Polycam": writers.write_polycam,
    "Record3D": writers.write_record3d,
    "Record3D EXR": writers.write_record3d_exr,
    "Stray Scanner": writers.write_stray,
    "ScanNet": writers.write_scannet,
    "ScanNet++ DSLR": writers.write_scannetpp_dslr,
    "ScanNet++ iPhone": writers.write_scannetpp_iphone,
    "Replica": writers.write_replica,
    "MuSHRoom": writers.write_mushroom,
}
_HALF_SIDES = np.array([2.0, 1.3, 2.5])
_TILES = np.random.default_rng(0).integers(40, 256, (32, 32, 32, 3), np.uint8)


def look(pose, lens, size):
    """The colours and the depth that a pinhole camera sees of the box."""
    x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    rays = np.dstack([(x - lens[2]) / lens[0], (y - lens[3]) / lens[1], np.ones_like(x)])
    rays = rays @ pose[:3, :3].T
    depth = ((np.sign(rays) * _HALF_SIDES - pose[:3, 3]) / rays).min(axis=2)
    tiles = np.floor((pose[:3, 3] + rays * depth[..., None]) / 0.23).astype(int)
    return _TILES[*np.moveaxis(tiles, 2, 0)], depth


def box_shots(count=12, lens=LENS):
    """Over ten, so that the order of names is not that of the alphabet."""
    shots = []
    for index in range(count):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_rotvec([0.2, 0.04 * index - 0.3, 0.1]).as_matrix()
        pose[:3, 3] = 0.09 * index - 0.5, 0.1 * np.sin(index), 0.02 * index
        depth = look(pose, np.divide(lens, 2), DEPTH_SIZE)[1]
        depth[:3, index : index + 5] = 0
        shots.append(Shot(look(pose, lens, SIZE)[0], lens, pose, depth))
    return shots


def shots_for(kind, count=12):
    return box_shots(count, REPLICA_LENS if kind == "Replica" else LENS)


def lost(shot):
    return replace(shot, world_from_camera=np.full((4, 4), np.nan))


def read(folder):
    return read_scan(find_scan(folder))


def noting(function, *arguments):
    """What `function` returns, and its notes."""
    events = []
    with listening(events.append):
        result = function(*arguments)
    return result, [event.text for event in events if isinstance(event, Note)]


def assert_shows(capture, shots, depth=True):
    assert len(capture.photos) == len(shots)
    for photo, shot in zip(capture.photos, shots, strict=True):
        product = photo.camera_from_world @ shot.world_from_camera
        np.testing.assert_allclose(product, np.eye(4), atol=1e-9)
        np.testing.assert_allclose(photo.lens.resized(*shot.size).params[:4], shot.lens)
        if depth:
            metres = photo.depth.read()
            assert metres.dtype == np.float32
            np.testing.assert_allclose(metres, shot.depth * (shot.levels > 0), atol=1e-3)
        else:
            assert photo.depth is None
