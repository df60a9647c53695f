"""Each term does its job: a fault is mended with it, and stays when its weight is 0."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from train.corner_room import (
    WALL,
    corner_room,
    exact_maps,
    held_out_psnr,
    held_out_render,
    wall_bow,
)

from planargs.render.device import kernels_own_the_cores
from planargs.render.table import from_table
from planargs.train.loop import recipe_for, targets_of, train
from planargs.train.seed import seed_gaussians
from planargs.train.settings import LossWeights, TrainSettings
from planargs.train.state import State
from planargs.train.step import take_step
from planargs.train.surface_loss import fit_planes, normal_from_depth

SCENE, PRIOR = corner_room()
BOWED = corner_room(bow=0.1)[1]
CAMERA = SCENE.held_out[0].camera
RAYS = torch.from_numpy(CAMERA.rays()).permute(2, 0, 1)
OFF = LossWeights(**dict.fromkeys(asdict(LossWeights()), 0.0))


def fitted(start, weights, prior=PRIOR, steps=300):
    recipe = recipe_for(SCENE, TrainSettings(steps=steps, loss=weights))
    state, targets = State.starting_at(start, 6, "cpu"), targets_of(SCENE, prior, "cpu")
    with kernels_own_the_cores():
        for _ in range(steps):
            take_step(state, targets, recipe, "cpu")
    return from_table(state.gaussians.values)


def with_and_without(term, fault, start, others, prior=PRIOR):
    """The fault that is left with the term at its default weight, and at 0."""
    weights = getattr(LossWeights(), term), 0.0
    left = [fault(fitted(start, replace(others, **{term: w}), prior)) for w in weights]
    print(f"{term}: {left[0]:.4g} with, {left[1]:.4g} without")
    return left


def seeds(prior=PRIOR):
    return seed_gaussians(SCENE.views, prior, 1000, 0)


def surface_normals(view):
    """The normals of the rendered depth, and which of them lie well inside the blank wall."""
    normals = normal_from_depth(torch.from_numpy(view.depth), RAYS).permute(1, 2, 0).numpy()
    wall = exact_maps(CAMERA)[1] == WALL
    return normals, (wall & np.roll(wall, 6, axis=1) & np.roll(wall, -6, axis=0))[1:-1, 1:-1]


@pytest.mark.parametrize("source", ["scene", "view"])
def test_coplanarity_at_least_halves_the_bow_of_a_blank_wall(source):
    settings = TrainSettings(steps=500, max_gaussians=2000, coplanarity_from=source)
    without = replace(settings, loss=LossWeights(coplanarity=0))
    bows = [wall_bow(train(SCENE, BOWED, each, "cpu"), SCENE) for each in (settings, without)]
    print(f"bow: {100 * bows[0]:.2f} cm with planes of the {source}, {100 * bows[1]:.2f} without")
    assert bows[1] > 0.05
    assert bows[0] < bows[1] / 2


@pytest.mark.parametrize("term", ["colour", "ssim"])
def test_each_photo_term_paints_grey_gaussians(term):
    start = seeds()
    start.harmonics[:] = 0
    others = LossWeights(colour=0, ssim=0)
    on, off = with_and_without(term, lambda g: held_out_psnr(g, SCENE), start, others)
    assert on > off + 6


def test_flatness_thins_the_gaussians():
    def thickness(gaussians):
        return np.exp(gaussians.log_scales.min(axis=1)).mean()

    on, off = with_and_without("flatness", thickness, seeds(), LossWeights())
    assert on < off / 2


def test_prior_depth_moves_a_wall_to_its_place():
    start = seeds()
    start.positions[:, 2] += 0.04
    others = LossWeights(coplanarity=0)
    on, off = with_and_without("prior_depth", lambda g: wall_bow(g, SCENE), start, others)
    assert on < off / 4


def test_prior_depth_does_not_pull_where_there_is_no_confidence():
    start = seeds()
    unsure = replace(BOWED, views=[replace(v, confidence=0 * v.depth) for v in BOWED.views])
    result = fitted(start, replace(OFF, prior_depth=1, prior_normal=1), unsure, steps=10)
    np.testing.assert_array_equal(result.positions, start.positions)


def test_prior_normal_straightens_a_wall():
    def slant(gaussians):
        normals, wall = surface_normals(held_out_render(gaussians, SCENE))
        return np.abs(normals[wall] @ CAMERA.rotation - [0, 0, -1]).mean()

    others = LossWeights(coplanarity=0, prior_depth=0)
    on, off = with_and_without("prior_normal", slant, seeds(BOWED), others)
    assert on < off / 3


def test_depth_normal_consistency_lays_tilted_gaussians_into_the_surface():
    def disagreement(gaussians):
        view = held_out_render(gaussians, SCENE)
        normals, wall = surface_normals(view)
        return np.abs(normals - view.normal[1:-1, 1:-1])[wall].mean()

    start = seeds()
    start.rotations[:] += np.random.default_rng(0).normal(0, 0.1, start.rotations.shape)
    others = LossWeights(coplanarity=0, prior_depth=0, prior_normal=0)
    on, off = with_and_without("depth_normal", disagreement, start, others)
    assert on < off / 3


def test_normals_and_fitted_planes_of_exact_depth_are_exact():
    depth, label = map(torch.from_numpy, exact_maps(CAMERA))
    normal = torch.from_numpy(CAMERA.rotation @ [0, 0, -1]).float()
    torch.testing.assert_close(normal_from_depth(depth, RAYS)[:, 20, 50], normal, atol=1e-4, rtol=0)
    planes = fit_planes(depth * RAYS, label.long(), 5)
    torch.testing.assert_close(planes[:, WALL], -normal / 2, atol=1e-4, rtol=0)
    assert not planes[:, 4].any()
