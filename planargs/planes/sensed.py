"""Depth as good as a sensor's, which planes may smooth and complete but not overrule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from planargs.fusion.tsdf import DepthView
from planargs.planes.labelling import Labelled

SENSOR_CONFIDENCE = 0.9
"""On a blank surface, neither stereo nor a network is ever this sure."""
_LEAST_SENSED = 0.25
_LARGE_GAPS = 0.1
_KEPT_CONFIDENCE = 0.5
_FLAT_WITHIN = 0.01


class Sensed(NamedTuple):
    """How much of the blank surfaces a sensor measured."""

    much: bool
    nearly_all: bool


def how_sensed(
    views: Sequence[DepthView], blanks: Sequence[Bool[np.ndarray, "limit height width"]]
) -> Sensed:
    pairs = list(zip(views, blanks, strict=True))
    gaps = [(blank[0] & (view.trust < SENSOR_CONFIDENCE)).mean() for view, blank in pairs]
    much = bool(sum(gaps) < (1 - _LEAST_SENSED) * sum(blank[0].mean() for blank in blanks))
    # The worst views decide: a wall beyond the sensor's reach may show in only a few.
    return Sensed(much, much and bool(np.quantile(gaps, 0.95) < _LARGE_GAPS))


def with_sensed(labelled: Labelled, view: DepthView) -> Labelled:
    """A superpixel's plane would swallow a picture on the wall, or a chair's leg before it."""
    kept = (view.trust > _KEPT_CONFIDENCE) & (np.abs(labelled.depth - view.depth) > _FLAT_WITHIN)
    return Labelled(
        labelled.label,
        np.where(kept, view.depth, labelled.depth),
        np.where(kept, view.trust, labelled.trust),
    )
