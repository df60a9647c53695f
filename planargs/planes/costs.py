"""What it costs to give a superpixel a label: 0 for its own depth, or 1 + a plane's index."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.depth.transfer import bilinear, transfer_pixel
from planargs.planes.superpixels import Borders, Superpixels
from planargs.planes.support import SupportMaps, extrapolation
from planargs.simd.vector import kernel

IMPOSSIBLE = 1e4
_FARTHEST = 40.0
T = np.array([.5,.15,.3,1.2,.12,.3, 1.,.5,8.,1., .3,4.,0,0,0,0])


class Evidence(NamedTuple):
    """What one view knows, per pixel."""

    centre: Float[np.ndarray, " 3"]
    rays: Float[np.ndarray, "height width 3"]
    """In the world frame."""
    grey: Float[np.ndarray, "height width"]
    depth: Float[np.ndarray, "height width"]
    confidence: Float[np.ndarray, "height width"]
    anchor: Float[np.ndarray, "height width"]
    """Depth of the mesh of all views' confident measurements."""
    own: Float[np.ndarray, "height width"]
    """The best depth that assumes no plane."""


@kernel
def tolerance(depth: float) -> float:
    """How far apart two depths may be and still be one surface."""
    return 0.015 + 0.004 * depth * depth


@kernel
def label_depth(view: Evidence, planes: np.ndarray, label: int, x: int, y: int) -> float:
    """0 where the label gives no depth. Rows of `planes` are a normal and an offset."""
    if label == 0:
        return view.own[y, x]
    a, b, c, offset = planes[label - 1, 0], planes[label - 1, 1], planes[label - 1, 2], planes[label - 1, 3]
    height = a * view.centre[0] + b * view.centre[1] + c * view.centre[2] - offset
    descent = -(a * view.rays[y, x, 0] + b * view.rays[y, x, 1] + c * view.rays[y, x, 2])
    return height / descent if 0.02 < height < descent * _FARTHEST else 0.0


@kernel
def label_extrapolation(view: Evidence, maps: SupportMaps, label: int, x: int, y: int, depth: float) -> float:
    centre, rays = view.centre, view.rays
    return extrapolation(
        maps, label - 1, centre[0] + depth * rays[y, x, 0], centre[1] + depth * rays[y, x, 1], centre[2] + depth * rays[y, x, 2]
    )


@kernel
def own_view_costs(view: Evidence, segments: Superpixels, planes: np.ndarray, maps: SupportMaps, T: np.ndarray) -> np.ndarray:
    """Superpixel × label: how each label fits the view's measurements and the anchor mesh."""
    costs = np.zeros((len(segments.starts) - 1, len(planes) + 1))
    for segment in range(len(costs)):
        first, last = segments.starts[segment], segments.starts[segment + 1]
        for label in range(costs.shape[1]):
            total = 0.0
            for i in range(first, last):
                x, y = segments.pixels[i, 0], segments.pixels[i, 1]
                depth, confidence = label_depth(view, planes, label, x, y), view.confidence[y, x]
                if label == 0:
                    total += T[4] + T[5] * confidence
                    if depth == 0:
                        total += T[10]
                        continue
                elif depth == 0:
                    total = IMPOSSIBLE
                    break
                else:
                    outside = label_extrapolation(view, maps, label, x, y, depth)
                    if outside > 3:
                        total = IMPOSSIBLE
                        break
                    total += T[3] * outside
                gap = (depth - view.depth[y, x]) / tolerance(view.depth[y, x])
                # Behind the measurement is free: near a rim, it may belong to what is in front.
                total += confidence * (T[0] * (gap < -2) - max(1 - gap * gap / 4, 0))
                if view.anchor[y, x] > 0:
                    gap = (depth - view.anchor[y, x]) / tolerance(view.anchor[y, x])
                    total += T[2] * (gap > 2) - T[1] * max(1 - gap * gap / 4, 0)
            costs[segment, label] = total
    return costs


@kernel
def other_view_costs(
    view: Evidence, other: Evidence, transfer: np.ndarray, segments: Superpixels, planes: np.ndarray, labels: np.ndarray, T: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per pixel, for the given labels of each superpixel, in one other view.

    First how unlike it looks there, then how much confident surface it would hide. Both are NaN
    where that view cannot tell.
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
                behind = other.depth[int(v), int(u)]
                if z < behind - 2 * tolerance(behind):
                    hidden += other.confidence[int(v), int(u)]
                a, b = view.grey[y, x] + 0.0, bilinear(other.grey, u, v)
                count, sum_a, sum_b = count + 1, sum_a + a, sum_b + b
                squares, products = squares + a * a + b * b, products + a * b
            if count > (last - first) / 2:
                spread = squares - (sum_a * sum_a + sum_b * sum_b) / count
                difference = spread - 2 * (products - sum_a * sum_b / count)
                unlike[segment, choice] = min(difference / (spread + T[11] * count), 1)
                hiding[segment, choice] = hidden / count
    return unlike, hiding


@kernel
def border_costs(view: Evidence, edges: Borders, planes: np.ndarray, labels: np.ndarray, own_depths: np.ndarray, T: np.ndarray) -> np.ndarray:
    """Border × choice × choice: a change of label costs, and a jump in depth costs more."""
    choices = labels.shape[1]
    costs = np.empty((len(edges.pairs), choices, choices), np.float32)
    log_depths = np.empty((2, choices))
    for edge in range(len(costs)):
        for side in range(2):
            segment = edges.pairs[edge, side]
            for choice in range(choices):
                label = labels[segment, choice]
                depth = own_depths[segment]
                if label > 0:
                    depth = label_depth(view, planes, label, edges.middle[edge, 0], edges.middle[edge, 1])
                log_depths[side, choice] = np.log(depth) if depth > 0 else np.nan
        for i in range(choices):
            for j in range(choices):
                jump = abs(log_depths[0, i] - log_depths[1, j]) / 0.25
                jump = 0.5 if np.isnan(jump) else min(jump, 1)
                differ = labels[edges.pairs[edge, 0], i] != labels[edges.pairs[edge, 1], j]
                costs[edge, i, j] = edges.strength[edge] * (T[8] * jump + T[9] * differ)
    return costs
