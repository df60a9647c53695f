"""One step of training: render, score, update."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from planargs.render.contract import PROBE, THICKNESS, pose_of, visible_rows
from planargs.render.device import backend_for
from planargs.train import adam, photo_loss, schedule
from planargs.train.density import add_evidence
from planargs.train.recipe import Recipe, Update
from planargs.train.state import State
from planargs.train.targets import ViewTarget


class _Kernels(NamedTuple):
    photo_loss: Callable[..., tuple[Tensor, Tensor]]
    adam_step: Callable[..., None]


def _kernels_for(device: str) -> _Kernels:
    if device != "cpu":
        return _Kernels(photo_loss.photo_loss, adam.adam_step)
    from planargs.train import cpu_adam, cpu_photo_loss

    return _Kernels(cpu_photo_loss.photo_loss, cpu_adam.adam_step)


def take_step(
    state: State, targets: list[ViewTarget], recipe: Recipe, device: str
) -> Float[Tensor, ""]:
    """Fit the next view, in place, and return its loss."""
    backend, kernels, weights = backend_for(device), _kernels_for(device), recipe.settings.loss
    view = recipe.view_at(state.step)
    target = targets[view]
    camera = target.view.camera.scaled(schedule.image_scale_at(state.step, recipe.settings))

    rows, table = visible_rows(backend, state.gaussians.values, camera)
    splats = backend.project(table.requires_grad_(), camera, pose_of(camera, table))
    maps = backend.blend(splats, camera.width, camera.height)

    exposure = state.exposures.values[view].clone().requires_grad_()
    photo, mask = target.photo(camera)
    # Masked pixels are black in both pictures, like all that lies beyond their borders.
    colour = maps.colour if mask is None else maps.colour * mask
    loss, errors = kernels.photo_loss(colour, exposure.exp(), photo, weights.colour, weights.ssim)
    loss = loss + recipe.surface_loss(maps, target, camera, state.step)
    flatness = weights.flatness * recipe.length_unit
    loss = loss + flatness * splats[:, THICKNESS].sum() / max(len(rows), 1)  # eq. 2

    # With a floor under the errors, every Gaussian that colours an unmasked pixel gets some.
    errors = errors + 1e-12 if mask is None else (errors + 1e-12) * mask
    d_table, d_exposure, d_splats = torch.autograd.grad(
        [loss, maps.probe], [table, exposure, splats], [torch.ones_like(loss), errors]
    )
    seen = d_splats[:, PROBE] != 0
    update = recipe.update(Update(rows, seen, d_table), len(state.evidence))
    rates = recipe.rates_at(state.step, table.shape[1]).to(device)
    kernels.adam_step(state.gaussians, *update, rates, recipe.smoothing)
    if target.is_wholly_masked:
        # No photo holds this view's gain, so it would take up the drift of all the others.
        state.exposures.values[view] = 0
    elif recipe.models_exposure:
        _update_exposure(state, view, d_exposure)
    strain = recipe.strain(d_splats, camera)
    add_evidence(state.evidence, rows, seen, strain, splats.detach(), target.view.camera.fx)
    state.step += 1
    return loss.detach()


def _update_exposure(state: State, view: int, gradient: Float[Tensor, " 3"]) -> None:
    row = gradient.new_full((1,), view, dtype=torch.int64)
    rates = torch.full_like(gradient, schedule.EXPOSURE_RATE)
    adam.adam_step(state.exposures, row, row >= 0, gradient[None], rates)
    # Otherwise the Gaussians could darken as all the gains rise, and new views would be wrong.
    state.exposures.values.sub_(state.exposures.values.mean(dim=0))
