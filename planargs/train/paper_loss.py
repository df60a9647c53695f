"""The surface terms as the published code has them: its forms, its masks, every pixel.

Each is a mean over all pixels, masked or not, and an L1 of normals over their 3 channels too.
"""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from planargs.render.contract import unbiased_depth
from planargs.train.paper_schedule import Terms
from planargs.train.settings import TrainSettings
from planargs.train.surface_loss import (
    Image,
    SurfaceTarget,
    depth_normal,
    normal_from_depth,
    plane_term,
    prior_normal,
)

LENGTH_UNIT = 10 / 3
"""The published weights are for COLMAP's unit, in which the cameras span 10. Here they span about
3, and without this factor the prior depth is too weak to clear the haze in front of the walls."""
_CONFIDENT = 0.1
_BORDER_SHARE = 0.008
"""Of the image's mean side: the published 8 pixels, in a photo of one megapixel."""


def paper_loss(
    plane: Float[Tensor, "4 height width"],
    opacity: Image,
    target: SurfaceTarget,
    terms: Terms,
    settings: TrainSettings,
) -> Float[Tensor, ""]:
    """The weighted sum of the terms that have started. `terms.depth` is taken to hold."""
    weights, depth = settings.loss, unbiased_depth(plane, target.rays)
    drawn, on_plane = depth > 0, target.label > 0
    smooth = target.low_texture & drawn
    trusted = smooth & (target.confidence > _CONFIDENT) & (target.depth > 0)

    view_weight = target.confidence.max()  # g
    gap = LENGTH_UNIT * (depth - target.depth)
    loss = weights.prior_depth * view_weight * (gap**2 * trusted).mean()

    normal = normal_from_depth(_replicated(depth[None])[0], _replicated(target.rays))
    unshaped = smooth & ~on_plane if terms.planes else smooth
    loss = loss + weights.depth_normal / 3 * depth_normal(normal, plane[:3], opacity, unshaped)
    if terms.planes:
        flat = plane_term(depth, drawn & _inside_border(depth), target, settings)
        loss = loss + weights.coplanarity * LENGTH_UNIT * flat
    if terms.normals:
        turned = prior_normal(normal * opacity, target.normal, trusted & on_plane, l1_share=1 / 3)
        loss = loss + weights.prior_normal * turned
    return loss


def _replicated(image: Float[Tensor, "channel height width"]) -> Float[Tensor, "channel _ _"]:
    return pad(image, (1, 1, 1, 1), mode="replicate")


def _inside_border(image: Image) -> Bool[Tensor, "height width"]:
    border = math.ceil(_BORDER_SHARE * math.sqrt(image.numel()))
    inside = torch.zeros_like(image, dtype=torch.bool)
    inside[border:-border, border:-border] = True
    return inside
