"""Culling and projection on the CPU. Each lane of a vector is one Gaussian."""

from typing import Any, NamedTuple

import numpy as np

from planargs.render import harmonics
from planargs.render.contract import (
    BLUR,
    CENTRE,
    COLOUR,
    CONIC,
    DEPTH,
    DISTANCE,
    NEAR,
    NORMAL,
    OPACITY,
    PROBE,
    SPLAT_COLUMNS,
    THICKNESS,
)
from planargs.render.table import HARMONICS, LOG_SCALE, OPACITY_LOGIT, POSITION, ROTATION
from planargs.simd.compiler import inlined, kernel
from planargs.simd.memory import get, lanes_to_rows, local_vectors, put, rows_to_lanes
from planargs.simd.threads import claimed
from planargs.simd.triples import add, dot, get_triple, put_triple, scale, turn, turn_back
from planargs.simd.vector import LANES, broadcast, exp, lane_bits, maximum, minimum, select, sqrt

JOB_ROWS = 1024
COEFFICIENTS = (harmonics.MAX_DEGREE + 1) ** 2
MAX_COLUMNS = HARMONICS + 3 * COEFFICIENTS

_basis = inlined(harmonics.basis)


class Lens(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float
    left: float
    """This and the rest are `slope_limits`."""
    right: float
    top: float
    bottom: float


@kernel
def cull(queue: Any, table: Any, bounds: Any, inside: Any) -> None:
    lanes = local_vectors(ROTATION)
    for start in claimed(queue, len(table), JOB_ROWS):
        for first in range(start, min(start + JOB_ROWS, len(table)), LANES):
            rows_to_lanes(table, first, ROTATION, lanes)
            position = get_triple(lanes, POSITION)
            a, b, c = get_triple(lanes, LOG_SCALE)
            size = exp(maximum(a, maximum(b, c)))
            bits = -1
            for k in range(len(bounds)):
                height = dot(position, (bounds[k, 0], bounds[k, 1], bounds[k, 2])) + bounds[k, 3]
                bits &= lane_bits(height + size * bounds[k, 4] >= 0.0)
            for lane in range(min(LANES, len(table) - first)):
                inside[first + lane] = bits >> lane & 1


@inlined
def rotation_of(pose: Any) -> Any:
    """The rows of the pose's rotation."""
    return (
        (broadcast(pose[0, 0]), broadcast(pose[0, 1]), broadcast(pose[0, 2])),
        (broadcast(pose[1, 0]), broadcast(pose[1, 1]), broadcast(pose[1, 2])),
        (broadcast(pose[2, 0]), broadcast(pose[2, 1]), broadcast(pose[2, 2])),
    )


@inlined
def point_of(gaussians: Any, pose: Any) -> Any:
    """The centre in the camera frame, moved up to the near plane, and whether it is drawn."""
    turned = turn(rotation_of(pose), get_triple(gaussians, POSITION))
    x, y, z = add(turned, (pose[0, 3], pose[1, 3], pose[2, 3]))
    return (x, y, maximum(z, NEAR)), z >= NEAR


@inlined
def quaternion_of(gaussians: Any) -> Any:
    """The unit quaternion as w and (x, y, z), and the factor that made it so."""
    w, xyz = get(gaussians, ROTATION), get_triple(gaussians, ROTATION + 1)
    factor = 1.0 / maximum(sqrt(w * w + dot(xyz, xyz)), 1e-12)
    return w * factor, scale(xyz, factor), factor


@inlined
def world_axes(w: Any, xyz: Any) -> Any:
    x, y, z = xyz
    return (
        (1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)),
        (2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)),
        (2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)),
    )


@inlined
def scales_of(gaussians: Any) -> Any:
    """The three scales, and for each a 1 if it is the first of the least, else 0."""
    a, b, c = get_triple(gaussians, LOG_SCALE)
    first = select(a <= minimum(b, c), 1.0, 0.0)
    second = select(b <= c, 1.0 - first, 0.0)
    return (exp(a), exp(b), exp(c)), (first, second, 1.0 - first - second)


@inlined
def jacobian_of(point: Any, lens: Any) -> Any:
    """The derivatives of the pixel's x and y by the point."""
    inverse = 1.0 / point[2]
    slope_x = minimum(maximum(point[0] * inverse, lens.left), lens.right)
    slope_y = minimum(maximum(point[1] * inverse, lens.top), lens.bottom)
    fx, fy, zero = lens.fx * inverse, lens.fy * inverse, broadcast(0.0)
    return (fx, zero, zero - fx * slope_x), (zero, fy, zero - fy * slope_y)


@inlined
def spread_of(axes: Any, scales: Any, direction: Any) -> Any:
    """How far each scaled axis reaches along one of the image's directions."""
    a, b, c = turn(axes, direction)
    return a * scales[0], b * scales[1], c * scales[2]


@inlined
def conic_of(spread_x: Any, spread_y: Any) -> Any:
    xx, xy, yy = dot(spread_x, spread_x), dot(spread_x, spread_y), dot(spread_y, spread_y)
    # Rounding can make a needle's determinant negative, but never the blur's share of it.
    inverse = 1.0 / (maximum(xx * yy - xy * xy, 0.0) + BLUR * (xx + yy + BLUR))
    return (yy + BLUR) * inverse, 0.0 - xy * inverse, (xx + BLUR) * inverse


@inlined
def direction_of(point: Any, rotation: Any) -> Any:
    """The world's unit direction from the camera to the point, and the inverse of its range."""
    offset = turn_back(rotation, point)
    inverse = 1.0 / sqrt(dot(offset, offset))
    return scale(offset, inverse), inverse


@inlined
def opacity_of(gaussians: Any) -> Any:
    return 1.0 / (1.0 + exp(0.0 - get(gaussians, OPACITY_LOGIT)))


@inlined
def colour_of(gaussians: Any, coefficients: int, direction: Any, weights: Any) -> Any:
    """The colour before it is clamped at 0. The harmonics' values are left in `weights`."""
    values = _basis(direction[0], direction[1], direction[2])
    for k in range(COEFFICIENTS):
        put(weights, k, values[k])
    colour = broadcast(0.5), broadcast(0.5), broadcast(0.5)
    for k in range(coefficients):
        colour = add(colour, scale(get_triple(gaussians, HARMONICS + 3 * k), get(weights, k)))
    return colour


@kernel
def project(queue: Any, table: Any, pose: Any, lens: Lens, splats: np.ndarray) -> None:
    gaussians, out = local_vectors(MAX_COLUMNS), local_vectors(SPLAT_COLUMNS)
    weights = local_vectors(COEFFICIENTS)
    coefficients = (table.shape[1] - HARMONICS) // 3
    rotation = rotation_of(pose)
    for start in claimed(queue, len(table), JOB_ROWS):
        for first in range(start, min(start + JOB_ROWS, len(table)), LANES):
            rows_to_lanes(table, first, table.shape[1], gaussians)
            point, drawn = point_of(gaussians, pose)
            put(out, CENTRE, lens.fx * point[0] / point[2] + lens.cx)
            put(out, CENTRE + 1, lens.fy * point[1] / point[2] + lens.cy)
            put(out, DEPTH, point[2])

            w, xyz, _ = quaternion_of(gaussians)
            a, b, c = world_axes(w, xyz)
            axes = turn(rotation, a), turn(rotation, b), turn(rotation, c)
            scales, shortest = scales_of(gaussians)
            along_x, along_y = jacobian_of(point, lens)
            conic = conic_of(spread_of(axes, scales, along_x), spread_of(axes, scales, along_y))
            put_triple(out, CONIC, conic)
            put(out, THICKNESS, dot(scales, shortest))

            normal = turn_back(axes, shortest)
            side = select(dot(normal, point) > 0.0, -1.0, 1.0)
            put_triple(out, NORMAL, scale(normal, side))
            put(out, DISTANCE, 0.0 - side * dot(normal, point))

            colour = colour_of(gaussians, coefficients, direction_of(point, rotation)[0], weights)
            for channel in range(3):
                put(out, COLOUR + channel, maximum(0.0, colour[channel]))
            put(out, OPACITY, opacity_of(gaussians))
            put(out, PROBE, broadcast(0.0))

            for column in range(SPLAT_COLUMNS):
                put(out, column, select(drawn, get(out, column), 0.0))
            lanes_to_rows(out, splats, first)
