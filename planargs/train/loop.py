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
from planargs.train.paper_recipe import PaperRecipe
from planargs.train.recipe import Recipe
from planargs.train.settings import TrainSettings
from planargs.train.state import State, load_checkpoint, save_checkpoint
from planargs.train.step import take_step
from planargs.train.surface_recipe import SurfaceRecipe
from planargs.train.targets import ViewTarget

CHECKPOINT_SECONDS = 10.0
MOST_SAVING_SHARE = 0.02
"""Of the time. Large checkpoints and slow disks get fewer saves."""
_CHECK_STEPS = 20
_SEED_SHARE = 0.5
"""Of the budget. The rest goes where training finds the most error."""


def train(
    scene: Scene, prior: Prior, settings: TrainSettings, device: str, checkpoint: Path | None = None
) -> Gaussians:
    """Fit Gaussians to `scene.views` and their prior, resuming from `checkpoint` if it exists."""
    recipe = recipe_for(scene, settings)
    with kernels_own_the_cores():
        state = _first_state(scene, prior, recipe, device, checkpoint)
        targets = targets_of(scene, prior, device)
        losses, due = torch.zeros((), device=device), time.monotonic() + CHECKPOINT_SECONDS
        remaining = range(state.step, settings.steps)
        for _ in track("Training", remaining, len(remaining)):
            losses += take_step(state, targets, recipe, device)
            recipe.control_density(state)
            # Reading the loss makes a GPU wait, so it is read only now and then.
            if state.step % _CHECK_STEPS and state.step < settings.steps:
                continue
            _require_finite(losses, state.step)
            if checkpoint is not None and (start := time.monotonic()) >= due:
                _require_usable(state)
                save_checkpoint(checkpoint, state, settings)
                saving = time.monotonic() - start
                due = start + max(CHECKPOINT_SECONDS, saving / MOST_SAVING_SHARE)
        _require_usable(state)
    if checkpoint is not None:
        save_checkpoint(checkpoint, state, settings)
    return from_table(state.gaussians.values)


def recipe_for(scene: Scene, settings: TrainSettings) -> Recipe:
    if settings.recipe == "paper":
        return PaperRecipe(scene, settings)
    return SurfaceRecipe(scene, settings)


def targets_of(scene: Scene, prior: Prior, device: str) -> list[ViewTarget]:
    pairs = zip(scene.views, prior.views, strict=True)
    return [ViewTarget(view, maps, prior.planes, device) for view, maps in pairs]


def _first_state(
    scene: Scene, prior: Prior, recipe: Recipe, device: str, checkpoint: Path | None
) -> State:
    settings = recipe.settings
    if checkpoint is not None and checkpoint.exists():
        state = load_checkpoint(checkpoint, settings, len(scene.views), device)
        note(f"Resuming training from step {state.step} of {settings.steps}.")
        return state
    seeds = recipe.first_gaussians(prior, int(_SEED_SHARE * settings.max_gaussians))
    return State.starting_at(seeds, len(scene.views), device)


def _require_usable(state: State) -> None:
    """A bad state must not replace the last good checkpoint."""
    if len(state.gaussians.values) == 0:
        raise PlanargsError(
            f"Training has no Gaussians left at step {state.step}. Lower any loss weight that you "
            "raised, and check the cameras and the masks."
        )
    _require_finite(state.gaussians.values, state.step)


def _require_finite(values: torch.Tensor, step: int) -> None:
    if not values.isfinite().all():
        raise PlanargsError(
            f"Training diverged: it reached a value that is not a number by step {step}. "
            "Lower any loss weight that you raised, and check the cameras and the depth prior."
        )
