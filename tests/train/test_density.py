"""Seeding, splitting and pruning."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from train.corner_room import PLANES, corner_room, exact_maps, held_out_render

from planargs.render.table import LOG_SCALE, OPACITY_LOGIT, ROTATION
from planargs.train.adam import Parameters
from planargs.train.density import control_density
from planargs.train.samples import sample_surface
from planargs.train.seed import seed_gaussians

SCENE, PRIOR = corner_room()


def test_seeds_cover_the_surface_and_lie_in_it():
    view = held_out_render(seed_gaussians(SCENE.views, PRIOR, 5000, 0), SCENE)
    depth, label = exact_maps(SCENE.held_out[0].camera)
    normals = np.stack([p.normal for p in PLANES])[label - 1] @ SCENE.held_out[0].camera.rotation.T
    assert view.opacity.min() > 0.6
    assert np.quantile(np.abs(view.depth - depth), 0.9) < 0.002
    assert np.quantile(np.abs(view.normal - normals), 0.9) < 0.01


def test_seeds_are_flat_and_larger_on_the_blank_wall_than_on_the_tiles():
    seeds = seed_gaussians(SCENE.views, PRIOR, 5000, 0)
    scales = np.sort(np.exp(seeds.log_scales), axis=1)
    wall, floor = (np.abs(plane.height_of(seeds.positions)) < 1e-3 for plane in PLANES[:2])
    areas = scales[:, 1] * scales[:, 2]
    assert (scales[:, 0] < 0.2 * scales[:, 1]).all()
    assert areas[wall].mean() > 4 * areas[floor].mean()


def test_more_views_of_the_same_surface_add_no_seeds():
    twice = seed_gaussians(SCENE.views * 2, replace(PRIOR, views=PRIOR.views * 2), 5000, 0)
    assert len(twice) == pytest.approx(len(seed_gaussians(SCENE.views, PRIOR, 5000, 0)), rel=0.01)


def test_guesses_in_a_hole_do_not_float_where_other_views_see_through():
    depth = PRIOR.views[0].depth.copy()
    depth[8:32, 28:52] = 1.0  # an object close by, with a hole in it
    depth[16:24, 36:44] = 0
    prior = replace(PRIOR, views=[replace(PRIOR.views[0], depth=depth), *PRIOR.views[1:]])
    samples = sample_surface(SCENE.views, prior)
    assert samples.guessed.sum() == 64
    assert samples.points[samples.guessed, 2].min() > 1.7


def test_the_worst_gaussian_splits_along_its_length_and_the_transparent_one_goes():
    values = torch.zeros(5, 14)
    values[:, 0], values[:, ROTATION] = torch.arange(5), 1
    values[:, LOG_SCALE:ROTATION] = torch.tensor([0.02, 0.1, 0.001]).log()
    values[3, OPACITY_LOGIT] = -8
    values[4, LOG_SCALE:ROTATION] = -9  # already under a pixel
    evidence = torch.tensor([[error, 1.0, 100.0] for error in (1, 2, 1, 9, 9)])

    result = control_density(Parameters.starting_at(values), evidence, allowed=5).values
    assert result[:, 0].tolist() == [0, 1, 1, 2, 4]
    offsets, lengths = result[1:3, 1], result[1:3, LOG_SCALE + 1].exp()
    assert offsets[0] == -offsets[1] != 0
    assert (offsets**2 + lengths**2).tolist() == pytest.approx([0.01, 0.01])
    assert torch.equal(result[[0, 3, 4]], values[[0, 2, 4]])
