"""Training as a whole: quality, budget, repeatability, resuming and failure."""

import importlib.util
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from train.corner_room import corner_room, exact_maps, held_out_psnr, held_out_render, wall_bow

from planargs.core.errors import PlanargsError
from planargs.core.files import read_arrays, write_arrays
from planargs.core.progress import Note, Progress, listening
from planargs.scene.prior import ViewPrior
from planargs.simd.threads import using_cores
from planargs.train import loop
from planargs.train.loop import train
from planargs.train.settings import LossWeights, TrainSettings
from planargs.train.state import load_checkpoint

SCENE, PRIOR = corner_room()
SHORT = TrainSettings(steps=100, max_gaussians=1500)
PAPER = replace(
    SHORT,
    recipe="paper",
    sh_degree=3,
    coarse_share=0,
    coplanarity_from="view",
    loss=LossWeights(0.8, 0.2, 100, 0.5, 0.05, 0.2, 0.05),
)
HAS_CUDA = torch.cuda.is_available() and importlib.util.find_spec("gsplat") is not None
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not HAS_CUDA, reason="needs a GPU and gsplat"))


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "MOST_SAVING_SHARE", np.inf)
    return tmp_path / "checkpoint.npz"


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_training_improves_a_view_that_it_never_saw(device):
    blind = replace(SCENE, held_out=None)
    start, end = (train(blind, PRIOR, replace(SHORT, steps=steps), device) for steps in (0, 300))
    assert held_out_psnr(end, SCENE) > max(28, held_out_psnr(start, SCENE) + 3)
    assert wall_bow(end, SCENE) < 0.002


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_papers_recipe_improves_with_its_length_and_models_no_exposure(device, checkpoint):
    runs = [train(SCENE, PRIOR, replace(PAPER, steps=steps), device) for steps in (0, 100)]
    full = replace(PAPER, steps=700)  # with a reset of the opacities
    runs.append(train(SCENE, PRIOR, full, device, checkpoint))
    start, short, long = (held_out_psnr(gaussians, SCENE) for gaussians in runs)
    assert start + 5 < short < long - 2
    assert len(runs[0]) < len(runs[2]) <= PAPER.max_gaussians
    assert not load_checkpoint(checkpoint, full, 6, device).exposures.values.any()


def test_the_papers_terms_pull_the_surface_towards_the_truth():
    def depth_error(weights):
        gaussians = train(SCENE, PRIOR, replace(PAPER, steps=500, loss=weights), "cpu")
        truth = exact_maps(SCENE.held_out[0].camera)[0]
        return np.median(np.abs(held_out_render(gaussians, SCENE).depth - truth))

    assert depth_error(PAPER.loss) < 0.8 * depth_error(LossWeights(0.8, 0.2, 100, 0, 0, 0, 0))


@pytest.mark.parametrize("budget", [100, 700])
def test_the_budget_is_used_and_never_exceeded(budget, monkeypatch):
    counts, take_step = [], loop.take_step

    def counting_step(state, *arguments):
        counts.append(len(state.gaussians.values))
        return take_step(state, *arguments)

    monkeypatch.setattr(loop, "take_step", counting_step)
    train(SCENE, PRIOR, replace(SHORT, max_gaussians=budget), "cpu")
    assert counts[0] < 0.9 * budget < max(counts) <= budget


def test_the_result_depends_on_the_seed_but_not_on_the_cores():
    with using_cores(1):
        alone = train(SCENE, PRIOR, SHORT, "cpu")
    assert_equal(vars(train(SCENE, PRIOR, SHORT, "cpu")), vars(alone))
    other = train(SCENE, PRIOR, replace(SHORT, seed=1), "cpu")
    assert not np.array_equal(other.positions, alone.positions)


def interrupt_at_step_70(settings, checkpoint):
    def interrupt(event):
        if event == Progress("Training", 70, settings.steps):
            raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        train(SCENE, PRIOR, settings, "cpu", checkpoint)


@pytest.mark.parametrize("settings", [SHORT, PAPER], ids=["surface", "paper"])
def test_an_interrupted_run_resumes_to_the_same_result(settings, checkpoint):
    settings = replace(settings, steps=400)  # so that checkpoints fall between changes of density
    interrupt_at_step_70(settings, checkpoint)
    events = []
    with listening(events.append):
        resumed = train(SCENE, PRIOR, settings, "cpu", checkpoint)
    assert events[0] == Note("Resuming training from step 60 of 400.")
    assert events[-1] == Progress("Training", 340, 340)
    assert_equal(vars(resumed), vars(train(SCENE, PRIOR, settings, "cpu")))


def test_a_checkpoint_from_before_there_were_recipes_resumes(checkpoint):
    interrupt_at_step_70(SHORT, checkpoint)
    header, arrays = read_arrays(checkpoint, 1)
    known = (
        "steps",
        "max_gaussians",
        "sh_degree",
        "coarse_share",
        "coplanarity_from",
        "seed",
        "loss",
    )
    header["settings"] = {name: header["settings"][name] for name in known}
    write_arrays(checkpoint, 1, header, arrays)
    with pytest.raises(PlanargsError, match="another training"):
        train(SCENE, PRIOR, replace(SHORT, recipe="paper"), "cpu", checkpoint)
    resumed = train(SCENE, PRIOR, SHORT, "cpu", checkpoint)
    assert_equal(vars(resumed), vars(train(SCENE, PRIOR, SHORT, "cpu")))


def test_a_checkpoint_of_other_settings_is_refused(checkpoint):
    train(SCENE, PRIOR, replace(SHORT, steps=2), "cpu", checkpoint)
    with pytest.raises(PlanargsError, match="another training"):
        train(SCENE, PRIOR, SHORT, "cpu", checkpoint)


def test_exposures_are_found_and_stay_centred(checkpoint):
    log_gains = np.array([0.15, -0.15, -0.15, 0.15, 0, 0])
    views = [
        replace(view, image=np.round(view.image * np.exp(log_gain)).astype(np.uint8))
        for view, log_gain in zip(SCENE.views, log_gains, strict=True)
    ]
    settings = replace(SHORT, steps=400)
    gaussians = train(replace(SCENE, views=views), PRIOR, settings, "cpu", checkpoint)
    found = load_checkpoint(checkpoint, settings, 6, "cpu").exposures.values.numpy()
    assert np.abs(found - log_gains[:, None]).max() < 0.03
    assert np.abs(found.mean(axis=0)).max() < 1e-6
    assert held_out_psnr(gaussians, SCENE) > 28


def test_holes_in_the_prior_are_still_drawn():
    def with_hole(prior, camera):
        x, _, z = np.moveaxis(camera.unproject(prior.depth), 2, 0)
        known = (np.abs(x) > 0.4) | (z < 1.5)
        return ViewPrior(*((maps.T * known.T).T for maps in vars(prior).values()))

    views = [with_hole(p, view.camera) for p, view in zip(PRIOR.views, SCENE.views, strict=True)]
    assert np.mean([view.depth == 0 for view in views]) > 0.2
    gaussians = train(SCENE, replace(PRIOR, views=views), replace(SHORT, steps=300), "cpu")
    assert held_out_render(gaussians, SCENE).opacity.min() > 0.5
    assert held_out_psnr(gaussians, SCENE) > 27


@pytest.mark.parametrize("settings", [SHORT, replace(SHORT, coplanarity_from="view"), PAPER])
@pytest.mark.parametrize("size", [(1, 2), (23, 31), (300, 400)])
def test_an_empty_prior_of_any_size_trains(size, settings):
    zeros = np.zeros(size, np.float32)
    empty = ViewPrior(zeros, np.zeros((*size, 3), "f"), zeros, zeros.astype(np.int16), zeros == 0)
    prior = replace(PRIOR, planes=[], views=[empty] * 6)
    start, end = (train(SCENE, prior, replace(settings, steps=steps), "cpu") for steps in (0, 30))
    assert held_out_psnr(end, SCENE) > 15
    assert not np.array_equal(end.positions, start.positions)


def test_a_loss_that_is_not_a_number_stops_the_run_before_it_is_saved(checkpoint):
    broken = [replace(view, confidence=view.confidence * np.nan) for view in PRIOR.views]
    with pytest.raises(PlanargsError, match="diverged"):
        train(SCENE, replace(PRIOR, views=broken), SHORT, "cpu", checkpoint)
    assert not checkpoint.exists()


@pytest.mark.parametrize("harm", ["no Gaussians left", "diverged"])
def test_a_ruined_training_keeps_the_last_good_checkpoint(checkpoint, monkeypatch, harm):
    def ruin(recipe, state):
        if state.step == 30 and harm == "diverged":
            state.gaussians.values[:5] = np.nan
        elif state.step == 30:
            state.replace_gaussians(state.gaussians.take(state.evidence[:0, 0].long()))

    monkeypatch.setattr(loop.SurfaceRecipe, "control_density", ruin)
    with pytest.raises(PlanargsError, match=harm):
        train(SCENE, PRIOR, SHORT, "cpu", checkpoint)
    kept = loop.load_checkpoint(checkpoint, SHORT, len(SCENE.views), "cpu")
    assert kept.step == 20
    assert len(kept.gaussians.values) > 0
    assert kept.gaussians.values.isfinite().all()


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (TrainSettings, "steps", -1),
        (TrainSettings, "max_gaussians", 0),
        (TrainSettings, "sh_degree", 4),
        (TrainSettings, "coarse_share", float("nan")),
        (TrainSettings, "coplanarity_from", "walls"),
        (TrainSettings, "recipe", "mine"),
        (TrainSettings, "seed", -1),
        (LossWeights, "ssim", -0.1),
        (LossWeights, "flatness", float("inf")),
    ],
)
def test_bad_settings_are_named(kind, name, value):
    with pytest.raises(PlanargsError, match=name):
        kind(**{name: value})


def test_imports_stay_light():
    script = """
import sys
import planargs.train.settings
assert not {"numpy", "torch"} & set(sys.modules)
import planargs.train.loop
assert not {"numba", "cv2", "scipy", "open3d", "pycolmap"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
