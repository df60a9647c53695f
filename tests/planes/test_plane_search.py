import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from shapes import camera_at

from planargs.geometry.plane import tangents
from planargs.planes.ransac import surface_planes
from planargs.planes.rims import find_rims, rim_planes
from planargs.planes.superpixels import superpixels
from planargs.planes.surfels import SPACING, Surfels, room_axes
from planargs.planes.trws import CHOICES, cheapest_labelling
from planargs.scene.prior import MeasuredDepth

AXES = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()
OBLIQUE = np.array([0.8, 0.6, 0]) @ AXES
TOWARDS_CAMERA = np.array([0, 0, -1.0])


def noisy_surfels():
    random, points, normals = np.random.default_rng(0), [], []
    for normal, offset, side in [
        *zip(AXES, (-1, -2, -3), (40, 36, 32), strict=True),
        (OBLIQUE, 3, 20),
    ]:
        grid = np.indices((side, side)).reshape(2, -1).T * SPACING
        points.append(
            grid @ tangents(normal) + normal * random.normal(offset, 0.004, (len(grid), 1))
        )
        normals.append(normal + random.normal(0, 0.05, (len(grid), 3)))
    normals = np.vstack(normals)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return Surfels(np.vstack(points), normals, np.full(len(normals), SPACING**2))


def test_room_axes_are_found_at_any_turn():
    assert abs(room_axes(noisy_surfels()) @ AXES.T).max(axis=0).min() > np.cos(np.radians(0.3))


def test_ransac_finds_each_wall_and_leaves_an_oblique_one_oblique():
    found = [candidate.plane for candidate in surface_planes(noisy_surfels(), AXES)]
    assert_allclose([plane.normal for plane in found], [*AXES, OBLIQUE], atol=0.003)
    assert_allclose([plane.offset for plane in found], [-1, -2, -3, 3], atol=0.003)


def planes_of_rim(depth):
    blank = np.zeros((120, 160), bool)
    blank[20:100, 20:140] = True
    measured = MeasuredDepth(depth, ((depth > 0) & ~blank).astype(float))
    return list(rim_planes(find_rims(camera_at((0, 0, 0)), measured, blank), TOWARDS_CAMERA))


def test_a_blank_wall_is_placed_by_its_rim_although_furniture_holds_more_of_it():
    depth = np.full((120, 160), 3.0)
    depth[56:] = 2.2
    (plane,) = planes_of_rim(depth)
    assert plane.offset == pytest.approx(-3)


def test_one_line_of_points_makes_no_plane():
    depth = np.zeros((120, 160))
    depth[100:] = 3
    assert planes_of_rim(depth) == []


@pytest.mark.parametrize("seed", range(3))
def test_message_passing_is_exact_on_a_tree(seed):
    random = np.random.default_rng(seed)
    pairs = np.array([[0, 1], [1, 2], [1, 3]])
    nodes, edges = random.random((4, CHOICES)), random.random((3, CHOICES, CHOICES))
    every = np.array(list(itertools.product(range(CHOICES), repeat=4)))
    energy = nodes[range(4), every].sum(axis=1)
    energy += edges[range(3), every[:, pairs[:, 0]], every[:, pairs[:, 1]]].sum(axis=1)
    assert cheapest_labelling(nodes, pairs, edges).tolist() == every[energy.argmin()].tolist()


def test_superpixels_do_not_cross_an_edge():
    y, x = np.indices((45, 62))
    side = x + 0.4 * y > 33
    segments = superpixels(np.dstack([side * np.float32(100)] * 3)).of_pixel
    assert not set(segments[side]) & set(segments[~side])
