import struct
import sys

import numpy as np
import pycolmap
import pytest
from capture import samples
from capture.samples import NAMES, assert_is_sample, write_colmap_scene, write_model, write_photos

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.colmap_export import write_colmap
from planargs.capture.files import MARKER
from planargs.core.errors import PlanargsError


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("place", [".", "sparse", "sparse/3", "colmap/sparse/0"])
def test_reads_what_pycolmap_wrote(tmp_path, place, text):
    write_photos(tmp_path / "images")
    write_model(tmp_path / place, text=text, tracks=[(0, 1), (1, 3)])
    capture = read_capture(tmp_path)
    assert_is_sample(capture)
    seen = {name: capture.points.positions[i] for name, i in capture.points.seen_in.items()}
    np.testing.assert_allclose(seen["1.png"], samples.POINTS[:1])
    np.testing.assert_allclose(seen["10.png"], samples.POINTS[1:2])
    assert [len(seen[name]) for name in NAMES] == [1, 2, 0, 1]


def test_binary_wins_over_text(tmp_path):
    write_colmap_scene(tmp_path)
    write_model(tmp_path / "sparse/0", text=True, lens=("SIMPLE_PINHOLE", (9, 9, 9)))
    assert_is_sample(read_capture(tmp_path))


def test_takes_the_largest_model_but_never_our_own(tmp_path):
    write_photos(tmp_path / "images")
    write_model(tmp_path / "sparse/0", NAMES[:3])
    write_model(tmp_path / "sparse/1")
    write_model(tmp_path / "colmap/sparse", (*NAMES, "11.png"))
    (tmp_path / "colmap" / MARKER).touch()
    capture = read_capture(tmp_path)
    assert_is_sample(capture)
    assert capture.source == "COLMAP binary model in sparse/1, the largest of 2"


@pytest.mark.parametrize("text", [False, True])
def test_awkward_names(tmp_path, text):
    names = ("a/1.jpg", "a/1.png", "b/1.jpg", "küche 2. OG 7.JPG")
    assert_is_sample(read_capture(write_colmap_scene(tmp_path, names, text=text)), names)


@pytest.mark.parametrize("keypoints", ["kept", "blank", "dropped"])
def test_text_saved_by_an_editor(tmp_path, keypoints):
    write_colmap_scene(tmp_path, text=True)
    for path in (tmp_path / "sparse/0").iterdir():
        lines = path.read_text().splitlines()
        if keypoints != "kept":
            lines = ["" if line.startswith("1.5") else line for line in lines]
        if keypoints == "dropped":
            lines = filter(None, lines)
        path.write_bytes(" \r\n".join([*lines, "", ""]).encode("utf-8-sig"))
    assert_is_sample(read_capture(tmp_path))


def test_lists_what_it_skips(tmp_path):
    write_colmap_scene(tmp_path, (*NAMES, "gone.png", "junk.png"))
    (tmp_path / "images/gone.png").rename(tmp_path / "images/unposed.png")
    (tmp_path / "images/junk.png").write_bytes(b"")
    (tmp_path / "images/._1.png").write_bytes(b"")
    capture = read_capture(tmp_path)
    assert_is_sample(capture)
    assert capture.skipped == [
        "gone.png: the file is missing",
        "junk.png: not a readable image",
        "unposed.png: no pose",
    ]


def test_shrunk_copies_scale_the_lens_per_axis(tmp_path):
    write_model(tmp_path / "sparse", size=(129, 97))
    write_photos(tmp_path / "images_2")
    expected = np.multiply(samples.PINHOLE, (64 / 129, 48 / 97) * 2)
    np.testing.assert_allclose(read_capture(tmp_path).photos[0].lens.params, expected)


def test_turned_photos_stop(tmp_path):
    write_colmap_scene(tmp_path, size=(48, 64))
    with pytest.raises(PlanargsError, match=r"1\.png is 64×48, but its camera is 48×64"):
        read_capture(tmp_path)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
def test_a_damaged_binary_file_is_named(tmp_path, name, capfd):
    path = write_colmap_scene(tmp_path) / "sparse/0" / name
    whole = path.read_bytes()
    cuts = [whole[:end] for end in np.linspace(0, len(whole) - 1, 20, dtype=int)]
    for damaged in (*cuts, struct.pack("<Q", 2**60) + whole[8:], bytes(len(whole)), b"<html>" * 99):
        path.write_bytes(damaged)
        with pytest.raises(PlanargsError, match=name):
            read_capture(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("cameras.txt", "7 WIDE 64 48 60", "cameras.txt, line 1: .* WIDE is unknown"),
        ("cameras.txt", "7 PINHOLE 64 48 60 32 24", "takes 4 parameters"),
        ("cameras.txt", "7 PINHOLE 64 48 0 0 32 24", "impossible"),
        ("cameras.txt", "7 EQUIRECTANGULAR 64 32 64 32", "panoramas"),
        ("cameras.txt", "8 PINHOLE 64 48 60 60 32 24", "uses camera 7"),
        ("images.txt", "1 1 0 0 0 nan 0 0 7 1.png", "pose of 1.png"),
        ("images.txt", "1 0 0 0 0 0 0 0 7 1.png", "pose of 1.png"),
        ("images.txt", "1 1 0 0 0 0 0 0 7 1.png", "too few usable views: 1"),
        ("points3D.txt", "1 0.5 0.2", "points3D.txt, line 1: expected"),
    ],
)
def test_a_wrong_text_line_is_explained(tmp_path, name, line, message):
    (write_colmap_scene(tmp_path, text=True) / "sparse/0" / name).write_text(line)
    with pytest.raises(PlanargsError, match=message):
        read_capture(tmp_path)


def test_half_a_model_names_the_missing_file(tmp_path):
    (write_colmap_scene(tmp_path) / "sparse/0/cameras.bin").unlink()
    with pytest.raises(PlanargsError, match=r"cameras\.bin is missing"):
        read_capture(tmp_path)


def test_export_gives_back_the_users_cameras(tmp_path):
    lens = ("OPENCV", (*samples.PINHOLE, -0.1, 0.01, 0.002, 0.001))
    capture = read_capture(write_colmap_scene(tmp_path / "scene", lens=lens))
    write_colmap(tmp_path / "sparse", capture, build_scene(capture, 1000, holdout=4))

    model = pycolmap.Reconstruction(tmp_path / "sparse")
    assert model.num_images() == 3
    for index, name in enumerate(NAMES[1:], start=1):
        image = model.find_image_with_name(name)
        np.testing.assert_allclose(
            image.cam_from_world().matrix(), samples.pose(index)[:3], atol=1e-9
        )
        assert (image.camera.model_name, tuple(image.camera.params)) == lens
        assert (image.camera.width, image.camera.height) == samples.SIZE
    points = [model.points3D[number].xyz for number in sorted(model.points3D)]
    np.testing.assert_allclose(points, samples.POINTS)
    assert all(path.suffix == ".bin" for path in (tmp_path / "sparse").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_model_that_the_disk_cut_short_is_never_exported(tmp_path):
    import resource

    capture = read_capture(samples.write_colmap_scene(tmp_path))
    scene, limits = build_scene(capture), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="No space"):
            write_colmap(tmp_path / "exported", capture, scene)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "exported").iterdir())
