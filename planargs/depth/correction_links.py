"""Pairs of nodes, in two views, that lie on one surface."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from planargs.depth.correction_grid import NODES, SIDE, Grid
from planargs.simd.compiler import kernel

_LEAST_COSINE = 0.8
_WIDEST_GAP = 0.3


class Residuals(NamedTuple):
    """Relative errors, each of which depends on a few nodes."""

    nodes: Int[np.ndarray, "residual end"]
    value: Float[np.ndarray, " residual"]
    slopes: Float[np.ndarray, "residual end"]
    """How the value grows with the log depth of each node."""

    def deviation(self) -> float:
        """The standard deviation, without the outliers."""
        return 1.48 * float(np.median(np.abs(self.value))) if len(self.value) else 0.0

    def weights(self, width: float) -> Float[np.ndarray, " residual"]:
        """Of a robust loss, which lets go of errors well beyond `width`."""
        return (1 + (self.value / width) ** 2) ** -1.5


def find_links(
    grids: Sequence[Grid], change: Float[np.ndarray, "view node"], pairs: Int[np.ndarray, "pair 2"]
) -> Residuals:
    """Links each node of a pair's first view to the node that it lands on in the second.

    The residual is their distance along their normal, once log depth has had its `change`.
    """
    offsets = np.array([grid.rays * grid.depth[..., None] for grid in grids])
    offsets *= np.exp(change).reshape(-1, SIDE, SIDE, 1)
    normals = np.cross(_tangents(offsets, 1), _tangents(offsets, 2))
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-20)
    normals *= offsets.any(axis=-1, keepdims=True)
    centres = np.array([grid.camera.centre for grid in grids])
    projections = np.array([grid.camera.resized(SIDE, SIDE).projection for grid in grids])
    shape = (len(grids), NODES, 3)
    return Residuals(
        *_link(offsets.reshape(shape), normals.reshape(shape), centres, projections, pairs)
    )


def _tangents(points: Float[np.ndarray, "view side side 3"], axis: int) -> np.ndarray:
    """The shorter of the steps to both sides, which is the one that crosses no edge."""
    steps = np.diff(points, axis=axis)
    lengths = np.einsum("...k,...k->...", steps, steps)[..., None]
    before, after = np.maximum(np.arange(SIDE) - 1, 0), np.minimum(np.arange(SIDE), SIDE - 2)
    is_shorter = lengths.take(before, axis) < lengths.take(after, axis)
    return np.where(is_shorter, steps.take(before, axis), steps.take(after, axis))


@kernel
def _link(
    offsets: np.ndarray,
    normals: np.ndarray,
    centres: np.ndarray,
    projections: np.ndarray,
    pairs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most, count = len(pairs) * NODES, 0
    nodes, slopes = np.empty((most, 2), np.int32), np.empty((most, 2), np.float32)
    gaps = np.empty(most, np.float32)
    for i, j in pairs:
        for node in range(NODES):
            u, v, z = projections[j, 0, 3], projections[j, 1, 3], projections[j, 2, 3]
            for k in range(3):
                point = centres[i, k] + offsets[i, node, k]
                u, v = u + projections[j, 0, k] * point, v + projections[j, 1, k] * point
                z += projections[j, 2, k] * point
            if not (0 <= u < SIDE * z and 0 <= v < SIDE * z):
                continue
            other = min(int(v / z), SIDE - 1) * SIDE + min(int(u / z), SIDE - 1)
            cosine = own_height = other_height = baseline = squares = 0.0
            for k in range(3):
                normal = (normals[i, node, k] + normals[j, other, k]) / 2
                cosine += normals[i, node, k] * normals[j, other, k]
                own_height += normal * offsets[i, node, k]
                other_height += normal * offsets[j, other, k]
                baseline += normal * (centres[i, k] - centres[j, k])
                squares += offsets[i, node, k] ** 2 + offsets[j, other, k] ** 2
            # Between the cameras' heights above the surface, which vanish at a grazing angle,
            # and their distances.
            length = np.sqrt(0.4 * (own_height**2 + other_height**2) + 0.1 * squares)
            gap = (baseline + own_height - other_height) / length
            if cosine > _LEAST_COSINE and abs(gap) < _WIDEST_GAP:
                nodes[count, 0], nodes[count, 1] = i * NODES + node, j * NODES + other
                # The length grows too. Without that, all views would shrink to close their gaps.
                slopes[count, 0] = own_height / length - gap / 2
                slopes[count, 1] = -other_height / length - gap / 2
                gaps[count] = gap
                count += 1
    return nodes[:count], gaps[:count], slopes[:count]
