"""Training as a whole: quality, budget, repeatability, resuming and failure."""

import importlib.util
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from train.corner_room import corner_room, held_out_psnr, held_out_render, wall_bow

from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, Progress, listening
from planargs.scene.prior import ViewPrior
from planargs.simd.threads import using_cores
from planargs.train import loop
from planargs.train.loop import train
from planargs.train.settings import LossWeights, TrainSettings
from planargs.train.state import load_checkpoint

SCENE, PRIOR = corner_room()
SHORT = TrainSettings(steps=100, max_gaussians=1500)
HAS_CUDA = torch.cuda.is_available() and importlib.util.find_spec("gsplat") is not None
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not HAS_CUDA, reason="needs a GPU and gsplat"))


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    return tmp_path / "checkpoint.npz"


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_training_improves_a_view_that_it_never_saw(device):
    blind = replace(SCENE, held_out=None)
    start, end = (train(blind, PRIOR, replace(SHORT, steps=steps), device) for steps in (0, 300))
    assert held_out_psnr(end, SCENE) > max(28, held_out_psnr(start, SCENE) + 3)
    assert wall_bow(end, SCENE) < 0.002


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


def test_an_interrupted_run_resumes_to_the_same_result(checkpoint):
    settings = replace(SHORT, steps=400)  # so that checkpoints fall between changes of density

    def interrupt(event):
        if event == Progress("Training", 70, 400):
            raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        train(SCENE, PRIOR, settings, "cpu", checkpoint)
    events = []
    with listening(events.append):
        resumed = train(SCENE, PRIOR, settings, "cpu", checkpoint)
    assert events[0] == Note("Resuming training from step 60 of 400.")
    assert events[-1] == Progress("Training", 340, 340)
    assert_equal(vars(resumed), vars(train(SCENE, PRIOR, settings, "cpu")))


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


@pytest.mark.parametrize("source", ["scene", "view"])
@pytest.mark.parametrize("size", [(1, 2), (23, 31), (300, 400)])
def test_an_empty_prior_of_any_size_trains(size, source):
    zeros = np.zeros(size, np.float32)
    empty = ViewPrior(zeros, np.zeros((*size, 3), "f"), zeros, zeros.astype(np.int16), zeros == 0)
    prior = replace(PRIOR, planes=[], views=[empty] * 6)
    start, end = (
        train(SCENE, prior, replace(SHORT, steps=steps, coplanarity_from=source), "cpu")
        for steps in (0, 30)
    )
    assert held_out_psnr(end, SCENE) > 15
    assert not np.array_equal(end.positions, start.positions)


def test_a_loss_that_is_not_a_number_stops_the_run_before_it_is_saved(checkpoint):
    broken = [replace(view, confidence=view.confidence * np.nan) for view in PRIOR.views]
    with pytest.raises(PlanargsError, match="diverged"):
        train(SCENE, replace(PRIOR, views=broken), SHORT, "cpu", checkpoint)
    assert not checkpoint.exists()


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (TrainSettings, "steps", -1),
        (TrainSettings, "max_gaussians", 0),
        (TrainSettings, "sh_degree", 4),
        (TrainSettings, "coarse_share", float("nan")),
        (TrainSettings, "coplanarity_from", "walls"),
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
