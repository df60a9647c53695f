"""Surface points from the priors (PlanarGS, eq. 1), each with the size of Gaussian it needs."""

import math
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.scene.masks import mask_at, resize_mask
from planargs.scene.prior import Prior, ViewPrior
from planargs.scene.scene import View
from planargs.train.targets import resized_photo

_MAX_SAMPLES = 1_500_000
_MAX_VIEW_SAMPLES = 20_000
_SIZE_DOUBLINGS = 3
_PLAIN_COLOUR = 0.03
_PLAIN_DEPTH = 0.01
_MAX_WITNESSES = 200
_PUSHES, _PUSH = 8, 1.2


class Samples(NamedTuple):
    points: Float[np.ndarray, "sample 3"]
    normals: Float[np.ndarray, "sample 3"]
    colours: Float[np.ndarray, "sample 3"]
    pitches: Float[np.ndarray, " sample"]
    """The distance to the next sample of the same view, seen face on."""
    sizes: Float[np.ndarray, " sample"]
    """The side of the plain, flat patch around the sample."""
    guessed: Bool[np.ndarray, " sample"]
    """Whether it stands in a hole of the prior."""


def sample_surface(views: list[View], prior: Prior) -> Samples:
    per_view = min(_MAX_VIEW_SAMPLES, _MAX_SAMPLES / len(views))
    pairs = list(zip(views, prior.views, strict=True))
    parts = [_sample_view(view, maps, per_view) for view, maps in pairs]
    samples = Samples(*map(np.concatenate, zip(*parts, strict=True)))
    eyes = np.repeat([view.camera.centre for view in views], [len(p.points) for p in parts], axis=0)
    witnesses = [
        (view.camera.sized_like(maps.depth), maps.depth)
        for view, maps in pairs[:: math.ceil(len(pairs) / _MAX_WITNESSES)]
    ]

    # A guess that another view sees through would be a floater. It retreats along its ray, and
    # is dropped if that does not help.
    suspects = np.flatnonzero(samples.guessed)
    for _ in range(_PUSHES):
        suspects = suspects[_seen_through(samples.points[suspects], witnesses)]
        samples.points[suspects] += (_PUSH - 1) * (samples.points[suspects] - eyes[suspects])
        samples.pitches[suspects] *= _PUSH
        samples.sizes[suspects] *= _PUSH
    return Samples(*(np.delete(field, suspects, axis=0) for field in samples))


def _sample_view(view: View, prior: ViewPrior, count: float) -> Samples:
    own = view.camera.sized_like(prior.depth)
    camera = own.limited_to(count)
    y = ((np.arange(camera.height) + 0.5) * own.height / camera.height).astype(int)[:, None]
    x = ((np.arange(camera.width) + 0.5) * own.width / camera.width).astype(int)
    rays, hole = own.world_rays()[y, x], prior.depth[y, x] <= 0

    depth = _filled(torch.tensor(prior.depth[y, x], dtype=torch.float32)[None, None])
    photo = resized_photo(view, camera)[None] / 255
    plain_pixels = _plain_extent(photo, depth).numpy()
    depths = depth[0, 0].numpy()

    normals = prior.normal[y, x] @ camera.rotation
    facing = hole | ~normals.any(axis=2)
    normals[facing] = -rays[facing] / np.linalg.norm(rays[facing], axis=1, keepdims=True)
    pitches = depths.ravel() / camera.fx
    samples = Samples(
        (camera.centre + depths[..., None] * rays).reshape(-1, 3).astype(np.float32),
        normals.reshape(-1, 3).astype(np.float32),
        photo[0].flatten(1).T.numpy(),
        pitches,
        pitches * plain_pixels.ravel(),
        hole.ravel(),
    )
    if view.mask is None:
        return samples
    # By way of the prior's size, at which masked pixels became holes.
    counts = resize_mask(mask_at(view, own), (camera.width, camera.height)).ravel()
    return Samples(*(field[counts] for field in samples))


def _filled(depth: Float[Tensor, "1 1 height width"]) -> Float[Tensor, "1 1 height width"]:
    """Holes take the farthest depth around them: they are mostly windows and background."""
    if (depth > 0).all():
        return depth
    if depth.numel() == 1:
        return torch.full_like(depth, MEDIAN_DEPTH)
    coarse = _filled(max_pool2d(depth, 2, ceil_mode=True))
    return torch.where(depth > 0, depth, interpolate(coarse, depth.shape[2:], mode="bilinear"))


def _seen_through(
    points: Float[np.ndarray, "point 3"], witnesses: list[tuple[Camera, np.ndarray]]
) -> Bool[np.ndarray, " point"]:
    floating = np.zeros(len(points), bool)
    for camera, surface in witnesses:
        pixels, depth = camera.project(points)
        x, y = pixels.T
        inside = (depth > 0) & (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        behind = surface[y[inside].astype(int), x[inside].astype(int)]
        floating[inside] |= depth[inside] < 0.9 * behind
    return floating


def _plain_extent(
    photo: Float[Tensor, "1 3 height width"], depth: Float[Tensor, "1 1 height width"]
) -> Float[Tensor, "height width"]:
    """Over how many pixels colour and inverse depth are as good as linear."""
    signal = torch.cat([photo / _PLAIN_COLOUR, 1 / depth], dim=1)
    size = signal.shape[2:]
    extent, plain = torch.ones(size), torch.ones(size, dtype=torch.bool)
    coarse = signal
    for _ in range(_SIZE_DOUBLINGS):
        coarse = avg_pool2d(coarse, 2, ceil_mode=True) if min(coarse.shape[2:]) > 1 else coarse
        lost = (interpolate(coarse, size, mode="bilinear") - signal)[0].abs()
        plain &= (lost[:3].mean(dim=0) < 1) & (lost[3] * depth[0, 0] < _PLAIN_DEPTH)
        extent = torch.where(plain, 2 * extent, extent)
    return extent
