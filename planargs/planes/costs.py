"""What it costs to give a superpixel a label. Meeting a fully confident measurement gains 1."""

import numpy as np

from planargs.depth.transfer import bilinear, transfer_pixel
from planargs.planes.evidence import (
    FARTHEST,
    Evidence,
    disagreement,
    label_depth,
    label_extrapolation,
)
from planargs.planes.superpixels import Borders, Superpixels
from planargs.planes.support import SupportMaps
from planargs.simd.compiler import kernel

IMPOSSIBLE = 1e4

# Per pixel. Behind a measurement is free: near a rim, that may belong to what is in front.
_BEFORE_MEASUREMENT = 0.5
_ON_ANCHOR = -0.15
_BEHIND_ANCHOR = 0.3
_BEHIND_SHELL = 1.0
_EXTRAPOLATION = 1.2
_MOST_EXTRAPOLATION = 3.0
_NO_PLANE = 0.12
_NO_PLANE_PER_CONFIDENCE = 0.3
_NO_DEPTH = 0.3
_NOISE_VARIANCE = 4.0

# Per unit of a border's strength. A step of _FULL_JUMP in log depth costs all of _JUMP.
_NEW_LABEL = 0.75
_JUMP = 6.0
_FULL_JUMP = 0.25


@kernel
def own_view_costs(
    view: Evidence, segments: Superpixels, planes: np.ndarray, maps: SupportMaps
) -> np.ndarray:
    """Superpixel × label: how each label fits the view's measurements and the anchor mesh."""
    shell = _shell_depth(view, planes, maps.shell)
    costs = np.zeros((len(segments.starts) - 1, len(planes) + 1))
    for segment in range(len(costs)):
        for label in range(costs.shape[1]):
            total = 0.0
            for i in range(segments.starts[segment], segments.starts[segment + 1]):
                x, y = segments.pixels[i, 0], segments.pixels[i, 1]
                if not view.mask[y, x]:
                    continue
                depth, confidence = label_depth(view, planes, label, x, y), view.confidence[y, x]
                if label == 0:
                    total += _NO_PLANE + _NO_PLANE_PER_CONFIDENCE * confidence
                    if depth == 0:
                        total += _NO_DEPTH
                        continue
                else:
                    outside = label_extrapolation(view, maps, label, x, y, depth)
                    if depth == 0 or outside > _MOST_EXTRAPOLATION:
                        total = IMPOSSIBLE
                        break
                    total += _EXTRAPOLATION * outside + _BEHIND_SHELL * (depth > 1.03 * shell[y, x])
                gap = disagreement(depth, view.depth[y, x])
                total += confidence * (_BEFORE_MEASUREMENT * (gap < -1) - max(1 - gap * gap, 0))
                if view.anchor[y, x] > 0:
                    gap = disagreement(depth, view.anchor[y, x])
                    total += _BEHIND_ANCHOR * (gap > 1) + _ON_ANCHOR * max(1 - gap * gap, 0)
            costs[segment, label] = total
    return costs


@kernel
def _shell_depth(view: Evidence, planes: np.ndarray, shell: np.ndarray) -> np.ndarray:
    """Where each ray leaves the room."""
    limits = np.empty_like(view.depth)
    for y in range(limits.shape[0]):
        for x in range(limits.shape[1]):
            limits[y, x] = FARTHEST
            for plane in shell:
                depth = label_depth(view, planes, plane + 1, x, y)
                if 0 < depth < limits[y, x]:
                    limits[y, x] = depth
    return limits


@kernel
def other_view_costs(
    view: Evidence,
    other: Evidence,
    transfer: np.ndarray,
    segments: Superpixels,
    planes: np.ndarray,
    labels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Two means over each superpixel, for each of its `labels`, from 0 to 1.

    First how unlike it looks in the other view, then how much confident surface it would hide
    there. Both are NaN where that view cannot tell.
    """
    height, width = other.grey.shape
    unlike, hiding = np.full(labels.shape, np.nan), np.full(labels.shape, np.nan)
    for segment in range(len(labels)):
        first, last = segments.starts[segment], segments.starts[segment + 1]
        for choice in range(labels.shape[1]):
            if labels[segment, choice] < 0:
                continue
            count = hidden = sum_a = sum_b = squares = products = 0.0
            for i in range(first, last):
                x, y = segments.pixels[i, 0], segments.pixels[i, 1]
                depth = label_depth(view, planes, labels[segment, choice], x, y)
                u, v, z = transfer_pixel(transfer, x, y, depth)
                if not (depth > 0 and z > 0 and 0 <= u < width and 0 <= v < height):
                    continue
                if not (view.mask[y, x] and other.mask[int(v), int(u)]):
                    continue
                if disagreement(z, other.depth[int(v), int(u)]) < -1:
                    hidden += other.confidence[int(v), int(u)]
                a, b = np.float64(view.grey[y, x]), bilinear(other.grey, u, v)
                count, sum_a, sum_b = count + 1, sum_a + a, sum_b + b
                squares, products = squares + a * a + b * b, products + a * b
            if count > (last - first) / 2:
                spread = squares - (sum_a * sum_a + sum_b * sum_b) / count
                difference = spread - 2 * (products - sum_a * sum_b / count)
                unlike[segment, choice] = min(difference / (spread + _NOISE_VARIANCE * count), 1)
                hiding[segment, choice] = hidden / count
    return unlike, hiding


@kernel
def border_costs(
    view: Evidence, edges: Borders, planes: np.ndarray, labels: np.ndarray, own_depths: np.ndarray
) -> np.ndarray:
    """Border × choice × choice: a change of label costs, and a jump in depth costs more."""
    choices = labels.shape[1]
    costs = np.empty((len(edges.pairs), choices, choices), np.float32)
    log_depths = np.empty((2, choices))
    for edge in range(len(costs)):
        x, y = edges.middle[edge, 0], edges.middle[edge, 1]
        for side in range(2):
            segment = edges.pairs[edge, side]
            for choice in range(choices):
                label = labels[segment, choice]
                depth = label_depth(view, planes, label, x, y) if label > 0 else own_depths[segment]
                log_depths[side, choice] = np.log(depth) if depth > 0 else np.nan
        for i in range(choices):
            for j in range(choices):
                jump = abs(log_depths[0, i] - log_depths[1, j]) / _FULL_JUMP
                jump = 0.5 if np.isnan(jump) else min(jump, 1)
                differ = labels[edges.pairs[edge, 0], i] != labels[edges.pairs[edge, 1], j]
                costs[edge, i, j] = edges.strength[edge] * (_JUMP * jump + _NEW_LABEL * differ)
    return costs
