"""The default recipe: start flat on the prior's surface, and split where the error is."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render.contract import PROBE, Maps, Splats
from planargs.scene.gaussians import Gaussians
from planargs.scene.prior import Prior
from planargs.scene.scene import Scene
from planargs.train import adam, schedule
from planargs.train.density import control_density
from planargs.train.recipe import Update
from planargs.train.seed import seed_gaussians
from planargs.train.settings import TrainSettings
from planargs.train.state import State
from planargs.train.surface_loss import surface_loss
from planargs.train.targets import ViewTarget

_RATES = ((6e-4, 3e-5), (1e-2, 3e-3), (3e-3, 5e-4), (5e-2, 2e-2), (1.5e-2, 3e-3))
_SHEEN_RATE = 0.1
_DENSITY_ROUNDS = 12
_DENSITY_END = 0.75


@dataclass(eq=False)
class SurfaceRecipe:
    scene: Scene
    settings: TrainSettings
    models_exposure = True
    smoothing = adam.SMOOTHING
    length_unit = 1.0

    def first_gaussians(self, prior: Prior, budget: int) -> Gaussians:
        return seed_gaussians(self.scene.views, prior, budget, self.settings.sh_degree)

    def view_at(self, step: int) -> int:
        """Every view once, in a random order, and so on."""
        lap, place = divmod(step, len(self.scene.views))
        random = np.random.default_rng([self.settings.seed, 0, lap])
        return int(random.permutation(len(self.scene.views))[place])

    def surface_loss(
        self, maps: Maps, target: ViewTarget, camera: Camera, step: int
    ) -> Float[Tensor, ""]:
        surface, pixels = target.on_lattice(camera, schedule.random_at(step, self.settings.seed))
        plane, opacity = _at(maps.plane, pixels), _at(maps.opacity.detach(), pixels)[0]
        return surface_loss(plane, opacity, surface, self.settings)

    def rates_at(self, step: int, columns: int) -> Float[Tensor, " column"]:
        return schedule.decayed(_RATES, _SHEEN_RATE, step / self.settings.steps, columns)

    def update(self, in_view: Update, count: int) -> Update:
        return in_view

    def strain(self, d_splats: Splats, camera: Camera) -> Float[Tensor, " row"]:
        """The photo's error, summed over the splat's pixels."""
        return d_splats[:, PROBE]

    def control_density(self, state: State) -> None:
        last = int(_DENSITY_END * self.settings.steps)
        interval = max(schedule.MIN_ROUND_STEPS, last // _DENSITY_ROUNDS)
        if state.step <= last and state.step % interval == 0:
            count, rounds_left = len(state.evidence), (last - state.step) // interval + 1
            allowed = count + (self.settings.max_gaussians - count) // rounds_left
            state.replace_gaussians(control_density(state.gaussians, state.evidence, allowed))


def _at(image: Float[Tensor, "channel height width"], pixels: Tensor) -> Tensor:
    picked = image.flatten(1).gather(1, pixels.flatten().expand(len(image), -1))
    return picked.unflatten(1, pixels.shape)
