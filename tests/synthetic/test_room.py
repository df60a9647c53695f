import json
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import open3d as o3d
import pytest
from PIL import Image

from planargs.capture.capture import read_capture
from planargs.core.errors import PlanargsError
from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.synthetic.layout import rectangular_room
from planargs.synthetic.materials import Material
from planargs.synthetic.model import Light, Room
from planargs.synthetic.renderer import Renderer
from planargs.synthetic.room import generate_room
from planargs.synthetic.shapes import Builder, join
from planargs.synthetic.walk import walk

SMALL = {"views": 40, "width": 128, "height": 96}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    generate_room(folder, 2, **SMALL)
    return folder


@pytest.fixture(scope="module")
def views(folder):
    """The camera, grey photo and true depth of each view, from the files alone."""
    mesh = o3d.io.read_triangle_mesh(folder / "truth/mesh.ply")
    caster = Raycaster(np.array(mesh.vertices), np.array(mesh.triangles))
    result = []
    for photo in read_capture(folder).photos:
        camera = replace(photo.lens.ideal(), camera_from_world=photo.camera_from_world)
        grey = np.array(Image.open(photo.path).convert("L"), np.float32)
        result.append((camera, grey, caster.view(camera).distance))
    return result


def truth(folder, name):
    return json.loads((folder / "truth" / name).read_text())


def test_a_seed_gives_the_same_bytes(folder, tmp_path):
    generate_room(tmp_path, 2, **SMALL)
    files = [path.relative_to(folder) for path in folder.rglob("*.*")]
    assert len(files) == SMALL["views"] + 5
    assert [f for f in files if (folder / f).read_bytes() != (tmp_path / f).read_bytes()] == []


def test_the_room_does_not_depend_on_the_views(folder, tmp_path):
    generate_room(tmp_path, 2, views=1, width=16, height=24)
    for name in ("truth/mesh.ply", "truth/floorplan.json"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()


def test_the_rectangular_kind_is_frozen(folder, views):
    """Published scores rest on these rooms. A change to them needs a new kind."""
    vertices = np.array(o3d.io.read_triangle_mesh(folder / "truth/mesh.ply").vertices)
    plan = truth(folder, "floorplan.json")
    camera, grey, _ = views[7]
    assert (plan["ceiling"], len(vertices)) == (2.69, 11633)
    assert plan["outline"][2] == pytest.approx((-2.8846, -6.9765), abs=1e-4)
    assert vertices.mean(axis=0) == pytest.approx((-1.4944, -3.8575, 0.9010), abs=1e-4)
    assert (*camera.centre, camera.fx) == pytest.approx(
        (-3.3696, -5.0802, 1.5163, 86.0768), abs=1e-4
    )
    assert (grey.mean(), grey.std()) == pytest.approx((117.7, 36.6), abs=0.3)


def test_truth_views_are_the_input_cameras(folder, views):
    stored = truth(folder, "views.json")
    for (camera, _, _), pose in zip(views, stored["camera_to_world"], strict=True):
        np.testing.assert_allclose(camera.camera_from_world @ pose, np.eye(4), atol=1e-9)
        np.testing.assert_allclose(camera.intrinsics, stored["intrinsics"])


def test_photos_agree_best_at_the_true_depth(views):
    def disagreement(stretch):
        errors = []
        for (camera, grey, depth), (other, other_grey, _) in pairwise(views):
            points = camera.unproject(stretch * depth)
            pixels = (other.project(points)[0] - 0.5).astype(np.float32)
            gap = (cv2.remap(other_grey, pixels, None, cv2.INTER_LINEAR) - grey)[other.sees(points)]
            errors.append(np.abs(gap - np.median(gap)).mean())
        return np.mean(errors)

    assert disagreement(1) < min(disagreement(0.95), disagreement(1.05))
    assert disagreement(1) < 4


def test_the_room_is_closed_and_mostly_plain(views):
    assert np.mean([depth > 0 for _, _, depth in views]) > 0.9999
    detail = np.array([np.abs(grey - cv2.blur(grey, (3, 3))) for _, grey, _ in views])
    assert 0.4 < (detail < 1).mean() < 0.8


def test_planes_and_floor_plan_describe_what_is_seen(folder, views):
    planes, plan = truth(folder, "planes.json"), truth(folder, "floorplan.json")
    points = np.concatenate([camera.unproject(depth)[depth > 0] for camera, _, depth in views])
    shell = [plane for plane in planes if plane["label"] in ("floor", "ceiling", "wall")]
    assert sorted(plane["label"] for plane in shell) == ["ceiling", "floor", *["wall"] * 4]
    for plane in planes:
        assert (np.abs(points @ plane["normal"] - plane["offset"]) < 1e-4).sum() > 20
    corners = np.array([(*xy, z) for xy in plan["outline"] for z in (0, plan["ceiling"])])
    for plane in shell:
        heights = np.sort(corners @ plane["normal"] - plane["offset"])
        np.testing.assert_allclose(heights[:4], 0, atol=1e-9)
        assert heights[4] > 2
    floor_area = cv2.contourArea(np.float32(plan["outline"]))
    ceiling = next(plane for plane in shell if plane["label"] == "ceiling")
    assert 0.5 * floor_area < ceiling["area"] <= floor_area
    assert {opening["kind"] for opening in plan["openings"]} == {"door", "window"}


@pytest.mark.parametrize("seed", range(6))
def test_the_walk_moves_nods_and_keeps_clear(seed):
    room = rectangular_room(np.random.default_rng(seed))
    cameras = walk(room, 60, 48, 36, np.random.default_rng(seed))
    centres = np.array([camera.centre for camera in cameras])
    mesh, _ = join(room.patches)
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(mesh.vertices, mesh.faces.astype(np.uint32))
    assert scene.compute_distance(centres.astype(np.float32)).numpy().min() > 0.15
    assert 0.1 < np.median(np.linalg.norm(np.diff(centres, axis=0), axis=1)) < 0.4
    pitch = np.degrees(np.arcsin([camera.rotation[2, 2] for camera in cameras]))
    assert pitch.min() < -20
    assert pitch.max() > 8


def test_solids_face_outwards_and_have_their_volume():
    build, grey = Builder().at(1, 2, 3, turn=0.7, tilt=0.3), Material((0.5, 0.5, 0.5))
    build.box((0, 0, 0), (1, -2, 3), grey)
    build.box((0, 0, 0), (1, 1, 1), grey, rounding=0.05)
    build.cylinder(0.5, 0, 2, grey)
    build.ball(0.5, grey)
    mesh, _ = join(build.patches)
    volume = (mesh.vertices[mesh.faces[:, 0]] * mesh.area_vectors()).sum() / 3
    assert volume == pytest.approx(6 + 1 + np.pi / 2 + np.pi / 6, rel=0.01)


def floor_under_a_lamp(sheen, camera_x):
    """The green of a floor along y = 0, from x = -2 to 2. A board shades x = -1."""
    build = Builder()
    paint = Material((0.5, 0.5, 0.5), sheen=sheen, shininess=60)
    build.sheet([[(x, y, 0) for x in (-3, 3)] for y in (-3, 3)], paint)
    build.box((-0.1, -0.3, 2.7), (-0.06, 0.3, 2.71), Material((0.01, 0.01, 0.01)))
    light = Light(np.array([0, 0, 3.0]), 0.001 * np.eye(3), np.full(3, 9.0))
    renderer = Renderer(Room(3, [], build.patches, [light]), 0.04, np.random.default_rng(0))
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = -camera_x, 0, 2
    return renderer.render(Camera(80, 1, 40, 40, 40 + 20 * camera_x, 0.5, pose))[0, :, 1]


def test_light_falls_off_and_casts_shadows():
    x = np.linspace(-2, 2, 81)[:-1] + 0.025
    floor = floor_under_a_lamp(sheen=0, camera_x=0)
    lambert = 0.5 * 9 * 3 / (9 + x**2) ** 1.5
    np.testing.assert_allclose(floor[x > 0], lambert[x > 0], atol=0.02)
    assert floor[np.abs(x + 0.8) < 0.08].max() < 0.05


@pytest.mark.parametrize("camera_x", [0.5, 2.0])
def test_sheen_lies_where_the_lamp_is_mirrored(camera_x):
    sheen = floor_under_a_lamp(0.1, camera_x) / floor_under_a_lamp(0, camera_x)
    assert (sheen.argmax() + 0.5) / 20 - 2 == pytest.approx(camera_x * 3 / 5, abs=0.1)


@pytest.mark.parametrize("wrong", [{"kind": "igloo"}, {"seed": -1}, {"views": 0}])
def test_impossible_requests_are_refused(tmp_path, wrong):
    with pytest.raises(PlanargsError):
        generate_room(tmp_path, **{"seed": 0, **wrong})
