"""The gradient of `cpu_project.project`. A name d_x is the loss's derivative by x."""

from typing import Any

from planargs.render.contract import (
    CENTRE,
    COLOUR,
    CONIC,
    DISTANCE,
    NORMAL,
    OPACITY,
    SPLAT_COLUMNS,
    THICKNESS,
)
from planargs.render.cpu_project import (
    COEFFICIENTS,
    JOB_ROWS,
    MAX_COLUMNS,
    Lens,
    colour_of,
    conic_of,
    direction_of,
    jacobian_of,
    opacity_of,
    point_of,
    quaternion_of,
    rotation_of,
    scales_of,
    spread_of,
    world_axes,
)
from planargs.render.table import HARMONICS, LOG_SCALE, OPACITY_LOGIT, POSITION, ROTATION
from planargs.simd.compiler import inlined, kernel
from planargs.simd.memory import get, lane_sums, lanes_to_rows, local_vectors, put, rows_to_lanes
from planargs.simd.threads import claimed
from planargs.simd.triples import add, cross, dot, get_triple, put_triple, scale, turn, turn_back
from planargs.simd.vector import LANES, broadcast, lane_numbers, select

_NUDGE = 1 / 128


@inlined
def _add_outer(d_pose: Any, d_turned: Any, source: Any) -> None:
    """Add the rotation's gradient where turned = rotation × source."""
    for row in range(3):
        put_triple(d_pose, 4 * row, add(get_triple(d_pose, 4 * row), scale(source, d_turned[row])))


@inlined
def _colour_backward(
    gaussians: Any, coefficients: int, direction: Any, d_splats: Any, d_gaussians: Any
) -> Any:
    """Write the harmonics' gradient and return the direction's."""
    weights, nudged = local_vectors(COEFFICIENTS), local_vectors(3)
    red, green, blue = colour_of(gaussians, coefficients, direction, weights)
    d_colour = (
        select(red >= 0.0, get(d_splats, COLOUR), 0.0),
        select(green >= 0.0, get(d_splats, COLOUR + 1), 0.0),
        select(blue >= 0.0, get(d_splats, COLOUR + 2), 0.0),
    )
    for k in range(coefficients):
        put_triple(d_gaussians, HARMONICS + 3 * k, scale(d_colour, get(weights, k)))

    # Central differences are exact up to degree 2 and within 1e-4 at degree 3, and they save
    # writing out 45 derivatives.
    change = local_vectors(6)
    for trial in range(6):
        put_triple(nudged, 0, direction)
        put(nudged, trial % 3, get(nudged, trial % 3) + (_NUDGE if trial < 3 else -_NUDGE))
        colour = colour_of(gaussians, coefficients, get_triple(nudged, 0), weights)
        put(change, trial, dot(colour, d_colour) * (0.5 / _NUDGE))
    return add(get_triple(change, 0), scale(get_triple(change, 3), broadcast(-1.0)))


@inlined
def _covariance_backward(conic: Any, d_conic: Any) -> Any:
    """Twice the symmetric gradient of the covariance, −2 conic × d_conic × conic: xx, xy, yy."""
    a, b, c = conic
    return (
        -2.0 * dot(d_conic, (a * a, a * b, b * b)),
        -2.0 * dot(d_conic, (a * b, 0.5 * (a * c + b * b), b * c)),
        -2.0 * dot(d_conic, (b * b, b * c, c * c)),
    )


@inlined
def _point_backward(point: Any, lens: Any, d_splats: Any, d_along_x: Any, d_along_y: Any) -> Any:
    """The point's gradient through the splat's centre and the projection's Jacobian."""
    along_x, along_y = jacobian_of(point, lens)
    inverse = 1.0 / point[2]
    slope_x, slope_y = point[0] * inverse, point[1] * inverse
    free_x = select((slope_x >= lens.left) & (slope_x <= lens.right), along_x[0], 0.0)
    free_y = select((slope_y >= lens.top) & (slope_y <= lens.bottom), along_y[1], 0.0)
    d_slope_x = lens.fx * get(d_splats, CENTRE) - free_x * d_along_x[2]
    d_slope_y = lens.fy * get(d_splats, CENTRE + 1) - free_y * d_along_y[2]
    shrinking = dot(along_x, d_along_x) + dot(along_y, d_along_y)
    d_z = 0.0 - shrinking - d_slope_x * slope_x - d_slope_y * slope_y
    return scale((d_slope_x, d_slope_y, d_z), inverse)


@kernel
def project_backward(
    queue: Any, table: Any, pose: Any, lens: Lens, d_rows: Any, d_table: Any, d_poses: Any
) -> None:
    """Each job writes its own share of the pose's gradient, so that their sum is repeatable."""
    gaussians, d_gaussians = local_vectors(MAX_COLUMNS), local_vectors(MAX_COLUMNS)
    d_splats, d_pose = local_vectors(SPLAT_COLUMNS), local_vectors(16)
    coefficients = (table.shape[1] - HARMONICS) // 3
    rotation, zero = rotation_of(pose), broadcast(0.0)
    for start in claimed(queue, len(table), JOB_ROWS):
        for entry in range(16):
            put(d_pose, entry, zero)
        for first in range(start, min(start + JOB_ROWS, len(table)), LANES):
            rows_to_lanes(table, first, table.shape[1], gaussians)
            rows_to_lanes(d_rows, first, SPLAT_COLUMNS, d_splats)
            point, drawn = point_of(gaussians, pose)
            counted = drawn & (lane_numbers() < len(table) - first)
            for column in range(SPLAT_COLUMNS):
                put(d_splats, column, select(counted, get(d_splats, column), 0.0))

            w, xyz, unit_factor = quaternion_of(gaussians)
            world = world_axes(w, xyz)
            axes = turn(rotation, world[0]), turn(rotation, world[1]), turn(rotation, world[2])
            scales, shortest = scales_of(gaussians)
            along_x, along_y = jacobian_of(point, lens)
            spread_x, spread_y = spread_of(axes, scales, along_x), spread_of(axes, scales, along_y)
            conic = conic_of(spread_x, spread_y)
            d_xx, d_xy, d_yy = _covariance_backward(conic, get_triple(d_splats, CONIC))

            normal = turn_back(axes, shortest)
            side = select(dot(normal, point) > 0.0, -1.0, 1.0)
            d_along = zero - side * get(d_splats, DISTANCE)
            d_normal = add(scale(get_triple(d_splats, NORMAL), side), scale(point, d_along))

            d_along_x = d_along_y = torque = (zero, zero, zero)
            for k in range(3):
                d_spread_x = d_xx * spread_x[k] + d_xy * spread_y[k]
                d_spread_y = d_xy * spread_x[k] + d_yy * spread_y[k]
                d_log_scale = d_spread_x * spread_x[k] + d_spread_y * spread_y[k]
                d_log_scale += shortest[k] * scales[k] * get(d_splats, THICKNESS)
                put(d_gaussians, LOG_SCALE + k, d_log_scale)
                d_x, d_y = d_spread_x * scales[k], d_spread_y * scales[k]
                d_along_x = add(d_along_x, scale(axes[k], d_x))
                d_along_y = add(d_along_y, scale(axes[k], d_y))
                d_axis = turn_back((along_x, along_y, d_normal), (d_x, d_y, shortest[k]))
                _add_outer(d_pose, d_axis, world[k])
                torque = add(torque, cross(world[k], turn_back(rotation, d_axis)))

            # A quaternion's gradient is 2 (0, torque) × the quaternion, over its length.
            torque = scale(torque, 2.0 * unit_factor)
            put(d_gaussians, ROTATION, zero - dot(torque, xyz))
            put_triple(d_gaussians, ROTATION + 1, add(scale(torque, w), cross(torque, xyz)))

            opacity = opacity_of(gaussians)
            put(d_gaussians, OPACITY_LOGIT, get(d_splats, OPACITY) * opacity * (1.0 - opacity))

            direction, inverse_range = direction_of(point, rotation)
            d_unit = _colour_backward(gaussians, coefficients, direction, d_splats, d_gaussians)
            d_offset = add(d_unit, scale(direction, zero - dot(direction, d_unit)))
            d_offset = scale(d_offset, inverse_range)
            _add_outer(d_pose, point, d_offset)

            d_point = _point_backward(point, lens, d_splats, d_along_x, d_along_y)
            d_point = add(d_point, add(turn(rotation, d_offset), scale(normal, d_along)))
            put_triple(d_gaussians, POSITION, turn_back(rotation, d_point))
            _add_outer(d_pose, d_point, get_triple(gaussians, POSITION))
            for row in range(3):
                put(d_pose, 4 * row + 3, get(d_pose, 4 * row + 3) + d_point[row])
            lanes_to_rows(d_gaussians, d_table, first)
        put(d_poses, start // JOB_ROWS, lane_sums(d_pose))
