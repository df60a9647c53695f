"""What differs between ways of training. The loop, the renderer and the terms are shared."""

from typing import NamedTuple, Protocol

from jaxtyping import Bool, Float, Int64
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render.contract import Maps, Splats
from planargs.scene.gaussians import Gaussians
from planargs.scene.prior import Prior
from planargs.train.settings import TrainSettings
from planargs.train.state import State
from planargs.train.targets import ViewTarget


class Update(NamedTuple):
    """What `adam_step` is asked to do."""

    rows: Int64[Tensor, " row"]
    active: Bool[Tensor, " row"]
    gradient: Float[Tensor, "row column"]


class Recipe(Protocol):
    """It keeps no state: all that it decides follows from the settings, the scene and the step."""

    settings: TrainSettings
    models_exposure: bool
    smoothing: float
    """Adam's β₂."""
    length_unit: float
    """What one unit of the working frame counts as in the terms that are lengths."""

    def first_gaussians(self, prior: Prior, budget: int) -> Gaussians: ...

    def view_at(self, step: int) -> int: ...

    def surface_loss(
        self, maps: Maps, target: ViewTarget, camera: Camera, step: int
    ) -> Float[Tensor, ""]:
        """The weighted sum of PlanarGS's eq. 5 to 8."""

    def rates_at(self, step: int, columns: int) -> Float[Tensor, " column"]: ...

    def update(self, in_view: Update, count: int) -> Update:
        """Which of all `count` Gaussians move. Active in `in_view` are those that colour pixels."""

    def strain(self, d_splats: Splats, camera: Camera) -> Float[Tensor, " row"]:
        """How badly each splat needs dividing, from its gradient."""

    def control_density(self, state: State) -> None:
        """Add and remove Gaussians, if that is due after `state.step` steps."""
