"""Aligned depth with the paper's mask and view weights, in place of weights for fusion."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from planargs.core.errors import PlanargsError
from planargs.scene.estimate import Estimates, with_paper_confidence
from planargs.scene.prior import MeasuredDepth

_SCALE_SLACK = 0.1


def paper_depth(
    measured: Sequence[MeasuredDepth], estimates: Estimates, doubted: Collection[int]
) -> list[MeasuredDepth]:
    """The mask is the source's own. A view that has no estimate trusts all that it was given."""
    masks = with_paper_confidence(estimates, {i: float(i not in doubted) for i in estimates})

    def masked(i: int, aligned: MeasuredDepth) -> MeasuredDepth:
        confidence = (aligned.depth > 0).astype(aligned.confidence.dtype)
        if i in masks:
            size = aligned.depth.shape[::-1]
            confidence *= cv2.resize(
                masks[i].confidence, size, interpolation=cv2.INTER_NEAREST_EXACT
            )
        return MeasuredDepth(aligned.depth, confidence)

    return [masked(i, aligned) for i, aligned in enumerate(measured)]


def require_same_scale(given: Estimates, aligned: Sequence[MeasuredDepth], name: str) -> None:
    """Depth that is used as it is must be in the unit of the poses."""
    ratios = [
        np.median(estimate.values[estimate.values > 0]) / np.median(depth[depth > 0])
        for i, estimate in given.items()
        if (depth := aligned[i].depth).any() and (estimate.values > 0).any()
    ]
    if ratios and abs(np.log(ratio := np.median(ratios))) > _SCALE_SLACK:
        raise PlanargsError(
            f"The depth in {name} is {ratio:.3g} times what the photos show, so it was aligned "
            "with other poses. Use those poses, or give --with-stereo to align it again."
        )
