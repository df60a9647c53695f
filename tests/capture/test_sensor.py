from dataclasses import replace

import numpy as np
import pytest
from capture.scan_samples import look
from PIL import Image
from scipy.spatial.transform import Rotation

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.data import Capture, Photo, Points, SensorDepth
from planargs.capture.lens import Lens
from planargs.capture.sensor import read_sensor_depth
from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening
from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.synthetic.phone_depth import Flaws, add_phone_depth

LENS = Lens("PINHOLE", 120, 90, (90.0, 92.0, 58.0, 46.0))
HALF_SIDES = (2.0, 1.3, 2.5)


def bare_box(folder, step=0.15, lens=LENS, depth_lens=None):
    """Grey photos of a box, with exact depth."""
    Image.new("RGB", (lens.width, lens.height), "grey").save(folder / "grey.png")
    photos, own = [], depth_lens or lens
    for index in range(10):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("YX", [0.2 * index, 0.3 * np.sin(index)]).as_matrix()
        pose[:3, 3] = np.array([index - 4, np.cos(index), 0.5 * index]) * step + 0.1
        depth = look(pose, own.params, (own.width, own.height))[1].astype(np.float32)
        sensed = SensorDepth(folder / f"{index}.depth", depth.copy, depth_lens)
        photos.append(
            Photo(f"{index}.png", folder / "grey.png", lens, np.linalg.inv(pose), depth=sensed)
        )
    return Capture(folder, "a scan", photos, Points(), [], metric=True)


def off_the_box(scene, points):
    return np.abs((np.abs(scene.frame.to_input(points)) - HALF_SIDES).max(axis=-1))


@pytest.mark.parametrize("step", [0.15, 0], ids=["walking", "on one spot"])
def test_a_scan_of_bare_walls_takes_its_points_from_the_sensor(tmp_path, step):
    capture = bare_box(tmp_path, step)
    scene = build_scene(capture)
    assert scene.metric
    assert len(scene.points) > 1000
    assert off_the_box(scene, scene.points).max() < 1e-4
    medians = [np.median(photo.depth.read()) for photo in capture.photos]
    assert scene.frame.unit * MEDIAN_DEPTH == pytest.approx(np.median(medians))


@pytest.mark.parametrize(
    "mistake",
    [np.linalg.inv, lambda pose: np.diag([1, -1, -1, 1]) @ pose, lambda pose: pose * (1, 1, 1, 9)],
    ids=["inverted", "flipped", "another unit"],
)
def test_depth_does_not_excuse_wrong_poses(tmp_path, mistake):
    capture = bare_box(tmp_path)
    photos = [replace(p, camera_from_world=mistake(p.camera_from_world)) for p in capture.photos]
    with pytest.raises(PlanargsError, match="poses are wrong"):
        build_scene(replace(capture, photos=photos))


def test_depth_with_a_narrower_lens_of_its_own_lands_on_the_walls(tmp_path):
    capture = bare_box(tmp_path, depth_lens=Lens("PINHOLE", 160, 100, (150.0, 150.0, 83.0, 49.0)))
    scene = build_scene(capture)
    estimates = read_sensor_depth(capture, scene)
    assert len(estimates) == 10
    for i, estimate in estimates.items():
        known, camera = estimate.confidence > 0, scene.views[i].camera.sized_like(estimate.values)
        assert known.mean() == pytest.approx(
            (160 / 150) / (120 / 90) * (100 / 150) / (90 / 92), 0.03
        )
        assert off_the_box(scene, camera.unproject(estimate.values)[known]).max() < 0.015


def test_depth_is_undistorted_like_its_photo(tmp_path):
    capture = bare_box(tmp_path)
    scene, bent = build_scene(capture), Lens("OPENCV", 120, 90, (80, 80, 60, 45, 0.2, 0, 0, 0))
    pixels = np.dstack(np.meshgrid(np.arange(120), np.arange(90))).reshape(-1, 2) + 0.5
    slopes = bent.to_colmap().cam_from_img(pixels).reshape(90, 120, 2)
    sensed = SensorDepth(tmp_path, lambda: (2 + slopes[..., 0]).astype(np.float32))
    photos = [replace(photo, lens=bent, depth=sensed) for photo in capture.photos]
    found = read_sensor_depth(replace(capture, photos=photos), scene)[0].values * scene.frame.unit
    expected = 2 + scene.views[0].camera.rays()[..., 0]
    assert (found > 0).mean() > 0.9
    assert np.abs(found - expected)[found > 0].max() < 0.008


def test_unusable_maps_are_left_out_with_one_note(room):
    before = build_scene(read_capture(room))
    add_phone_depth(room, Flaws(width=64))
    (room / "depth/001.png").unlink()
    (room / "depth/004.png").write_bytes((room / "depth/004.png").read_bytes()[:300])
    Image.new("I;16", (64, 48)).save(room / "depth/007.png")
    capture, events = read_capture(room), []
    scene = build_scene(capture)
    np.testing.assert_array_equal(scene.points, before.points)
    assert scene.frame.unit == before.frame.unit
    with listening(events.append):
        estimates = read_sensor_depth(capture, scene)
    assert set(range(12)) - estimates.keys() == {1, 4, 7}
    (line,) = [event.text for event in events if isinstance(event, Note)]
    assert "3 of 12" in line
    assert "001.jpg" in line
    millimetres = np.array(Image.open(room / "depth/000.png"))
    np.testing.assert_allclose(estimates[0].values * scene.frame.unit, millimetres / 1000, 1e-5)
