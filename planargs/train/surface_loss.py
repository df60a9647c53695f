"""The terms that shape the surface (PlanarGS, eq. 3 to 8).

Each is a mean over all pixels, masked or not, so a pixel pulls equally hard in every view.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from planargs.render.contract import unbiased_depth
from planargs.train.settings import TrainSettings

Image = Float[Tensor, "height width"]
Vectors = Float[Tensor, "3 height width"]

_RIDGE = 0.01
_DEPTH_NOISE = 0.02
_GRAZING = 0.05
_INNER = (..., slice(1, -1), slice(1, -1))


class SurfaceTarget(NamedTuple):
    """A view's prior on a grid of pixels. The fields are `ViewPrior`'s, with labels renumbered."""

    rays: Vectors
    depth: Image
    normal: Vectors
    confidence: Image
    label: Int64[Tensor, "height width"]
    low_texture: Bool[Tensor, "height width"]
    planes: Float[Tensor, "3 label"]
    """For each label, the A of its plane A · x = 1 in the camera frame; zeros for label 0."""


def surface_loss(
    plane: Float[Tensor, "4 height width"],
    opacity: Image,
    target: SurfaceTarget,
    settings: TrainSettings,
) -> Float[Tensor, ""]:
    """The weighted sum of the terms, given the render at the target's pixels."""
    weights = settings.loss
    depth = unbiased_depth(plane, target.rays)
    drawn = depth > 0
    on_plane = drawn & (target.label > 0)
    trust = target.confidence * drawn

    loss = weights.coplanarity * plane_term(depth, drawn, target, settings)
    loss = loss + weights.prior_depth * prior_depth(depth, target.depth, trust)
    if min(depth.shape) < 3:
        return loss

    normal = normal_from_depth(depth, target.rays)
    smooth = (target.low_texture & drawn)[_INNER]
    mask = (trust * on_plane)[_INNER] * smooth
    loss = loss + weights.prior_normal * prior_normal(normal, target.normal[_INNER], mask)
    blended = plane[:3][_INNER]
    return loss + weights.depth_normal * depth_normal(normal, blended, opacity[_INNER], smooth)


def plane_term(
    depth: Image, mask: Bool[Tensor, "height width"], target: SurfaceTarget, settings: TrainSettings
) -> Float[Tensor, ""]:
    """Co-planarity of the regions within `mask`, with the planes that the settings ask for."""
    planes, label = target.planes, target.label * mask
    if settings.coplanarity_from == "view":
        planes = fit_planes(depth * target.rays, label, planes.shape[1])
    return coplanarity(depth, target.rays, planes, label, label > 0)


def fit_planes(
    points: Vectors, label: Int64[Tensor, "height width"], labels: int
) -> Float[Tensor, "3 label"]:
    """Each region's least-squares plane A · x = 1, with its gradient (eq. 3)."""
    # A small or distant region makes the normal equations too ill-conditioned for float32.
    rows, label = points.flatten(1).T.double(), label.flatten()
    gram = rows.new_zeros(labels, 3, 3).index_add(0, label, rows[:, :, None] * rows[:, None])
    sums = rows.new_zeros(labels, 3).index_add(0, label, rows)
    ridge = _RIDGE * torch.eye(3, device=rows.device)
    return torch.linalg.solve_ex(gram + ridge, sums)[0].T.to(points)


def coplanarity(
    depth: Image,
    rays: Vectors,
    planes: Float[Tensor, "3 label"],
    label: Int64[Tensor, "height width"],
    mask: Bool[Tensor, "height width"],
) -> Float[Tensor, ""]:
    """The gap in depth between each pixel and its region's plane (eq. 4 and 5)."""
    inverse_depth = (planes.index_select(1, label.flatten()).view_as(rays) * rays).sum(dim=0)
    gap = 1 / inverse_depth.clamp_min(_GRAZING) - depth
    return (gap.abs() * (mask & (inverse_depth > _GRAZING))).mean()


def prior_depth(depth: Image, prior: Image, trust: Image) -> Float[Tensor, ""]:
    """Eq. 6, squared only within the prior's noise, so that a misplaced edge does not dominate."""
    return (smooth_l1_loss(depth, prior, reduction="none", beta=_DEPTH_NOISE) * trust).mean()


def prior_normal(
    normal: Vectors, prior: Vectors, trust: Image, l1_share: float = 1.0
) -> Float[Tensor, ""]:
    """Eq. 7."""
    return (((l1_share * (normal - prior).abs() - normal * prior).sum(dim=0) + 1) * trust).mean()


def depth_normal(
    normal: Vectors, blended: Vectors, opacity: Image, mask: Bool[Tensor, "height width"]
) -> Float[Tensor, ""]:
    """Eq. 8. The blended normal is as long as the pixel is opaque, so the other is made so too."""
    return ((normal * opacity.detach() - blended).abs().sum(dim=0) * mask).mean()


def normal_from_depth(depth: Image, rays: Vectors) -> Float[Tensor, "3 height-2 width-2"]:
    """The unit normal, facing the camera, of each pixel that has four neighbours."""
    points = depth * rays
    ax, ay, az = points[:, 1:-1, 2:] - points[:, 1:-1, :-2]
    bx, by, bz = points[:, :-2, 1:-1] - points[:, 2:, 1:-1]
    normal = torch.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
    return normal * ((normal * normal).sum(dim=0) + 1e-16).rsqrt()
