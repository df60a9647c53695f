"""Settings of the final surface."""

from dataclasses import dataclass
from typing import Literal

from planargs.core.errors import PlanargsError


@dataclass(frozen=True)
class MeshSettings:
    voxel: float = 0.02
    """Size of a voxel, where the scene's median depth is 2: about metres, in a room."""
    least_area: float = 0.02
    """Loose pieces with less area, in the same unit, are removed."""
    fusion: Literal["weighted", "plain"] = "weighted"
    """plain fuses as the paper does: all depth counts the same, with 4 voxels of truncation."""

    def __post_init__(self) -> None:
        if not 0.002 <= self.voxel <= 0.5:
            raise PlanargsError(f"mesh.voxel must be from 0.002 to 0.5, not {self.voxel}.")
        if self.fusion not in ("weighted", "plain"):
            raise PlanargsError(f"mesh.fusion must be weighted or plain, not {self.fusion}.")
        if not self.least_area >= 0:
            raise PlanargsError(f"mesh.least_area must be 0 or more, not {self.least_area}.")
