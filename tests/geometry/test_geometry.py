import cv2
import numpy as np
from numpy.testing import assert_allclose
from shapes import camera_at

from planargs.geometry.neighbours import Neighbours, pixel_transfer
from planargs.geometry.plane import fit_plane

TURN = np.array([0.1, -0.3, 0.2])


def test_projection_matches_opencv():
    camera = camera_at((1, 2, -3), TURN)
    points = np.random.default_rng(0).normal(size=(20, 3))
    expected = cv2.projectPoints(points, TURN, camera.translation.copy(), camera.intrinsics, None)[
        0
    ]
    assert_allclose(camera.project(points)[0], expected[:, 0], atol=1e-8)


def test_a_small_pixel_lies_amid_the_four_that_it_replaces():
    camera = camera_at((1, 2, -3), TURN)
    pixels, depth = camera.project(camera.scaled(0.5).unproject(np.full((60, 80), 2.5)))
    assert_allclose(pixels[7, 3], (7, 15), atol=1e-3)
    assert_allclose(depth, 2.5, atol=1e-5)


def test_pixel_transfer_is_unprojection_then_projection():
    one, other = camera_at((0, 0, 0), TURN), camera_at((0.4, 0.1, 0), -TURN, 200, 100)
    pixel, depth = other.project(one.unproject(np.full((120, 160), 3.0))[10, 20])
    moved = pixel_transfer(one, other) @ (20.5 * 3, 10.5 * 3, 3, 1)
    assert_allclose(moved, np.append(pixel, 1) * depth, rtol=1e-4)


def test_neighbours_need_overlap_and_a_baseline():
    cameras = [
        camera_at((0, 0, 0)),
        camera_at((0, 0, 0), (0, 0.1, 0)),
        camera_at((0.3, 0, 0), (0, np.pi, 0)),
        camera_at((0.02, 0, 0)),
        camera_at((0.3, 0, 0)),
    ]
    assert Neighbours(cameras).choose(0, 4) == [4, 3]


def test_plane_fit_follows_weights_and_faces_the_given_side():
    points = np.array([[0, 0, 2], [1, 0, 2], [0, 1, 2], [1, 1, 2], [5, 5, 9.0]])
    plane = fit_plane(points, np.array([1, 1, 1, 1, 0.0]), np.array([0, 0.2, -1]))
    assert_allclose([*plane.normal, plane.offset], [0, 0, -1, -2], atol=1e-12)
