"""Per-view maps without what the user's masks hide. Without masks, nothing is changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from planargs.scene.estimate import Estimate, Estimates
from planargs.scene.masks import resize_mask
from planargs.scene.prior import MeasuredDepth, ViewPrior
from planargs.scene.regions import Regions
from planargs.scene.scene import Scene, View

Maps = TypeVar("Maps", Estimate, MeasuredDepth, Regions, ViewPrior)


def without_masked(scene: Scene, maps: Sequence[Maps]) -> list[Maps]:
    """`maps` has an entry for each of the scene's views."""
    return [cleared(view, own) for view, own in zip(scene.views, maps, strict=True)]


def estimates_without_masked(scene: Scene, estimates: Estimates) -> Estimates:
    """Due before alignment, which would carry a masked thing into the other views."""
    return {i: cleared(scene.views[i], estimate) for i, estimate in estimates.items()}


def cleared(view: View, maps: Maps) -> Maps:
    """With 0, which means unknown in every map, wherever the view is masked."""
    if view.mask is None:
        return maps
    arrays: dict[str, Any] = {
        k: a.copy() for k, a in vars(maps).items() if isinstance(a, np.ndarray)
    }
    for array in arrays.values():
        array[~resize_mask(view.mask, (array.shape[1], array.shape[0]))] = 0
    return replace(maps, **arrays)
