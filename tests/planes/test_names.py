from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from planargs.core.files import read_arrays, write_arrays
from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.geometry.raycast import Raycaster
from planargs.planes.names import name_planes
from planargs.scene.prior import FORMAT, Prior, ViewPrior, load_prior, save_prior

# A corner and two sides of each rectangle, whose cross product faces the room. z is up.
SURFACES = {
    "floor": ((0, 0, 0), (5, 0, 0), (0, 4, 0)),
    "ceiling": ((0, 0, 2.6), (0, 4, 0), (5, 0, 0)),
    "south wall": ((0, 0, 0), (0, 0, 2.6), (5, 0, 0)),
    "north wall": ((0, 4, 0), (5, 0, 0), (0, 0, 2.6)),
    "west wall": ((0, 0, 0), (0, 4, 0), (0, 0, 2.6)),
    "east wall": ((5, 0, 0), (0, 0, 2.6), (0, 4, 0)),
    "oblique wall": ((4, 4, 0), (1, -1.3, 0), (0, 0, 2.6)),
    "dining table": ((3.3, 1.2, 0.75), (0.8, 0, 0), (0, 1.2, 0)),
    "coffee table": ((1.9, 1.1, 0.42), (0.9, 0, 0), (0, 0.6, 0)),
    "wardrobe front": ((1, 3.4, 0), (1.6, 0, 0), (0, 0, 2)),
    "wardrobe side": ((2.6, 3.4, 0), (0, 0.6, 0), (0, 0, 2)),
    "sofa seat": ((1.5, 0.2, 0.45), (1.8, 0, 0), (0, 0.55, 0)),
    "sofa front": ((1.5, 0.75, 0), (0, 0, 0.45), (1.8, 0, 0)),
    "sofa back": ((1.5, 0.2, 0.45), (0, 0, 0.45), (1.8, 0, 0)),
    "bed top": ((0, 1, 0.5), (1.2, 0, 0), (0, 2, 0)),
    "bed side": ((1.2, 1, 0), (0, 2, 0), (0, 0, 0.5)),
    "door leaf": ((4.96, 0.3, 0), (0, 0, 2), (0.0, 0.9, 0)),
}
SHELL_AND_TABLES = ("floor", "ceiling", "wall", "table")


def exact_prior(world, roll, droops):
    """What cameras see that circle the room's middle, with the world turned by `world`."""
    corner, one, other = np.array(list(SURFACES.values()), float).transpose(1, 0, 2) @ world.T
    vertices = np.stack([corner, corner + one, corner + one + other, corner + other], axis=1)
    faces = 4 * np.arange(len(corner))[:, None, None] + [[0, 1, 2], [0, 2, 3]]
    caster = Raycaster(vertices.reshape(-1, 3), faces.reshape(-1, 3))
    vectors = np.cross(one, other)
    areas = np.linalg.norm(vectors, axis=1)
    normals = vectors / areas[:, None]
    cameras, views = [], []
    for index, pan in enumerate(np.linspace(0, 360, 24, endpoint=False)):
        angles = (pan, -90 - droops[index % len(droops)], roll)
        turn = Rotation.from_euler("ZXZ", angles, degrees=True).as_matrix()
        centre = np.array([2.5, 2, 1.5]) + 0.7 * np.array([*turn[:2, 2][::-1], 0])
        pose = np.eye(4)
        pose[:3] = np.column_stack([(world @ turn).T, -turn.T @ centre])
        cameras.append(camera := Camera(80, 60, 60, 60, 40, 30, pose))
        hits = caster.view(camera)
        label = (hits.face // 2 + 1).astype(np.int16)
        normal = normals[label - 1] @ camera.rotation.T
        views.append(ViewPrior(hits.distance, normal, np.ones((60, 80)), label, label > 0))
    planes = [Plane(n, n @ c, area) for n, c, area in zip(normals, corner, areas, strict=True)]
    return Prior(planes, views), cameras


@pytest.mark.parametrize("roll", [0, 90, 180, 270])
@pytest.mark.parametrize("droops", [(-20, 10, 35), (0,), (35, 55)], ids=["nod", "level", "down"])
def test_up_and_names_hold_in_any_world_and_however_the_photos_are_stored(roll, droops):
    world = Rotation.random(rng=roll + len(droops)).as_matrix()
    prior, cameras = exact_prior(world, roll, droops)
    named = name_planes(prior, cameras)
    assert named.up @ world[:, 2] > np.cos(np.radians(0.5))
    seen = np.bincount(np.ravel([view.label for view in prior.views]), minlength=len(SURFACES) + 1)
    assert seen[2] == 0 or min(droops) <= 0
    for surface, plane, pixels in zip(SURFACES, named.planes, seen[1:], strict=True):
        kind = surface.split()[-1]
        if pixels > 500:
            assert plane.label == (kind if kind in SHELL_AND_TABLES else "other"), surface


@pytest.mark.parametrize("droops", [(-20,), (0,), (25,)])
def test_up_holds_for_three_upright_photos_of_one_corner(droops):
    prior, cameras = exact_prior(np.eye(3), 0, droops)
    for first in range(0, 22, 3):
        some = slice(first, first + 3)
        assert name_planes(replace(prior, views=prior.views[some]), cameras[some]).up[2] > 0.99


def test_a_table_is_no_floor_although_the_floor_is_unseen():
    prior, cameras = exact_prior(np.eye(3), 0, (-10, 20))
    views = [replace(view, depth=view.depth * (view.label != 1)) for view in prior.views]
    names = [plane.label for plane in name_planes(replace(prior, views=views), cameras).planes]
    assert "floor" not in names
    assert names[list(SURFACES).index("dining table")] == "table"


def test_without_planes_there_is_no_up():
    prior, cameras = exact_prior(np.eye(3), 0, (0,))
    assert name_planes(replace(prior, planes=[]), cameras).up is None


def test_up_is_stored_and_a_prior_without_it_still_loads(tmp_path):
    path = tmp_path / "prior.npz"
    save_prior(path, Prior([Plane(np.eye(3)[1], -1.5, 4, "floor")], [], np.eye(3)[1]))
    assert load_prior(path).up.tolist() == [0, 1, 0]
    header, arrays = read_arrays(path, FORMAT)
    write_arrays(path, FORMAT, {key: header[key] for key in ("views", "planes")}, arrays)
    assert load_prior(path).up is None
    assert load_prior(path).planes[0].label == "floor"
