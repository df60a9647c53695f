"""Settings for reading photos."""

from dataclasses import dataclass
from typing import Literal

from planargs.core.errors import PlanargsError


@dataclass(frozen=True)
class PhotoSettings:
    max_pixels: int = 350_000
    """Larger photos are shrunk to about this many pixels."""
    poses: Literal["refine", "keep"] = "refine"
    """refine corrects poses and rolling shutter, but only if the photos show them to be rough."""

    def __post_init__(self) -> None:
        if self.max_pixels < 10_000:
            raise PlanargsError(f"photos.max_pixels must be 10000 or more, not {self.max_pixels}.")
