"""The published start, and its cloning, splitting and pruning."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from train.corner_room import PLANES, WALL, corner_room, sparse_points

from planargs.core.errors import PlanargsError
from planargs.render.harmonics import CONSTANT
from planargs.render.table import LOG_SCALE, OPACITY_LOGIT, ROTATION
from planargs.train.adam import Parameters
from planargs.train.paper_density import clone_and_split, prune, reset_opacity
from planargs.train.paper_seed import sparse_gaussians
from planargs.train.spacing import spacing_of

SCENE, PRIOR = corner_room()
WALL_ONLY = replace(
    PRIOR, views=[replace(v, label=v.label * (v.label == WALL)) for v in PRIOR.views]
)


def started(points, budget=10_000):
    scene = replace(SCENE, points=points)
    return sparse_gaussians(scene, WALL_ONLY, budget, 1, np.random.default_rng(0))


def true_spacing(points):
    return np.sqrt((KDTree(points).query(points, 4)[0][:, 1:] ** 2).mean(axis=1))


@pytest.mark.parametrize("count", [4, 513, 5000])
def test_spacing_is_exact_among_clusters_outliers_and_twins(count):
    points = np.random.default_rng(count).standard_cauchy((count, 3))
    points[-1] = points[0]
    assert_allclose(spacing_of(torch.from_numpy(points)), true_spacing(points))


def test_each_point_becomes_a_faint_round_gaussian_of_its_colour():
    points = sparse_points(600)
    start = started(points)
    assert len(start) == 600  # no plane is short of points
    assert_allclose(start.positions, points, atol=1e-6)
    assert_allclose(np.exp(start.log_scales).T, [true_spacing(points)] * 3, rtol=1e-4)
    assert_allclose(1 / (1 + np.exp(-start.opacity_logits)), 0.1, rtol=1e-5)
    on_wall = (points[:, 2] > 1.999) & (points[:, 0] > -0.9) & (points[:, 1] < 0.5)
    colours = start.harmonics[on_wall, 0] * CONSTANT + 0.5
    assert np.abs(colours - [0.7, 0.7, 0.6]).max() < 0.01


def test_a_bare_plane_gets_twenty_small_gaussians_from_each_view():
    points = sparse_points(2000)
    points = points[points[:, 2] < 1.9]
    hidden = [[0, 0, 3], [0.01, 0, 3], [0, 0.01, 3], [0.01, 0.01, 3]]  # behind the wall
    points = np.vstack([points, hidden])
    start = started(points)
    added, scales = start.positions[len(points) :], np.exp(start.log_scales[len(points) :, 0])
    assert len(added) == 20 * len(SCENE.views)
    assert np.abs(PLANES[0].height_of(added)).max() < 1e-5
    assert_allclose(scales, true_spacing(points)[KDTree(points).query(added)[1]] / 5, rtol=1e-4)


def test_a_plane_with_few_points_is_filled_from_its_own():
    few = [[0, -0.3, 2], [0.3, -0.3, 2]]
    points = sparse_points(2000)
    points = np.vstack([few, points[points[:, 2] < 1.9]])
    scales = np.exp(started(points).log_scales[len(points) :, 0])
    assert len(scales) == 120
    assert np.abs(scales[:, None] - true_spacing(points)[:2] / 5).min(axis=1).max() < 1e-5


def test_the_start_keeps_to_its_budget_and_needs_points():
    points = sparse_points(2000)
    assert len(started(points[points[:, 2] < 1.9], budget=50)) == 50
    with pytest.raises(PlanargsError, match="sparse points"):
        started(points[:3])


def gaussians_of(sizes):
    values = torch.zeros(len(sizes), 14)
    values[:, ROTATION], values[:, -1] = 1, torch.arange(len(sizes))
    values[:, LOG_SCALE:ROTATION] = (
        torch.tensor(sizes)[:, None] * torch.tensor([1, 0.5, 0.1])
    ).log()
    parameters = Parameters.starting_at(values)
    parameters.mean[:] = parameters.square[:] = 1
    return parameters


def grown(parameters, strains, budget=100_000):
    evidence = torch.tensor([[5 * strain, 5, 0] for strain in strains])
    return clone_and_split(parameters, evidence, 2.0, budget, np.random.default_rng(0))


def test_strained_gaussians_are_cloned_if_small_and_split_if_large():
    start = gaussians_of([0.0019, 0.0021, 0.5])
    result = grown(start, [2.1e-4, 3e-4, 1.9e-4])
    assert result.values[:, -1].tolist() == [0, 0, 1, 1, 2]
    sizes = result.values[:, LOG_SCALE].exp()
    assert_allclose(sizes, [0.0019, 0.0019, 0.0021 / 1.6, 0.0021 / 1.6, 0.5], rtol=1e-5)
    is_new = [False, True, True, True, False]
    assert result.values[:, :3].any(dim=1).tolist() == is_new
    assert ((result.mean + result.square) == 0).all(dim=1).tolist() == is_new
    assert grown(start, [2.1e-4, 3e-4, 1.9e-4], budget=4).values[:, -1].tolist() == [0, 1, 1, 2]


def test_the_halves_are_samples_of_their_parent():
    turn, start = Rotation.from_rotvec([0.3, -0.8, 0.5]), gaussians_of([1.0] * 5000)
    start.values[:, ROTATION:OPACITY_LOGIT] = torch.tensor(np.roll(turn.as_quat(), 1))
    covariance = turn.as_matrix() @ np.diag([1, 0.25, 0.01]) @ turn.as_matrix().T
    assert_allclose(grown(start, [1.0] * 5000).values[:, :3].T.cov(), covariance, atol=0.03)


def test_the_faint_and_the_large_are_pruned_and_a_reset_leaves_all_faint():
    start = gaussians_of([0.19, 0.21, 0.1, 0.1, 0.1])
    start.values[:, OPACITY_LOGIT] = torch.tensor([0.9, 0.9, 0.051, 0.049, 0.005]).logit()
    assert prune(start, 2.0).values[:, -1].tolist() == [0, 2]
    reset_opacity(start)
    assert_allclose(start.values[:, OPACITY_LOGIT].sigmoid(), [0.01] * 4 + [0.005], rtol=1e-5)
    assert (start.square == 0).all(dim=0).nonzero().tolist() == [[OPACITY_LOGIT]]
