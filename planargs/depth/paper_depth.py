"""Aligned depth with the paper's mask and view weights, in place of weights for fusion."""

from collections.abc import Collection, Sequence

import cv2

from planargs.scene.estimate import Estimates, with_paper_confidence
from planargs.scene.prior import MeasuredDepth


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
