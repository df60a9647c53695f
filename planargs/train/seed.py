"""Plane-guided initialisation: flat Gaussians on the prior's surface.

An octree merges the samples of all views. A cell divides while its samples ask for something
smaller, so plain planes get large Gaussians and detail gets small ones.
"""

import numpy as np
import torch
from jaxtyping import Float, Int64

from planargs.render.harmonics import CONSTANT
from planargs.render.table import axes_of
from planargs.scene.gaussians import Gaussians
from planargs.scene.prior import Prior
from planargs.scene.scene import View
from planargs.train.samples import Samples, sample_surface

_FINEST_CELL = 0.004
_LEVELS = 7
_AXIS_BITS = 19
_OVERLAP = 2.0
"""A Gaussian's scale over its samples' deviation. From 2 on, neighbours leave no gaps."""
_THICKNESS = 0.1
_OPACITY_LOGIT = 2.0


def seed_gaussians(views: list[View], prior: Prior, budget: int, sh_degree: int) -> Gaussians:
    samples = sample_surface(views, prior)
    keys = _octree_keys(samples)
    order = np.argsort(keys, kind="stable")
    samples = Samples(*(field.take(order, axis=0) for field in samples))
    starts = _leaf_starts(keys[order], samples, budget)
    counts = np.diff(starts, append=len(keys))

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, starts).T / counts).T.astype(np.float32)

    positions = mean(samples.points)
    upright = _turning_z_to(mean(samples.normals))
    offsets = samples.points - positions.repeat(counts, axis=0)
    u, v = (np.einsum("si,si->s", offsets, t.repeat(counts, axis=0)) for t in _tangents(upright))
    uu, uv, vv = mean(u * u), mean(u * v), mean(v * v)
    middle, half_gap = (uu + vv) / 2, np.hypot((uu - vv) / 2, uv)
    # A sample stands for a pixel's worth of surface, which matters in cells that hold few.
    own_variance = mean(samples.pitches) ** 2 / 12
    variances = np.stack([middle + half_gap, np.maximum(middle - half_gap, 0)], axis=1)
    scales = _OVERLAP * np.sqrt(variances + own_variance[:, None])

    harmonics = np.zeros((len(starts), (sh_degree + 1) ** 2, 3))
    harmonics[:, 0] = (mean(samples.colours) - 0.5) / CONSTANT
    fields = [
        positions,
        np.log(np.column_stack([scales, _THICKNESS * scales[:, 1]])),
        _spun(upright, np.arctan2(2 * uv, uu - vv) / 2),
        np.full(len(starts), _OPACITY_LOGIT),
        harmonics,
    ]
    # Even the coarsest cells can outnumber a tiny budget. Those seen most stay.
    kept = np.sort(np.argsort(-counts, kind="stable")[:budget])
    return Gaussians(*(field[kept].astype(np.float32) for field in fields))


def _octree_keys(samples: Samples) -> Int64[np.ndarray, " sample"]:
    """Morton codes, under the way the sample faces: the two sides of a board must not merge."""
    axis = np.abs(samples.normals).argmax(axis=1)
    facing = 2 * axis + (np.take_along_axis(samples.normals, axis[:, None], axis=1)[:, 0] > 0)
    cells = (samples.points / _FINEST_CELL + 2 ** (_AXIS_BITS - 1)).clip(0, 2**_AXIS_BITS - 1)
    numbers = np.arange(2**_AXIS_BITS, dtype=np.int64)
    spaced = np.zeros_like(numbers)
    for bit in range(_AXIS_BITS):
        spaced |= (numbers >> bit & 1) << 3 * bit
    x, y, z = spaced[cells.astype(np.int64)].T
    return facing.astype(np.int64) << 3 * _AXIS_BITS | x << 2 | y << 1 | z


def _leaf_starts(
    keys: Int64[np.ndarray, " sample"], samples: Samples, budget: int
) -> Int64[np.ndarray, " leaf"]:
    """Where each leaf begins among the sorted samples. The most wanted divisions come first."""
    demand = np.concatenate([[0], np.cumsum(samples.sizes.astype(np.float64) ** -2)])
    changes = keys ^ np.roll(keys, 1)
    changes[0] = np.iinfo(np.int64).max
    # The strongest wish, among the divisions that would cut before each sample.
    cuts = np.zeros(len(keys))
    parent_wish = np.full(len(keys), np.inf)
    for level in reversed(range(_LEVELS)):
        starts = np.flatnonzero(changes >> 3 * level)
        cuts[starts] = np.maximum(cuts[starts], parent_wish[starts])
        counts = np.diff(starts, append=len(keys))
        # How many Gaussians the cell's samples would put in each quarter of it.
        wish = (demand[starts + counts] - demand[starts]) / counts * (_FINEST_CELL * 2**level) ** 2
        parent_wish = np.minimum(parent_wish, (wish / 4).repeat(counts))
    starts = np.flatnonzero(cuts > 0.5)
    if len(starts) > budget:
        weakest = np.sort(cuts[starts])[-budget - 1]
        starts = np.flatnonzero((cuts > weakest) | np.isinf(cuts))
    return starts


def _turning_z_to(normals: Float[np.ndarray, "leaf 3"]) -> Float[np.ndarray, "leaf 4"]:
    """The least rotations that lay the z axis along the normals, whichever way is nearer."""
    x, y, z = np.where(normals[:, 2:] < 0, -normals, normals).T
    rotations = np.stack([np.linalg.norm(normals, axis=1) + z, -y, x, np.zeros_like(z)], axis=1)
    return rotations / np.linalg.norm(rotations, axis=1, keepdims=True)


def _tangents(rotations: Float[np.ndarray, "leaf 4"]) -> Float[np.ndarray, "2 leaf 3"]:
    return axes_of(torch.from_numpy(rotations)).numpy().transpose(2, 0, 1)[:2]


def _spun(
    upright: Float[np.ndarray, "leaf 4"], angles: Float[np.ndarray, " leaf"]
) -> Float[np.ndarray, "leaf 4"]:
    """`upright`, whose z is 0, after a spin about the Gaussian's own z axis."""
    w, x, y, _ = upright.T
    cos, sin = np.cos(angles / 2), np.sin(angles / 2)
    return np.stack([w * cos, x * cos + y * sin, y * cos - x * sin, w * sin], axis=1)
