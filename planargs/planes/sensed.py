"""Depth as good as a sensor's, which planes may smooth and complete but not overrule."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from planargs.fusion.tsdf import DepthView
from planargs.planes.labelling import Labelled

SENSOR_CONFIDENCE = 0.9
"""On a blank surface, neither stereo nor a network is ever this sure."""
SOME_SENSED = 0.25
FULLY_SENSED = 0.9
_KEPT_CONFIDENCE = 0.5
_FLAT_WITHIN = 0.01


def sensed_share(
    views: Sequence[DepthView], blanks: Sequence[Bool[np.ndarray, "limit height width"]]
) -> float:
    """The share of the blank pixels that a sensor measured."""
    trusts = [view.trust[blank[0]] for view, blank in zip(views, blanks, strict=True)]
    sure = sum(int((trust >= SENSOR_CONFIDENCE).sum()) for trust in trusts)
    return sure / max(sum(map(len, trusts)), 1)


def with_sensed(labelled: Labelled, view: DepthView) -> Labelled:
    """A superpixel's plane would swallow a picture on the wall, or a chair's leg before it."""
    kept = (view.trust > _KEPT_CONFIDENCE) & (np.abs(labelled.depth - view.depth) > _FLAT_WITHIN)
    return Labelled(
        labelled.label,
        np.where(kept, view.depth, labelled.depth),
        np.where(kept, view.trust, labelled.trust),
    )
