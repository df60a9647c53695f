"""Depth from a network or from the user's files, before it is aligned with the scene."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from planargs.core.files import read_arrays, write_arrays

FORMAT = 1
_CONFIDENT = 0.1
"""Of the scene's highest confidence."""
_LEAST_WEIGHT = 0.11
"""A view of weight 0 still gives its normals, so its mask must outlast training's threshold."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Covers the whole of one view, at a size of its own (`Camera.sized_like`)."""

    values: Float[np.ndarray, "height width"]
    """Finite. Depth or inverse depth, in any unit and with any shift."""
    confidence: Float[np.ndarray, "height width"]
    """From 0 to 1; 0 where the value means nothing."""
    normal: Float[np.ndarray, "height width 3"] | None = None
    """In the camera frame, where the source has normals of its own."""


Estimates = Mapping[int, Estimate]
"""By index into `Scene.views`. Networks on a CPU see only some views."""


def with_paper_confidence(estimates: Estimates, weights: Mapping[int, float]) -> Estimates:
    """Confidence as the paper has it: the view's weight g inside the mask M, and 0 outside."""
    least = _CONFIDENT * max(estimate.confidence.max() for estimate in estimates.values())
    return {
        i: replace(
            e, confidence=np.float32(max(weights[i], _LEAST_WEIGHT)) * (e.confidence > least)
        )
        for i, e in estimates.items()
    }


def save_estimates(path: Path, estimates: Estimates) -> None:
    arrays = {
        f"{name}_{view}": array
        for view, estimate in estimates.items()
        for name, array in vars(estimate).items()
        if array is not None
    }
    write_arrays(path, FORMAT, {"views": list(estimates)}, arrays)


def load_estimates(path: Path) -> Estimates:
    header, arrays = read_arrays(path, FORMAT)
    return {
        i: Estimate(arrays[f"values_{i}"], arrays[f"confidence_{i}"], arrays.get(f"normal_{i}"))
        for i in header["views"]
    }
