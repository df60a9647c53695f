"""The published recipe of PlanarGS: grow from sparse points, and bring in the terms one by one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render.contract import CENTRE, CONIC, Maps, Splats
from planargs.render.table import HARMONICS
from planargs.scene.gaussians import Gaussians
from planargs.scene.prior import Prior
from planargs.scene.scene import Scene
from planargs.train import paper_density, schedule
from planargs.train.paper_loss import LENGTH_UNIT, paper_loss
from planargs.train.paper_schedule import PaperSchedule
from planargs.train.paper_seed import sparse_gaussians
from planargs.train.recipe import Update
from planargs.train.settings import TrainSettings
from planargs.train.state import State
from planargs.train.targets import ViewTarget

_POSITION_RATES = 1.6e-4, 1.6e-6
_STEADY_RATES = 5e-3, 1e-3, 5e-2, 2.5e-3
"""Of the other fields of `Gaussians`."""
_SHEEN_RATE = 0.05
_FOR_VIEWS, _FOR_SEEDS, _FOR_DENSITY = 2, 3, 4


@dataclass(eq=False)
class PaperRecipe:
    scene: Scene
    settings: TrainSettings
    models_exposure = False
    smoothing = 0.999
    length_unit = LENGTH_UNIT

    @cached_property
    def extent(self) -> float:
        """X, the unit of the position's learning rate and of the limits on size."""
        centres = np.array([view.camera.centre for view in self.scene.views])
        return 1.1 * float(np.linalg.norm(centres - centres.mean(axis=0), axis=1).max())

    @cached_property
    def phases(self) -> PaperSchedule:
        return PaperSchedule(self.settings.steps)

    def first_gaussians(self, prior: Prior, budget: int) -> Gaussians:
        random = schedule.random_at(0, self.settings.seed, _FOR_SEEDS)
        return sparse_gaussians(self.scene, prior, budget, self.settings.sh_degree, random)

    def view_at(self, step: int) -> int:
        random = schedule.random_at(step, self.settings.seed, _FOR_VIEWS)
        return int(random.integers(len(self.scene.views)))

    def surface_loss(
        self, maps: Maps, target: ViewTarget, camera: Camera, step: int
    ) -> Float[Tensor, ""]:
        terms = self.phases.terms_at(step)
        if not any(terms):
            return maps.plane.new_zeros(())
        surface = target.at_every_pixel(camera)
        return paper_loss(maps.plane, maps.opacity[0].detach(), surface, terms, self.settings)

    def rates_at(self, step: int, columns: int) -> Float[Tensor, " column"]:
        ends = [_POSITION_RATES, *((rate, rate) for rate in _STEADY_RATES)]
        rates = schedule.decayed(ends, _SHEEN_RATE, step / self.settings.steps, columns)
        rates[:3] *= self.extent
        # Harmonics start at 0, so those that do not learn yet are as good as absent.
        rates[HARMONICS + 3 * (self.phases.degree_at(step) + 1) ** 2 :] = 0
        return rates

    def update(self, in_view: Update, count: int) -> Update:
        """All of them. Without momentum out of view, few would recover from a reset in time."""
        gradient = in_view.gradient.new_zeros(count, in_view.gradient.shape[1])
        gradient.index_copy_(0, in_view.rows, in_view.gradient)
        rows = torch.arange(count, device=gradient.device)
        return Update(rows, rows >= 0, gradient)

    def strain(self, d_splats: Splats, camera: Camera) -> Float[Tensor, " row"]:
        """The pull on the splat's centre, in an image that spans −1 to 1 both ways (NDC)."""
        across, down = d_splats[:, CENTRE:CONIC].unbind(1)
        return torch.hypot(across * camera.width / 2, down * camera.height / 2)

    def control_density(self, state: State) -> None:
        if self.phases.changes_density(state.step):
            random = schedule.random_at(state.step, self.settings.seed, _FOR_DENSITY)
            grown = paper_density.clone_and_split(
                state.gaussians, state.evidence, self.extent, self.settings.max_gaussians, random
            )
            limit = self.extent if self.phases.limits_size(state.step) else np.inf
            state.replace_gaussians(paper_density.prune(grown, limit))
        if self.phases.resets_opacity(state.step):
            paper_density.reset_opacity(state.gaussians)
