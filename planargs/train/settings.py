"""What a user can set about training. `--help` imports this, so it stays light."""

import math
from dataclasses import dataclass
from typing import Literal

from planargs.core.errors import PlanargsError


@dataclass(frozen=True)
class LossWeights:
    """The weight of each term of the loss; 0 switches it off."""

    colour: float = 0.8
    """Mean absolute difference from the photo."""
    ssim: float = 0.2
    """Structural dissimilarity from the photo."""
    flatness: float = 10.0
    """Pressure on each Gaussian's shortest axis."""
    coplanarity: float = 1.0
    """Pull of each planar region towards its plane."""
    prior_depth: float = 0.5
    """Pull of the rendered depth towards the prior's."""
    prior_normal: float = 0.05
    """Pull of the surface's normals towards the prior's, on planes."""
    depth_normal: float = 0.02
    """Agreement between the Gaussians' normals and the surface that they draw."""

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            if not (math.isfinite(weight) and weight >= 0):
                raise PlanargsError(f"The loss weight {name} must be 0 or more, not {weight}.")


@dataclass(frozen=True)
class TrainSettings:
    """Fitting Gaussians to the photos and the prior."""

    steps: int = 4000
    """Each step fits one view. 0 gives the untrained start."""
    max_gaussians: int = 200_000
    """The budget. More Gaussians hold more detail and take more time."""
    sh_degree: int = 1
    """Degree of the spherical harmonics, 0 to 3: how much colour may change with the viewpoint."""
    coarse_share: float = 0.5
    """The share of the steps, at the start, that use photos of half the width."""
    coplanarity_from: Literal["scene", "view"] = "scene"
    """Pull regions to the scene's planes, or as the paper does to planes fitted in each render."""
    seed: int = 0
    """Decides the order of the views."""
    loss: LossWeights = LossWeights()
    recipe: Literal["surface", "paper"] = "surface"
    """Start on the prior's surface, or train as published: from sparse points, for many steps."""

    def __post_init__(self) -> None:
        rules = {
            "steps": (self.steps >= 0, "0 or more"),
            "max_gaussians": (self.max_gaussians >= 100, "100 or more"),
            "sh_degree": (0 <= self.sh_degree <= 3, "from 0 to 3"),
            "coarse_share": (0 <= self.coarse_share <= 1, "from 0 to 1"),
            "coplanarity_from": (self.coplanarity_from in ("scene", "view"), "scene or view"),
            "recipe": (self.recipe in ("surface", "paper"), "surface or paper"),
            "seed": (self.seed >= 0, "0 or more"),
        }
        for name, (holds, allowed) in rules.items():
            if not holds:
                raise PlanargsError(f"{name} must be {allowed}, not {getattr(self, name)}.")
