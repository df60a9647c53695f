import json
from pathlib import Path

import numpy as np
import pytest
from capture import samples
from capture.samples import assert_is_sample, editing, write_transforms_scene
from capture.scan_samples import assert_shows, box_shots, noting
from capture.scan_writers import write_nerfstudio

from planargs.capture.capture import read_capture
from planargs.core.errors import PlanargsError


def test_reads_opengl_poses_in_natural_order(tmp_path):
    assert_is_sample(read_capture(write_transforms_scene(tmp_path)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_on_windows(tmp_path, encoding):
    path = write_transforms_scene(tmp_path) / "transforms.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert_is_sample(read_capture(tmp_path))


def test_instant_ngp_spelling(tmp_path):
    write_transforms_scene(tmp_path, w=64.0, h=48.0, k1=0, is_fisheye=False, camera_angle_x=1.0)
    with editing(tmp_path / "transforms.json") as document:
        for frame in document["frames"]:
            frame["file_path"] = ".\\" + frame["file_path"].replace("/", "\\")
    assert_is_sample(read_capture(tmp_path))


def test_a_frame_overrides_the_global_lens(tmp_path):
    with editing(write_transforms_scene(tmp_path) / "transforms.json") as document:
        document["frames"][0]["fl_x"] = 99
    assert [photo.lens.params[0] for photo in read_capture(tmp_path).photos] == [60, 60, 60, 99]


@pytest.mark.parametrize(
    ("settings", "model", "terms"),
    [
        ({"k1": 0.1, "p2": 0.02}, "OPENCV", (0.1, 0, 0, 0.02)),
        ({"k1": 0.1, "k3": 0.3}, "FULL_OPENCV", (0.1, 0, 0, 0, 0.3, 0, 0, 0)),
        ({"camera_model": "OPENCV_FISHEYE", "k3": 0.3}, "OPENCV_FISHEYE", (0, 0, 0.3, 0)),
        ({"is_fisheye": True}, "OPENCV_FISHEYE", (0, 0, 0, 0)),
    ],
)
def test_the_camera_model_says_what_k_means(tmp_path, settings, model, terms):
    lens = read_capture(write_transforms_scene(tmp_path, **settings)).photos[0].lens
    assert (lens.model, lens.params) == (model, (*samples.PINHOLE, *terms))


def test_blender_layout_keeps_its_split(tmp_path):
    path = write_transforms_scene(tmp_path) / "transforms.json"
    frames = json.loads(path.read_text())["frames"]
    path.unlink()
    for frame in frames:
        frame["file_path"] = "./" + frame["file_path"].removesuffix(".png")
    for split, chosen in (("test", frames[:1]), ("train", frames[1:])):
        document = {"camera_angle_x": np.pi / 2, "frames": chosen}
        (tmp_path / f"transforms_{split}.json").write_text(json.dumps(document))
    photos = read_capture(tmp_path).photos
    assert [photo.held_out for photo in photos] == [False, False, False, True]
    np.testing.assert_allclose(photos[0].lens.params, (32, 32, 32, 24))


def test_its_frame_wins_over_a_colmap_model(tmp_path):
    write_transforms_scene(tmp_path, applied_transform=np.eye(4)[[1, 0, 2]].tolist())
    samples.write_model(tmp_path / "colmap/sparse/0", samples.NAMES[::-1])
    capture = read_capture(tmp_path)
    assert_is_sample(capture)
    assert "not the COLMAP model" in capture.source


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m * (-1, 1, 1, 1), "mirrored"),
        (lambda m: m * (2, 2, 2, 1), "not rigid"),
        (lambda m: m * np.nan, "not finite"),
        (lambda m: m.T, "transposed"),
        (lambda m: m[:2], "not a 4×4"),
    ],
)
def test_a_bad_pose_stops(tmp_path, change, message):
    with editing(write_transforms_scene(tmp_path) / "transforms.json") as document:
        frame = document["frames"][0]
        frame["transform_matrix"] = change(np.array(frame["transform_matrix"])).tolist()
    with pytest.raises(PlanargsError, match=rf"transforms\.json, frame images/10\.png.*{message}"):
        read_capture(tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"camera_model": "EQUIRECTANGULAR"}, "panoramas"),
        ({"fl_x": None, "fl_y": None}, "no focal length"),
        ({"fl_x": None, "camera_angle_x": 60}, "radians"),
        ({"cx": "30,5"}, "not a number"),
        ({"fl_x": -60}, "impossible"),
    ],
)
def test_a_bad_lens_stops(tmp_path, settings, message):
    with pytest.raises(PlanargsError, match=message):
        read_capture(write_transforms_scene(tmp_path, **settings))


@pytest.mark.parametrize("text", ["", '{"frames": [', "[]", '{"frames": [3]}'])
def test_a_broken_file_is_named(tmp_path, text):
    (tmp_path / "transforms.json").write_text(text)
    with pytest.raises(PlanargsError, match=r"transforms\.json"):
        read_capture(tmp_path)


def test_one_photo_with_two_poses_stops(tmp_path):
    with editing(write_transforms_scene(tmp_path) / "transforms.json") as document:
        document["frames"][0]["file_path"] = "./images/1.png"
    with pytest.raises(PlanargsError, match=r"1\.png has 2 poses"):
        read_capture(tmp_path)


def test_applied_transform_is_already_in_the_poses(tmp_path):
    applied = [[0, 1, 0, 0.5], [1, 0, 0, 0], [0, 0, -1, 2]]
    capture = read_capture(write_transforms_scene(tmp_path, applied_transform=applied))
    assert_is_sample(capture)
    assert not capture.metric


def test_blank_lines_and_trailing_spaces(tmp_path):
    path = write_transforms_scene(tmp_path) / "transforms.json"
    path.write_text("\n" + path.read_text().replace("\n", " \n\n"))
    assert_is_sample(read_capture(tmp_path))


def naming(folder, key, pattern):
    """Give each frame of the sample a file, named after its photo."""
    with editing(write_transforms_scene(folder) / "transforms.json") as document:
        for frame in document["frames"]:
            frame[key] = pattern.format(Path(frame["file_path"]).stem)


def test_depth_is_in_millimetres_with_0_unknown(tmp_path):
    shots = box_shots(3)
    capture = read_capture(write_nerfstudio(tmp_path, shots))
    assert_shows(capture, shots)
    assert not capture.metric


@pytest.mark.parametrize(
    "values",
    [
        np.uint16([[0, 1500], [65535, 250]]),
        np.float32([[np.nan, 1500], [-1, 250]])[..., None],
        np.float16([[np.inf, 1.5], [0, 0.25]]),
    ],
)
def test_depth_arrays_are_millimetres_unless_they_cannot_be(tmp_path, values):
    naming(tmp_path, "depth_file_path", "{}.npy")
    np.save(tmp_path / "1.npy", values)
    assert read_capture(tmp_path).photos[0].depth.read().tolist() == [[0, 1.5], [0, 0.25]]


def test_a_picture_of_depth_is_refused(tmp_path):
    naming(tmp_path, "depth_file_path", "images/{}.png")
    with pytest.raises(ValueError, match="no depth map"):
        read_capture(tmp_path).photos[0].depth.read()


def test_instant_ngps_depth_has_no_known_unit_and_is_not_read(tmp_path):
    naming(tmp_path, "depth_path", "images/{}.png")
    assert all(photo.depth is None for photo in read_capture(tmp_path).photos)


@pytest.mark.parametrize("place", ["maps", "maps_2", "maps_8"])
def test_masks_and_depth_with_backslashes_and_in_shrunk_copies(tmp_path, place):
    samples.write_photos(tmp_path / place)
    expected = [tmp_path / place / name for name in samples.NAMES]
    naming(tmp_path, "mask_path", ".\\maps\\{}.png")
    assert [photo.mask for photo in read_capture(tmp_path).photos] == expected
    naming(tmp_path, "depth_file_path", ".\\maps\\{}.png")
    assert [photo.depth.path for photo in read_capture(tmp_path).photos] == expected


def test_a_missing_mask_leaves_its_view_unmasked_with_one_note(tmp_path):
    naming(tmp_path, "mask_path", "cut/{}.png")
    samples.write_photos(tmp_path / "cut", samples.NAMES[:2])
    capture, notes = noting(read_capture, tmp_path)
    assert [photo.mask is None for photo in capture.photos] == [False, False, True, True]
    assert len(notes) == 1 and "2 of 4" in notes[0] and "cut/10.png" in notes[0]
