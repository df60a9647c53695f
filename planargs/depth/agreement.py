"""Checking depth maps against each other. Agreement predicts error far better than match cost."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.depth.transfer import bilinear, transfer_pixel
from planargs.geometry.camera import Camera
from planargs.geometry.neighbours import pixel_transfer
from planargs.simd.compiler import kernel

_TOLERANCE = 0.015
_FULL_ANGLE = np.radians(5)


def cross_check(
    camera: Camera,
    depth: Float[np.ndarray, "height width"],
    others: Sequence[tuple[Camera, np.ndarray]],
) -> tuple[Float[np.ndarray, "height width"], Float[np.ndarray, "height width"]]:
    """The mean of the depths that agree, and their support.

    A view that agrees adds 1 to the support, or less if it looks from nearly the same place.
    """
    rays = camera.rays()
    support, total = np.zeros_like(depth), depth.copy()
    for other, other_depth in others:
        position = camera.rotation @ other.centre + camera.translation
        _add_view(depth, rays, other_depth, pixel_transfer(camera, other), position, support, total)
    return total / (1 + support), support


@kernel
def _add_view(
    depth: np.ndarray,
    rays: np.ndarray,
    other: np.ndarray,
    transfer: np.ndarray,
    position: np.ndarray,
    support: np.ndarray,
    total: np.ndarray,
) -> None:
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            own = depth[y, x]
            u, v, z = transfer_pixel(transfer, x, y, own)
            if not (own > 0 and z > 0 and 0 <= u < other.shape[1] and 0 <= v < other.shape[0]):
                continue
            # Interpolation is right on slopes, the nearest pixel at edges.
            ratio = bilinear(other, u, v) / z
            if abs(ratio - 1) > _TOLERANCE:
                ratio = other[int(v), int(u)] / z
            if abs(ratio - 1) > _TOLERANCE:
                continue
            a, b, c = rays[y, x, 0] * own, rays[y, x, 1] * own, own
            d, e, f = a - position[0], b - position[1], c - position[2]
            cosine_squared = (a * d + b * e + c * f) ** 2 / (
                (a * a + b * b + c * c) * (d * d + e * e + f * f)
            )
            weight = min(np.sqrt(max(1 - cosine_squared, 0)) / _FULL_ANGLE, 1)
            support[y, x] += weight
            total[y, x] += weight * own * ratio
