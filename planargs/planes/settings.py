"""Settings of the planes and of the prior that is made with them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PlaneSettings:
    proposals: Literal["all", "prompts"] = "all"
    """prompts leaves out the planes that geometry alone finds."""
    prior: Literal["scene", "view"] = "scene"
    """view trains as the paper does, on each view's own learned depth and regions."""
