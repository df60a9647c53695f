"""The training loop."""

import time
from pathlib import Path

import torch

from planargs.core.errors import PlanargsError
from planargs.core.progress import note, track
from planargs.render.device import kernels_own_the_cores
from planargs.render.table import from_table
from planargs.scene.gaussians import Gaussians
from planargs.scene.prior import Prior
from planargs.scene.scene import Scene
from planargs.train import schedule
from planargs.train.density import control_density, no_evidence
from planargs.train.seed import seed_gaussians
from planargs.train.settings import TrainSettings
from planargs.train.state import State, load_checkpoint, save_checkpoint
from planargs.train.step import take_step
from planargs.train.targets import ViewTarget

CHECKPOINT_SECONDS = 30.0
_CHECK_STEPS = 20
_SEED_SHARE = 0.5
"""Of the budget. The rest goes where training finds the most error."""


def train(
    scene: Scene, prior: Prior, settings: TrainSettings, device: str, checkpoint: Path | None = None
) -> Gaussians:
    """Fit Gaussians to `scene.views` and their prior, resuming from `checkpoint` if it exists."""
    with kernels_own_the_cores():
        state = _first_state(scene, prior, settings, device, checkpoint)
        targets = targets_of(scene, prior, device)
        losses, saved = torch.zeros((), device=device), time.monotonic()
        remaining = range(state.step, settings.steps)
        for _ in track("Training", remaining, len(remaining)):
            losses += take_step(state, targets, settings, device)
            _control_density(state, settings)
            # Reading the loss makes a GPU wait, so it is read only now and then.
            if state.step % _CHECK_STEPS and state.step < settings.steps:
                continue
            _require_finite(losses, state.step)
            if checkpoint is not None and time.monotonic() - saved >= CHECKPOINT_SECONDS:
                save_checkpoint(checkpoint, state, settings)
                saved = time.monotonic()
        _require_finite(state.gaussians.values, state.step)
    if checkpoint is not None:
        save_checkpoint(checkpoint, state, settings)
    return from_table(state.gaussians.values)


def targets_of(scene: Scene, prior: Prior, device: str) -> list[ViewTarget]:
    pairs = zip(scene.views, prior.views, strict=True)
    return [ViewTarget(view, maps, prior.planes, device) for view, maps in pairs]


def _first_state(
    scene: Scene, prior: Prior, settings: TrainSettings, device: str, checkpoint: Path | None
) -> State:
    if checkpoint is not None and checkpoint.exists():
        state = load_checkpoint(checkpoint, settings, len(scene.views), device)
        note(f"Resuming training from step {state.step} of {settings.steps}.")
        return state
    budget = int(_SEED_SHARE * settings.max_gaussians)
    seeds = seed_gaussians(scene.views, prior, budget, settings.sh_degree)
    return State.starting_at(seeds, len(scene.views), device)


def _control_density(state: State, settings: TrainSettings) -> None:
    if rounds := schedule.density_rounds_left(state.step, settings.steps):
        count = len(state.evidence)
        allowed = count + (settings.max_gaussians - count) // rounds
        state.gaussians = control_density(state.gaussians, state.evidence, allowed)
        state.evidence = no_evidence(state.gaussians)


def _require_finite(values: torch.Tensor, step: int) -> None:
    if not values.isfinite().all():
        raise PlanargsError(
            f"Training diverged: it reached a value that is not a number by step {step}. "
            "Lower any loss weight that you raised, and check the cameras and the depth prior."
        )
