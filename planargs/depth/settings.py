"""Settings of the built-in stereo depth."""

from dataclasses import dataclass

from planargs.core.errors import PlanargsError


@dataclass(frozen=True)
class StereoSettings:
    focal_length: float = 260.0
    """Photos are matched at the size that gives about this focal length, in pixels."""
    depths: int = 96
    """Depths tried for each pixel, a multiple of 16."""
    sources: int = 6
    """Other views that each view is matched with."""

    def __post_init__(self) -> None:
        if not 40 <= self.focal_length <= 1000:
            raise PlanargsError("stereo.focal_length must be from 40 to 1000.")
        if self.depths not in range(16, 513, 16):
            raise PlanargsError("stereo.depths must be a multiple of 16, up to 512.")
        if not 1 <= self.sources <= 32:
            raise PlanargsError("stereo.sources must be from 1 to 32.")
