"""Parting masks that hold several planes, by a dense depth map and its normals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from planargs.geometry.camera import Camera
from planargs.planes.lp3.masks import Mask
from planargs.planes.ransac import THICKNESS

_REACH_SHARE_OF_VIEW = 0.008
_SAME_DIRECTION = np.cos(np.radians(23))
_RUNNER_UP = 0.3
_SEEDS = 48
_VOTERS = 1000


@dataclass(frozen=True, eq=False)
class Guide:
    """The surface that one view's masks are checked against. Both maps are 0 where unknown."""

    camera: Camera
    depth: Float[np.ndarray, "height width"]
    normal: Float[np.ndarray, "height width 3"]
    """In the camera frame."""


def inspect_edges(masks: Sequence[Mask], guide: Guide) -> list[Mask]:
    """Cuts masks wherever the plane distance jumps, which parts parallel planes."""
    smooth = ~_jumps(guide)
    return [piece for mask in masks for piece in Mask(mask.name, mask.pixels & smooth).pieces()]


def inspect_normals(masks: Sequence[Mask], guide: Guide) -> list[Mask]:
    """Keeps each mask's part that faces one way, and other such parts that are nearly as large."""
    return [part for mask in masks for part in _parts_by_direction(mask, guide) if part.is_large]


def _jumps(guide: Guide) -> Bool[np.ndarray, "height width"]:
    """Pairs of nearby pixels of which one lies off the other's tangent plane."""
    reach = max(1, round(_REACH_SHARE_OF_VIEW * guide.depth.size**0.5))
    points, known = guide.camera.rays() * guide.depth[..., None], guide.depth > 0
    jumps = np.zeros(known.shape, bool)
    for one, other in ((np.s_[reach:], np.s_[:-reach]), (np.s_[:, reach:], np.s_[:, :-reach])):
        step = points[one] - points[other]
        heights = [np.abs(np.einsum("hwk,hwk->hw", guide.normal[s], step)) for s in (one, other)]
        # A step smaller than the pair's own spacing cannot be told from a slope.
        limit = np.maximum(THICKNESS, reach * guide.depth[one] / guide.camera.fx)
        apart = (np.maximum(*heights) > limit) & known[one] & known[other]
        jumps[one] |= apart
        jumps[other] |= apart
    return jumps


def _parts_by_direction(mask: Mask, guide: Guide) -> Iterator[Mask]:
    # Where nothing is known nothing speaks against the mask: that goes with its main part.
    unknown = mask.pixels & (guide.depth == 0)
    left = mask.pixels & ~unknown
    if not Mask(mask.name, left).is_large:
        yield mask
        return
    main = 0
    while left.any():
        part = left & (guide.normal @ _commonest(guide.normal[left]) > _SAME_DIRECTION)
        if np.count_nonzero(part) <= _RUNNER_UP * main or not part.any():
            return
        yield Mask(mask.name, part if main else part | unknown)
        main, left = main or int(np.count_nonzero(part)), left & ~part


def _commonest(normals: Float[np.ndarray, "pixel 3"]) -> Float[np.ndarray, " 3"]:
    voters, seeds = (normals[:: 1 + len(normals) // count] for count in (_VOTERS, _SEEDS))
    nearness = np.maximum(seeds @ voters.T - _SAME_DIRECTION, 0)
    mean = nearness[nearness.sum(axis=1).argmax()] @ voters
    return mean / max(np.linalg.norm(mean), 1e-12)
