import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates
from shapes import camera_at, plane_depth, speckled_grey

from planargs.depth.agreement import cross_check
from planargs.depth.semiglobal import best_levels
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import stereo_depth
from planargs.depth.sweep import pack_source, sweep_costs
from planargs.geometry.frame import Frame
from planargs.geometry.neighbours import pixel_transfer
from planargs.geometry.plane import Plane
from planargs.scene.scene import Scene, View

WALL = Plane(np.array([0.28, 0, -0.96]), -2.0)
CAMERAS = [
    camera_at((x, y, 0), (0, 0.2 * x, 0.1 * y)) for x in (0, -0.25, 0.25) for y in (0, -0.2, 0.2)
]


def photo(camera):
    return speckled_grey(camera.unproject(plane_depth(camera, WALL)))


def test_sweep_cost_is_one_minus_the_correlation_of_the_best_three_sources():
    camera, others = CAMERAS[0], CAMERAS[1:6]
    depths = np.linspace(1.7, 2.5, 32)
    sources = [pack_source(photo(other)) for other in others]
    costs = sweep_costs(photo(camera), sources, [pixel_transfer(camera, o) for o in others], depths)
    window = np.s_[58:64, 78:84]
    for level in (0, 9, 15, 16, 31):
        points = camera.unproject(np.full((120, 160), depths[level]))[window].reshape(-1, 3)
        plain = []
        for other in others:
            warped = map_coordinates(photo(other), other.project(points)[0].T[::-1] - 0.5, order=1)
            (a, ab), (_, b) = np.cov(photo(camera)[window].ravel(), warped, bias=True)
            plain.append(min(1 - ab / np.sqrt((a + 0.3) * (b + 0.3)), 0.8))
        assert costs[30, 40, level] == pytest.approx(np.mean(sorted(plain)[:3]), abs=2e-3)


def test_semi_global_matching_equals_the_recurrence():
    random = np.random.default_rng(1)
    costs, grey = random.random((5, 7, 32), np.float32), 30 * random.random((5, 7), np.float32)
    totals = np.zeros(costs.shape)
    for down, right in set(itertools.product((-1, 0, 1), repeat=2)) - {(0, 0)}:
        paths = costs.astype(float)
        for y, x in itertools.product(range(5)[:: down or 1], range(7)[:: right or 1]):
            if 0 <= y - down < 5 and 0 <= x - right < 7:
                before = paths[y - down, x - right]
                jump = 1.2 / (1 + abs(grey[y, x] - grey[y - down, x - right]) / 8)
                gaps = abs(np.arange(32)[:, None] - np.arange(32))
                penalty = np.select([gaps == 0, gaps == 1], [0, 0.06], jump)
                paths[y, x] += (before + penalty).min(axis=1) - before.min()
        totals += paths
    expected = totals.argmin(axis=-1).astype(float)
    expected[(expected == 0) | (expected == 31)] = np.nan
    assert_allclose(best_levels(costs, grey).round(), expected)


def test_only_views_from_elsewhere_that_agree_give_support():
    camera, aside, turned = CAMERAS[0], CAMERAS[3], camera_at((0, 0, 0), (0, 0.1, 0))
    depth = plane_depth(camera, WALL)
    for other, error, expected in ((aside, 1, 1), (aside, 1.05, 0), (turned, 1, 0)):
        support = cross_check(camera, depth, [(other, error * plane_depth(other, WALL))])[1]
        assert support[60, 80] == pytest.approx(expected, abs=0.02)


def test_stereo_measures_a_textured_slope_and_distrusts_a_blank_patch():
    views, truth = [], CAMERAS[0].scaled(0.5)
    for camera in CAMERAS:
        blank = camera.unproject(plane_depth(camera, WALL))[..., 1] > 0.3
        grey = np.where(blank, 128, photo(camera)).round().astype(np.uint8)
        views.append(View("photo", camera, np.dstack([grey] * 3)))
    points = truth.unproject(plane_depth(truth, WALL))
    scene = Scene(views, [], Frame(np.zeros(3), 1), points.reshape(-1, 3))
    measured = stereo_depth(scene, StereoSettings())[0]
    textured = np.s_[12:36, 15:65]
    error = measured.depth / plane_depth(truth, WALL) - 1
    assert np.percentile(abs(error[textured]), 95) < 0.01
    assert np.median(measured.confidence[textured]) > 0.9
    assert measured.confidence[points[..., 1] > 0.45].max() < 0.05
