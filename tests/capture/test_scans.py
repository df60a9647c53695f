"""What holds for every export."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from capture import scan_writers as writers
from capture.scan_samples import WRITERS, assert_shows, box_shots, lost, noting, read, shots_for
from capture.scan_writers import save

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.files import MARKER
from planargs.capture.scans.layouts import find_scan, scan_files
from planargs.capture.sensor import read_sensor_depth
from planargs.core.errors import PlanargsError

WITH_DEPTH = [kind for kind in WRITERS if kind != "ScanNet++ DSLR"]
every_kind = pytest.mark.parametrize("kind", WRITERS)


def written(kind, folder, count=12):
    shots = shots_for(kind, count)
    WRITERS[kind](folder, shots)
    return shots


def text_files(folder):
    paths = sorted(folder.rglob("*"))
    return [p for p in paths if p.suffix in (".txt", ".csv", ".json") or p.name == "metadata"]


@every_kind
def test_gives_the_poses_lenses_and_depth_in_order(tmp_path, kind):
    shots = written(kind, tmp_path)
    scan, capture = find_scan(tmp_path), read(tmp_path)
    assert scan.kind == kind.removesuffix(" EXR") and capture.source.startswith(scan.kind)
    assert (scan.has_poses, scan.has_depth) == (True, kind in WITH_DEPTH)
    assert capture.metric and not capture.skipped
    assert_shows(capture, shots, scan.has_depth)


@pytest.mark.parametrize("kind", [kind for kind in WITH_DEPTH if kind != "Stray Scanner"])
def test_gives_the_clean_scene_in_metres(tmp_path, kind):
    shots = written(kind, tmp_path / "scan", 6)
    captures = (
        read_capture(tmp_path / "scan"),
        read_capture(writers.write_nerfstudio(tmp_path / "clean", shots)),
    )
    scene, clean = map(build_scene, captures)
    assert scene.metric and len(scene.views) == 6
    assert scene.frame.unit == pytest.approx(clean.frame.unit, rel=1e-3)
    for view, expected in zip(scene.views, clean.views, strict=True):
        assert np.array_equal(view.image, expected.image) and view.mask is None
        np.testing.assert_allclose(
            view.camera.world_rays(), expected.camera.world_rays(), atol=1e-5
        )
        np.testing.assert_allclose(view.camera.centre, expected.camera.centre, atol=1e-3)
    for index, estimate in read_sensor_depth(captures[0], scene).items():
        np.testing.assert_allclose(
            estimate.values * scene.frame.unit, shots[index].depth, atol=1e-3
        )


@every_kind
def test_files_as_other_systems_save_them(tmp_path, kind):
    shots = written(kind, tmp_path, 4)
    for path in text_files(tmp_path):
        text = "\n" + path.read_text().replace("\n", " \n\n")
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        save(path.with_name(f"._{path.name}"), b"\0\5\26\7")
        if path.suffix == ".png" or (path.suffix == ".jpg" and kind != "MuSHRoom"):
            path.rename(path.with_suffix(path.suffix.upper()))
    capture = read(tmp_path)
    assert_shows(capture, shots, kind in WITH_DEPTH)
    assert not capture.skipped


@pytest.mark.parametrize("kind", ["Polycam", "Record3D", "Stray Scanner"])
def test_the_lowest_confidence_is_dropped(tmp_path, kind):
    levels = np.random.default_rng(0).integers(0, 3, (34, 60))
    shots = [replace(shot, confidence=levels) for shot in box_shots(3)]
    assert_shows(read(WRITERS[kind](tmp_path, shots)), shots)


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if "++" not in kind])
def test_a_frame_whose_tracking_was_lost_is_skipped(tmp_path, kind):
    first, second, *rest = shots_for(kind, 5)
    capture = read(WRITERS[kind](tmp_path, [first, lost(second), *rest]))
    assert_shows(capture, [first, *rest])
    assert len(capture.skipped) == 1 and "the pose is not finite" in capture.skipped[0]


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind != "Stray Scanner"])
def test_a_missing_photo_is_skipped(tmp_path, kind):
    shots = written(kind, tmp_path, 5)
    read(tmp_path).photos[1].path.unlink()
    capture = read(tmp_path)
    assert_shows(capture, shots[:1] + shots[2:], kind in WITH_DEPTH)
    assert len(capture.skipped) == 1 and "the file is missing" in capture.skipped[0]


@pytest.mark.parametrize("kind", ["Polycam", "Record3D", "ScanNet", "ScanNet++ DSLR", "MuSHRoom"])
def test_a_photo_without_a_pose_is_listed(tmp_path, kind):
    shots = written(kind, tmp_path, 3)
    path = read(tmp_path).photos[0].path
    shutil.copy(path, path.with_name("77.jpg"))
    capture = read(tmp_path)
    assert_shows(capture, shots, kind in WITH_DEPTH)
    assert capture.skipped == ["77.jpg: no pose"]


@pytest.mark.parametrize("kind", WITH_DEPTH)
def test_bad_depth_costs_only_itself(tmp_path, kind, capfd):
    shots = written(kind, tmp_path, 4)
    gone, cut, empty, _ = (photo.depth.path for photo in read(tmp_path).photos)
    gone.unlink()
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    empty.write_bytes(b"")
    photos = read(tmp_path).photos
    assert photos[0].depth is None
    for photo in photos[1:3]:
        with pytest.raises((OSError, ValueError)):
            photo.depth.read()
    np.testing.assert_allclose(photos[3].depth.read(), shots[3].depth, atol=1e-3)
    assert capfd.readouterr() == ("", "")


@every_kind
def test_a_damaged_text_file_is_named_or_not_needed(tmp_path, kind):
    shots, named = written(kind, tmp_path, 3), 0
    for path in text_files(tmp_path):
        good = path.read_bytes()
        for bad in (b"[1, 2", b"[]", b"\xff\xfe\0", b'{"poses": 3, "frames": 3, "test": 3}'):
            path.write_bytes(bad)
            try:
                assert_shows(read(tmp_path), shots, kind in WITH_DEPTH)
            except PlanargsError as error:
                assert path.name in str(error)
                named += 1
        path.write_bytes(good)
    assert named >= 4


@every_kind
def test_the_listed_files_are_all_that_is_read(tmp_path, kind):
    shots = written(kind, tmp_path / "scan", 3)
    save(tmp_path / "scan/notes.txt", "")
    files = scan_files(find_scan(tmp_path / "scan"))
    assert len(set(files)) == len(files) and tmp_path / "scan/notes.txt" not in files
    for path in files:
        save(tmp_path / "copy" / path.relative_to(tmp_path / "scan"), path.read_bytes())
    assert_shows(read(tmp_path / "copy"), shots, kind in WITH_DEPTH)


@every_kind
def test_is_found_from_inside_and_through_a_wrapping_folder(tmp_path, kind, monkeypatch):
    shots = written(kind, tmp_path / "my scan", 3)
    save(tmp_path / "output" / MARKER, "")
    save(tmp_path / "__MACOSX/._my scan", "")
    scan = find_scan(tmp_path)
    assert scan == find_scan(tmp_path / "my scan") == find_scan(scan.root)
    monkeypatch.chdir(scan.root)
    assert_shows(read(tmp_path.relative_to(tmp_path)), shots, kind in WITH_DEPTH)


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("Polycam", "keyframes/cameras"),
        ("Polycam", "keyframes/images"),
        ("Record3D", "metadata"),
        ("Record3D EXR", "metadata.json"),
        ("Stray Scanner", "odometry.csv"),
        ("Stray Scanner", "rgb.mp4"),
        ("ScanNet", "pose"),
        ("ScanNet", "color"),
        ("ScanNet", "intrinsic/intrinsic_color.txt"),
        ("ScanNet++ DSLR", "dslr/colmap"),
        ("ScanNet++ DSLR", "dslr/resized_images"),
        ("ScanNet++ iPhone", "iphone/colmap"),
        ("Replica", "traj.txt"),
        ("MuSHRoom", "iphone/long_capture/transformations*.json"),
    ],
)
def test_half_an_export_stops(tmp_path, kind, part):
    written(kind, tmp_path, 3)
    for path in list(tmp_path.glob(part)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    name = part.split("/")[-1].replace("*", "")
    with pytest.raises(PlanargsError, match=rf"without its {name}.*Copy the whole export"):
        find_scan(tmp_path)


def test_half_an_export_leaves_a_folder_with_its_own_poses_alone(tmp_path):
    written("Replica", tmp_path, 3)
    (tmp_path / "traj.txt").unlink()
    assert find_scan(writers.write_nerfstudio(tmp_path, box_shots(3))) is None


@pytest.mark.parametrize(
    "names",
    [
        "images/1.jpg depth/1.png",
        "images/a.jpg cameras/a.json depth/a.png",
        "rgb/1.jpg metadata.json",
        "color/1.jpg depth/1.png",
        "results/frame1.jpg",
        "iphone/IMG_1.jpg dslr/DSC1.JPG",
        "keyframes/1.jpg",
        "resized_images/1.jpg",
        "rgb.mp4",
        "images/1.jpg transformations.json",
    ],
)
def test_plain_photos_are_no_scan(tmp_path, names):
    for name in names.split():
        save(tmp_path / name, "{}")
    assert noting(find_scan, tmp_path) == (None, [])


def test_finding_imports_nothing_heavy():
    code = "import sys, planargs.capture.scans.layouts; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numba", "cv2", "scipy", "av", "PIL", "pycolmap"} & set(loaded)
