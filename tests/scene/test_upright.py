from dataclasses import replace

import numpy as np
import pytest
from capture import samples, scan_samples
from PIL import ExifTags, Image, ImageOps
from scipy.spatial.transform import Rotation

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.scene.regions import Box, Regions
from planargs.scene.scene import load_scene, save_scene
from planargs.scene.upright import turned, upright


@pytest.mark.parametrize("tag", [1, 3, 6, 8])
def test_an_upright_view_is_what_a_viewer_shows_and_sees_the_same_rays(tmp_path, tag):
    path = samples.write_colmap_scene(tmp_path) / "images/1.png"
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    Image.fromarray(samples.pixels(0)).save(path, exif=exif)
    save_scene(tmp_path / "scene.npz", build_scene(read_capture(tmp_path)))
    scene = load_scene(tmp_path / "scene.npz")
    stored, shown = scene.views[0], upright(scene).views[0]
    np.testing.assert_array_equal(stored.image, samples.pixels(0))
    np.testing.assert_array_equal(shown.image, ImageOps.exif_transpose(Image.open(path)))
    rays = np.rot90(stored.camera.world_rays(), stored.turns)
    np.testing.assert_allclose(shown.camera.world_rays(), rays, atol=1e-6)
    np.testing.assert_allclose(shown.camera.centre, stored.camera.centre)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_phone_scan_is_upright_when_gravity_points_down(tmp_path, degrees):
    roll = np.eye(4)
    roll[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    shots = scan_samples.box_shots()
    shots = [replace(shot, world_from_camera=roll @ shot.world_from_camera) for shot in shots]
    scan_samples.WRITERS["Record3D"](tmp_path, shots)
    for view in upright(build_scene(read_capture(tmp_path))).views:
        assert view.camera.rotation[1] @ (0, -1, 0) > 0.9


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_boxes_turn_with_their_regions(turns):
    label = np.zeros((10, 20), np.int16)
    label[1:4, 2:10] = 1
    regions = turned(Regions(label, ["door"], [Box("door", 0.1, 0.1, 0.5, 0.4)]), turns)
    (rows, columns), (height, width) = regions.label.nonzero(), regions.label.shape
    box = regions.boxes[0]
    assert (box.left * width, box.right * width) == pytest.approx((min(columns), max(columns) + 1))
    assert (box.top * height, box.bottom * height) == pytest.approx((min(rows), max(rows) + 1))
