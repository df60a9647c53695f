import json

import numpy as np
import open3d as o3d
import pytest
from capture import samples
from PIL import Image
from scipy.spatial.transform import Rotation

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening
from planargs.geometry.frame import MEDIAN_DEPTH


def build(folder, holdout=0):
    return build_scene(read_capture(folder), 350_000, holdout)


def change_poses(folder, change):
    with samples.editing(folder / "transforms.json") as document:
        for frame in document["frames"]:
            frame["transform_matrix"] = change(np.array(frame["transform_matrix"])).tolist()


def test_the_working_frame_is_centred_and_scaled(tmp_path):
    scene = build(samples.write_colmap_scene(tmp_path))
    cameras = [view.camera for view in scene.views]
    np.testing.assert_allclose(np.mean([c.centre for c in cameras], axis=0), 0, atol=1e-12)
    depths = [np.median(camera.project(scene.points)[1]) for camera in cameras]
    assert np.median(depths) == pytest.approx(MEDIAN_DEPTH)
    np.testing.assert_allclose(scene.frame.to_input(scene.points), samples.POINTS)
    for index, view in enumerate(scene.views):
        original = scene.frame.camera_to_input(view.camera)
        np.testing.assert_allclose(original.camera_from_world, samples.pose(index), atol=1e-12)
        assert (original.fx, original.fy, original.cx, original.cy) == samples.PINHOLE
        np.testing.assert_array_equal(view.image, samples.pixels(index))


def test_photos_of_several_sizes_keep_their_own_cameras(tmp_path):
    samples.write_colmap_scene(tmp_path)
    samples.write_photos(tmp_path / "images", ["1.png"], (128, 96))
    first, second, *_ = build(tmp_path).views
    assert (first.image.shape, first.camera.fx) == ((96, 128, 3), 120)
    assert (second.image.shape, second.camera.fx) == ((48, 64, 3), 60)


def test_points_need_two_used_observers(tmp_path):
    tracks = [(0, 1)] * 10 + [(0, 1, 2)] * 30
    scene = build(samples.write_colmap_scene(tmp_path, tracks=tracks), holdout=4)
    assert [view.name for view in scene.held_out] == ["1.png"]
    np.testing.assert_allclose(scene.frame.to_input(scene.points), samples.POINTS[10:])


def test_triangulated_points_lie_on_the_true_surface(pristine_room):
    scene = build(pristine_room)
    truth = o3d.t.geometry.RaycastingScene()
    truth.add_triangles(o3d.t.io.read_triangle_mesh(pristine_room / "truth/mesh.ply"))
    gaps = truth.compute_distance(scene.frame.to_input(scene.points).astype(np.float32)).numpy()
    assert len(gaps) > 100
    assert np.median(gaps) < 0.02
    assert (gaps > 0.25).mean() < 0.02


def test_held_out_photos_feed_nothing(room):
    before = build(room, holdout=5)
    assert [view.name for view in before.held_out] == ["000.jpg", "005.jpg", "010.jpg"]
    for view in before.held_out:
        Image.new("RGB", (240, 180)).save(room / "images" / view.name)
    after = build(room, holdout=5)
    np.testing.assert_array_equal(after.points, before.points)
    assert after.frame.unit == before.frame.unit


@pytest.mark.parametrize("scale", [37, 0.01])
def test_scale_turn_and_offset_change_nothing(room, scale):
    before = build(room)
    turn = Rotation.from_rotvec((0.4, -1.1, 2.0)).as_matrix()

    def moved(pose):
        pose[:3] = turn @ pose[:3]
        pose[:3, :3] = pose[:3, :3].round(6)
        pose[:3, 3] = scale * pose[:3, 3] + (5e6, -4e6, 3e6)
        return pose

    change_poses(room, moved)
    after = build(room)
    assert after.frame.unit == pytest.approx(scale * before.frame.unit, rel=1e-4)
    np.testing.assert_allclose(after.points, before.points @ turn.T, atol=1e-3)
    for old, new in zip(before.views, after.views, strict=True):
        np.testing.assert_allclose(new.camera.centre, turn @ old.camera.centre, atol=1e-4)


def test_a_truncated_photo_is_skipped_with_a_note(room):
    path = room / "images/003.jpg"
    path.write_bytes(path.read_bytes()[:2000])
    events = []
    with listening(events.append):
        scene = build(room)
    assert len(scene.views) == 11
    assert ["003.jpg" in event.text for event in events if isinstance(event, Note)] == [True]


def test_holding_out_too_much_stops(tmp_path):
    with pytest.raises(PlanargsError, match=r"too few usable views: 2.*held out"):
        build(samples.write_colmap_scene(tmp_path), holdout=2)


@pytest.mark.parametrize("wobble", [0, 1e-3])
def test_a_camera_that_stands_still_stops(room, wobble):
    random = np.random.default_rng(0)
    still = np.array(
        json.loads((room / "transforms.json").read_text())["frames"][0]["transform_matrix"]
    )
    change_poses(room, lambda _: still + np.pad(random.normal(0, wobble, (3, 1)), ((0, 1), (3, 0))))
    for path in (room / "images").iterdir():
        path.write_bytes((room / "images/000.jpg").read_bytes())
    with pytest.raises(PlanargsError, match="no parallax"):
        build(room)


@pytest.mark.parametrize("mistake", [np.linalg.inv, lambda pose: pose * (1, -1, -1, 1)])
def test_poses_in_another_convention_stop(room, mistake):
    change_poses(room, mistake)
    with pytest.raises(PlanargsError, match="poses are wrong"):
        build(room)


def test_blank_photos_stop(room):
    for path in (room / "images").iterdir():
        Image.new("RGB", (240, 180), "grey").save(path)
    with pytest.raises(PlanargsError, match="almost no points"):
        build(room)
