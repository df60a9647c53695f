"""What lies under a mask has no say in training, in the mesh or in the scores."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from train.corner_room import corner_room, held_out_psnr
from train.test_loop import CUDA, PAPER, SHORT

from planargs.core.errors import PlanargsError
from planargs.evaluate.images import mean_scores
from planargs.mesh.settings import MeshSettings
from planargs.mesh.surface import final_mesh
from planargs.scene.masked import without_masked
from planargs.train.loop import recipe_for, targets_of, train
from planargs.train.state import State
from planargs.train.step import take_step

SCENE, PRIOR = corner_room()


def with_blots(seed):
    """Noise covers another part of each photo, and all of the last."""
    random, views = np.random.default_rng(seed), []
    for index, view in enumerate(SCENE.views):
        mask = np.full((60, 80), index < 5)
        mask[25:, 13 * index : 13 * index + 25] = False
        noise = random.integers(0, 256, view.image.shape, np.uint8)
        views.append(replace(view, image=np.where(mask[..., None], view.image, noise), mask=mask))
    return replace(SCENE, views=views)


@pytest.mark.parametrize("settings", [replace(SHORT, coarse_share=0), PAPER])
def test_the_gaussians_do_not_depend_on_masked_pixels(settings):
    def trained(scene):
        recipe, targets = recipe_for(SCENE, settings), targets_of(scene, PRIOR, "cpu")
        state = State.starting_at(recipe.first_gaussians(PRIOR, 700), len(targets), "cpu")
        for _ in range(settings.steps):
            take_step(state, targets, recipe, "cpu")
            recipe.control_density(state)
        return state.gaussians.values

    assert torch.equal(trained(with_blots(0)), trained(with_blots(1)))


@pytest.mark.parametrize("settings", [SHORT, PAPER])
def test_seeds_take_no_colour_from_masked_pixels(settings):
    views = [
        replace(v, image=np.full_like(v.image, 255) * ~v.mask[..., None])
        for v in with_blots(0).views
    ]
    seeds = recipe_for(replace(SCENE, views=views), settings).first_gaussians(PRIOR, 700)
    # The first harmonic is 0 for the grey of points that no view sees, and more for white.
    assert seeds.harmonics.max() <= 0


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_other_views_make_up_for_masked_pixels(device):
    masked = replace(SCENE, views=with_blots(0).views[:-1] + SCENE.views[-1:])
    ignored = replace(masked, views=[replace(view, mask=None) for view in masked.views])
    clean, with_masks, without = (
        held_out_psnr(train(scene, PRIOR, SHORT, device), SCENE)
        for scene in (SCENE, masked, ignored)
    )
    assert with_masks > max(clean - 1, without + 0.5)


def test_a_wholly_masked_view_moves_and_splits_nothing():
    scene = with_blots(0)
    recipe, last = recipe_for(scene, SHORT), len(scene.views) - 1
    state = State.starting_at(recipe.first_gaussians(PRIOR, 500), last + 1, "cpu")
    state.step = next(step for step in range(last + 1) if recipe.view_at(step) == last)
    before = state.gaussians.values.clone()
    state.exposures.values[last] = -0.5
    take_step(state, targets_of(scene, PRIOR, "cpu"), recipe, "cpu")
    assert torch.equal(state.gaussians.values, before)
    assert not state.evidence.any()
    assert not state.exposures.values.any()


@pytest.mark.parametrize("fusion", ["weighted", "plain"])
def test_the_mesh_takes_neither_depth_nor_colour_from_masked_pixels(fusion):
    def mesh(seed, depth):
        scene = with_blots(seed)
        pairs = zip(scene.views, PRIOR.views, strict=True)
        depths = [np.where(view.mask, maps.depth, depth) for view, maps in pairs]
        return final_mesh(scene, PRIOR, depths, MeshSettings(voxel=0.05, fusion=fusion))

    assert_equal(vars(mesh(0, 0.5)), vars(mesh(1, 1.0)))


def test_masked_maps_are_cleared_at_their_own_size():
    scene, small = with_blots(0), PRIOR.views[0]
    small = replace(small, **{name: array[::2, ::2] for name, array in vars(small).items()})
    cleared = without_masked(scene, [small] * len(scene.views))[0]
    for name, array in vars(cleared).items():
        wanted = getattr(small, name).copy()
        wanted[12:, :13] = 0
        assert_equal(array, wanted)
    assert small.depth.all()


def test_scores_are_those_of_the_unmasked_part():
    view, whole = with_blots(0).views[-1], SCENE.views[-1]
    left = np.broadcast_to(np.arange(80) < 50, (60, 80))
    half = replace(view, image=np.where(left[..., None], whole.image, view.image), mask=left)
    render = (whole.image / 255) ** 1.2
    cropped = mean_scores([render[:, :50]], [replace(whole, image=whole.image[:, :50])])
    assert mean_scores([render, render], [half, view]) == pytest.approx(cropped)
    with pytest.raises(PlanargsError, match="hide all of the held-out views"):
        mean_scores([render], [view])
