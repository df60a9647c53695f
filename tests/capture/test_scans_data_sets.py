"""What is particular to ScanNet, ScanNet++, Replica and MuSHRoom."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from capture import scan_writers as writers
from capture.scan_samples import LENS, SIZE, assert_shows, box_shots, look, read, shots_for
from capture.scan_writers import save

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.scans.layouts import find_scan, scan_files
from planargs.capture.sensor import read_sensor_depth
from planargs.core.errors import PlanargsError


def test_scannets_depth_is_seen_through_its_own_lens(tmp_path):
    wider, shots = (130.0, 131.0, 157.0, 123.0), box_shots(4)
    seen = [replace(s, depth=look(s.world_from_camera, wider, (320, 240))[1]) for s in shots]
    capture = read_capture(writers.write_scannet(tmp_path, seen, wider))
    scene = build_scene(capture)
    depth = read_sensor_depth(capture, scene)[2].values * scene.frame.unit
    np.testing.assert_allclose(depth, look(shots[2].world_from_camera, LENS, SIZE)[1], rtol=0.02)


def test_scannets_intrinsics_may_lie_at_the_top(tmp_path):
    shots = box_shots(3)
    for path in list(writers.write_scannet(tmp_path, shots).glob("intrinsic/*")):
        path.rename(tmp_path / path.name)
    assert_shows(read(tmp_path), shots)


def test_scannets_photos_may_be_shrunk_from_their_usual_size(tmp_path):
    shots = box_shots(3)
    full = np.multiply(LENS, np.tile(np.divide((1296, 968), SIZE), 2))
    assert_shows(read_lens(tmp_path, shots, full), shots, depth=False)
    with pytest.raises(PlanargsError, match=r"intrinsic_color\.txt.*resized or cropped"):
        read_lens(tmp_path, shots, 2 * full)


def read_lens(folder, shots, lens):
    writers.write_scannet(folder, [replace(shot, lens=lens) for shot in shots])
    shutil.rmtree(folder / "depth")
    return read(folder)


def test_scannet_reads_a_lost_pose_as_windows_prints_it(tmp_path):
    save(writers.write_scannet(tmp_path, box_shots(3)) / "pose/1.txt", ("-1.#INF " * 4 + "\n") * 4)
    assert read(tmp_path).skipped == ["1.jpg: the pose is not finite"]


def test_scannet_stops_at_a_mirrored_pose(tmp_path):
    np.savetxt(writers.write_scannet(tmp_path, box_shots(3)) / "pose/1.txt", np.diag([-1, 1, 1, 1]))
    with pytest.raises(PlanargsError, match=r"1\.txt: the pose is mirrored"):
        read(tmp_path)


def test_a_packed_scannet_scan_stops(tmp_path):
    save(tmp_path / "scene0000_00.sens", b"\4")
    with pytest.raises(PlanargsError, match=r"scene0000_00\.sens is a packed.*SensReader"):
        find_scan(tmp_path)


def test_scannetpp_dslr_has_a_fisheye_masks_and_a_test_list(tmp_path):
    terms = (-0.03, 0.01, 0.002, -0.001)
    writers.write_scannetpp_dslr(tmp_path, box_shots(5), test=[1, 4], fisheye=terms)
    photos = read_capture(tmp_path).photos
    assert [photo.held_out for photo in photos] == [False, True, False, False, True]
    assert (photos[0].lens.model, photos[0].lens.params) == ("OPENCV_FISHEYE", (*LENS, *terms))
    assert photos[2].mask == tmp_path / "dslr/resized_anon_masks/DSC00002.png"


def test_scannetpp_stays_in_the_frame_of_its_mesh(tmp_path):
    shots = box_shots(3)
    root = writers.write_scannetpp_dslr(tmp_path, shots) / "dslr"
    shutil.copy(root / "nerfstudio/transforms.json", root)
    assert find_scan(root).beats_model
    assert_shows(read_capture(root), shots, depth=False)


def test_scannetpp_takes_the_dslr_unless_given_the_iphone(tmp_path):
    writers.write_scannetpp_iphone(
        writers.write_scannetpp_dslr(tmp_path, box_shots(3)), box_shots(4)
    )
    assert read_capture(tmp_path).source.startswith("ScanNet++ DSLR")
    capture = read_capture(tmp_path / "iphone")
    assert capture.metric and len(capture.photos) == 4


@pytest.mark.parametrize(
    ("gone", "named"), [("rgb depth", "rgb.mkv"), ("rgb", "rgb.mkv"), ("depth", "depth.bin")]
)
def test_scannetpp_iphone_that_is_still_packed_stops(tmp_path, gone, named):
    root = writers.write_scannetpp_iphone(tmp_path, box_shots(3)) / "iphone"
    save(root / "rgb.mkv", b"\0")
    save(root / "depth.bin", b"\0")
    assert find_scan(tmp_path).has_depth
    for name in gone.split():
        shutil.rmtree(root / name)
    for folder in (tmp_path, root):
        with pytest.raises(PlanargsError, match=f"{named} is still packed. Unpack"):
            find_scan(folder)


def test_scannetpp_iphones_frames_without_a_pose_are_no_input(tmp_path):
    files = scan_files(find_scan(writers.write_scannetpp_iphone(tmp_path, box_shots(3))))
    save(tmp_path / "iphone/rgb/frame_000001.jpg", b"")
    assert scan_files(find_scan(tmp_path)) == files and not read(tmp_path).skipped


def test_replicas_centre_is_half_a_pixel_past_the_stated_one(tmp_path):
    lens = read(writers.write_replica(tmp_path, shots_for("Replica", 3))).photos[0].lens
    assert (lens.width, lens.height, lens.params) == (1200, 680, (600, 600, 600, 340))


@pytest.mark.parametrize("all_lines", [True, False])
def test_replica_with_every_third_frame(tmp_path, all_lines):
    shots = shots_for("Replica")
    for path in writers.write_replica(tmp_path, shots).glob("results/*"):
        if int(path.stem[5:]) % 3:
            path.unlink()
    lines = (tmp_path / "traj.txt").read_text().splitlines(keepends=True)
    save(tmp_path / "traj.txt", "".join(lines if all_lines else lines[::3]))
    assert_shows(read(tmp_path), shots[::3])


def test_replica_names_a_line_that_is_cut_short(tmp_path):
    path = writers.write_replica(tmp_path, shots_for("Replica", 3)) / "traj.txt"
    save(path, path.read_text()[:-8])
    with pytest.raises(PlanargsError, match=r"traj\.txt, line 3: 14 values, and not 16"):
        read(tmp_path)


def test_mushroom_says_which_capture_it_takes(tmp_path):
    names = [f"{d}/{n}_capture" for d in ("iphone", "kinect") for n in ("long", "short")]
    for count, name in enumerate(names, 3):
        writers.write_mushroom(tmp_path, box_shots(count), name)
    for given, taken in ((".", 0), ("iphone", 0), (names[1], 1), ("kinect", 2), (names[3], 3)):
        capture = read(tmp_path / given)
        assert capture.source == f"MuSHRoom {names[taken]}"
        assert_shows(capture, box_shots(3 + taken))


def test_mushroom_holds_out_its_test_list(tmp_path):
    photos = read(writers.write_mushroom(tmp_path, box_shots(4), test=[0, 2])).photos
    assert [photo.held_out for photo in photos] == [True, False, True, False]


def test_mushroom_falls_back_on_colmaps_poses_and_then_on_the_kinects(tmp_path):
    shots, name = box_shots(3), "kinect/long_capture"
    root = writers.write_mushroom(tmp_path, shots, name) / name
    (root / "transformations.json").unlink()
    capture = read(root)
    assert not capture.metric and "transformations_colmap.json" in capture.source
    centre = np.linalg.inv(capture.photos[1].camera_from_world)[:3, 3]
    np.testing.assert_allclose(centre, 2 * shots[1].world_from_camera[:3, 3])

    (root / "transformations_colmap.json").unlink()
    shutil.copytree(
        writers.write_scannet(tmp_path / "other", shots) / "intrinsic", root / "intrinsic"
    )
    assert read(root).metric
    assert_shows(read(root), shots)
