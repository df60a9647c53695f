"""Prompted regions join the scene's planes, and give them their names."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera
from planargs.planes.hints import Hint
from planargs.planes.support import Candidate
from planargs.scene.prior import MeasuredDepth, Prior
from planargs.scene.regions import Regions


def join_regions(
    candidates: Sequence[Candidate],
    regions: Sequence[Regions],
    cameras: Sequence[Camera],
    measured: Sequence[MeasuredDepth],
    axes: Float[np.ndarray, "axis 3"],
) -> tuple[list[Candidate], list[Hint]]:
    """The candidates with those of the flat regions, and a hint of each camera's size."""
    raise NotImplementedError


def name_by_regions(prior: Prior, regions: Sequence[Regions]) -> Prior:
    raise NotImplementedError
