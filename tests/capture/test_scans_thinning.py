from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from capture.scan_samples import box_shots, read
from capture.scan_writers import write_mushroom
from scipy.spatial.transform import Rotation

from planargs.capture.data import Photo
from planargs.capture.lens import Lens
from planargs.capture.scans.thinning import thinned

LENS = Lens("PINHOLE", 64, 48, (60, 60, 32, 24))


def chosen(metres=0.0, degrees=0.0):
    """The indices kept of a camera that moves along x and turns about y."""
    metres, degrees = np.broadcast_arrays(metres, degrees)
    poses = np.tile(np.eye(4), (len(metres), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(np.outer(degrees, (0, 1, 0)), degrees=True).as_matrix()
    poses[:, 0, 3] = metres
    photos = [Photo("", Path(), LENS, pose, frame=i) for i, pose in enumerate(np.linalg.inv(poses))]
    return np.array([photo.frame for photo in thinned(photos)])


def test_a_short_capture_is_kept_whole():
    assert len(chosen(np.linspace(0, 0.1, 300))) == 300


def test_frames_are_a_step_apart_in_place_or_in_direction():
    assert set(np.diff(chosen(metres=0.01 * np.arange(2001)))) == {10}
    assert set(np.diff(chosen(degrees=0.5 * np.arange(3001)))) == {20}


def test_a_pause_adds_no_frames():
    metres = np.concatenate(
        [np.linspace(0, 10, 1000), np.full(2000, 10), np.linspace(10, 20, 1000)]
    )
    shaken = metres + np.random.default_rng(0).normal(0, 0.001, len(metres))
    assert np.diff(metres[chosen(shaken)]).min() > 0.07


def test_slow_frames_are_preferred():
    speeds = 0.005 * (1 + 0.8 * np.sin(np.arange(4000) / 1.7))
    kept = chosen(np.cumsum(speeds))
    assert speeds[kept].mean() < 0.4 * speeds.mean()
    assert np.diff(np.cumsum(speeds)[kept]).max() <= 0.125


def test_frames_that_are_far_apart_already_are_all_kept():
    assert len(chosen(0.2 * np.arange(400))) == 400


@pytest.mark.parametrize(("length", "least"), [(3, 100), (0, 3)])
def test_a_small_space_still_gives_enough_frames(length, least):
    assert least <= len(chosen(np.linspace(0, length, 2000))) <= 200


def test_a_reader_thins_used_and_held_out_frames_and_says_so(tmp_path):
    shot = box_shots(1)[0]
    shot = replace(shot, image=shot.image[:16, :16], depth=shot.depth[:8, :8])
    poses = np.tile(np.eye(4), (620, 1, 1))
    poses[:, 0, 3] = 0.025 * np.arange(620)
    shots = [replace(shot, world_from_camera=pose) for pose in poses]
    capture = read(write_mushroom(tmp_path, shots, test=range(1, 620, 2)))
    assert capture.source == "MuSHRoom iphone/long_capture, 310 of 620 frames"
    assert sum(photo.held_out for photo in capture.photos) == 155 and not capture.skipped
