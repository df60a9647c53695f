import subprocess
import sys

import pytest
from capture import samples

from planargs.capture.capture import read_capture
from planargs.capture.files import MARKER
from planargs.capture.forms import input_files, recognise
from planargs.core.errors import PlanargsError


def test_lists_the_model_and_photos_and_nothing_else(tmp_path):
    samples.write_colmap_scene(tmp_path)
    expected = {tmp_path / "images" / name for name in samples.NAMES}
    expected |= {tmp_path / f"sparse/0/{part}.bin" for part in ("cameras", "images", "points3D")}
    samples.write_colmap_scene(tmp_path / "results")
    (tmp_path / "results" / MARKER).touch()
    samples.write_photos(
        tmp_path,
        ["truth/depth.png", ".thumbnails/1.png", "images/._1.png", "renders/screenshot.png"],
    )
    (tmp_path / "notes.txt").touch()
    assert sorted(input_files(recognise(tmp_path))) == sorted(expected)


def test_lists_photos_named_outside_the_folder(tmp_path):
    path = samples.write_transforms_scene(tmp_path) / "transforms.json"
    with samples.editing(path) as document:
        for frame in document["frames"]:
            frame["file_path"] = "../" + frame["file_path"]
    (tmp_path / "poses").mkdir()
    path = path.rename(tmp_path / "poses" / path.name)
    photos = [photo.path for photo in read_capture(path.parent).photos]
    assert {photo.resolve() for photo in photos} == set((tmp_path / "images").resolve().iterdir())
    assert set(input_files(recognise(path.parent))) == {path, *photos}


@pytest.mark.parametrize("read", [recognise, read_capture])
def test_a_missing_folder_is_named(tmp_path, read):
    with pytest.raises(PlanargsError, match="nowhere does not exist"):
        read(tmp_path / "nowhere")


def test_imports_nothing_heavy():
    code = "import sys, planargs.capture.forms; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"PIL", "av", "cv2", "numba", "open3d", "pycolmap", "scipy", "torch"} & set(modules)
