"""What is particular to Polycam, Record3D and Stray Scanner."""

import shutil
from dataclasses import replace

import lzfse
import numpy as np
import pytest
from capture.samples import editing
from capture.scan_samples import LENS, SIZE, assert_shows, box_shots, lost, read
from capture.scan_writers import (
    save,
    write_polycam,
    write_record3d,
    write_record3d_exr,
    write_stray,
)
from PIL import Image

from planargs.capture.archive import unpack
from planargs.capture.pixels import read_pixels
from planargs.capture.scans.layouts import find_scan
from planargs.capture.video.frames import write_frames_at
from planargs.core.errors import PlanargsError


def refocused(shots):
    return [replace(shot, lens=tuple(np.add(LENS, i / 4))) for i, shot in enumerate(shots)]


def test_polycam_prefers_the_corrected_set_if_it_is_whole(tmp_path):
    raw, corrected = box_shots(6)[:3], refocused(box_shots(6)[3:])
    write_polycam(write_polycam(tmp_path, raw), corrected, "corrected_")
    capture = read(tmp_path)
    assert_shows(capture, corrected)
    assert "corrected" in capture.source
    assert {photo.path.parent.name for photo in capture.photos} == {"corrected_images"}
    shutil.rmtree(tmp_path / "keyframes/corrected_images")
    capture = read(write_polycam(tmp_path, raw))
    assert_shows(capture, raw)
    assert not any(photo.black_border for photo in capture.photos)


def test_polycams_black_border_is_masked_and_a_dark_object_is_not(tmp_path):
    shot = box_shots(1)[0]
    y, x = np.indices(SIZE[::-1])
    border = (y < 4 * np.sin(np.pi * x / SIZE[0])) | (x >= SIZE[0] - 3)
    shot.image[border] = shot.image[25:40, 40:70] = 0
    (photo,) = read(write_polycam(tmp_path, [shot], "corrected_")).photos
    _, mask = read_pixels(photo, SIZE)
    assert not mask[border].any() and mask[6:-3, 3:-6].all()


def test_polycam_names_a_camera_that_lacks_a_value(tmp_path):
    with editing(min(write_polycam(tmp_path, box_shots(3)).rglob("*.json"))) as camera:
        del camera["cx"]
    with pytest.raises(PlanargsError, match=r'999000000\.json: "cx" is missing'):
        read(tmp_path)


def test_record3d_prefers_each_frames_lens_to_the_first(tmp_path):
    shots = refocused(box_shots(3))
    assert_shows(read(write_record3d(tmp_path, shots)), shots)


def test_an_r3d_file_is_a_zip(tmp_path):
    shots = box_shots(3)
    packed = shutil.make_archive(tmp_path / "room", "zip", write_record3d(tmp_path / "a", shots))
    unpack(shutil.move(packed, tmp_path / "room.r3d"), tmp_path / "b")
    assert_shows(read(tmp_path / "b"), shots)


def test_record3d_of_an_early_version_or_the_front_camera(tmp_path):
    shots = box_shots(3)
    with editing(write_record3d(tmp_path, shots) / "metadata") as metadata:
        del metadata["perFrameIntrinsicCoeffs"], metadata["dw"], metadata["dh"]
    for path in tmp_path.glob("rgbd/*.conf"):
        path.unlink()
    assert_shows(read(tmp_path), shots)


@pytest.mark.parametrize("channels", ["R", "Y", "Z", "ABGR"])
def test_record3ds_exr_with_any_channels(tmp_path, channels):
    shots = box_shots(3)
    write_record3d_exr(tmp_path / "EXR_RGBD", shots, channels)
    assert_shows(read(tmp_path), shots)


@pytest.mark.parametrize(("size", "cause"), [(4000, "not 60×34"), (65_000_000, "would unpack")])
def test_record3d_refuses_depth_of_the_wrong_size(tmp_path, size, cause):
    save(write_record3d(tmp_path, box_shots(3)) / "rgbd/0.depth", lzfse.compress(bytes(size)))
    with pytest.raises(ValueError, match=cause):
        read(tmp_path).photos[0].depth.read()


def test_record3d_stops_at_a_pose_in_another_order(tmp_path):
    with editing(write_record3d(tmp_path, box_shots(3)) / "metadata") as metadata:
        metadata["poses"][1] = np.roll(metadata["poses"][1], 3).tolist()
    with pytest.raises(PlanargsError, match=r"metadata, frame 1.*unit quaternion"):
        read(tmp_path)


@pytest.mark.parametrize("newer", [False, True])
def test_stray_points_into_the_video_as_it_is_stored(tmp_path, newer):
    shots = refocused(box_shots(3)) if newer else box_shots(3)
    capture = read(write_stray(tmp_path, shots, newer, rotation=90))
    assert_shows(capture, shots)
    assert [(p.name, p.frame, p.path, p.lens.width) for p in capture.photos] == [
        (f"00000{index}.jpg", index, tmp_path / "rgb.mp4", SIZE[0]) for index in range(3)
    ]


def test_strays_frames_keep_their_own_poses_after_a_lost_one(tmp_path):
    first, *rest = box_shots(5)
    photos = read(write_stray(tmp_path, [lost(first), *rest])).photos
    write_frames_at(photos[0].path, {photo.frame: tmp_path / photo.name for photo in photos})
    for index, photo in enumerate(photos):
        pixels = np.array(Image.open(tmp_path / photo.name), float)
        assert np.argmin([np.abs(pixels - shot.image).mean() for shot in rest]) == index


def test_stray_without_lidar_has_no_depth_or_no_poses(tmp_path):
    shots = box_shots(3)
    shutil.rmtree(write_stray(tmp_path, shots) / "depth")
    assert not find_scan(tmp_path).has_depth
    assert_shows(read(tmp_path), shots, depth=False)
    scan = find_scan(write_stray(tmp_path, [lost(shot) for shot in shots]))
    assert (scan.has_poses, scan.video) == (False, tmp_path / "rgb.mp4")


def test_stray_skips_poses_beyond_the_video(tmp_path):
    shots = box_shots(4)
    shutil.copy(
        write_stray(tmp_path / "a", shots[:3]) / "rgb.mp4", write_stray(tmp_path / "b", shots)
    )
    capture = read(tmp_path / "b")
    assert_shows(capture, shots[:3])
    assert capture.skipped == ["000003.jpg: the video ends before it"]


def test_stray_names_a_broken_video(tmp_path):
    save(write_stray(tmp_path, box_shots(3)) / "rgb.mp4", b"\0" * 100)
    with pytest.raises(PlanargsError, match=r"rgb\.mp4 is not a video"):
        read(tmp_path)
