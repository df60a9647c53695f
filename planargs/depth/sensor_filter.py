"""One sensor map without its flying pixels and with less noise."""

import numpy as np
from jaxtyping import Float

from planargs.depth.transfer import bilinear
from planargs.geometry.camera import Camera
from planargs.simd.compiler import kernel

_STEEPEST_SLOPE = np.tan(np.radians(80))
_NOISE = 0.015
_NOISE_PER_DEPTH = 0.01
_REACH = 2


def filtered(depth: Float[np.ndarray, "_ _"], camera: Camera) -> Float[np.ndarray, "height width"]:
    """At the camera's size. Nothing is blended across an edge or a hole."""
    step = _STEEPEST_SLOPE / camera.sized_like(depth).fx
    smooth = _smoothed(_without_flying(np.ascontiguousarray(depth, np.float32), step))
    return _resized(smooth, camera.width, camera.height)


@kernel
def _noise(depth: float) -> float:
    """The most by which two readings of one point differ."""
    return _NOISE + _NOISE_PER_DEPTH * depth


@kernel
def _without_flying(depth: np.ndarray, step: float) -> np.ndarray:
    """A pixel on an edge mixes both sides, and so lies a jump away from each."""
    height, width = depth.shape
    kept = depth.copy()
    for y in range(height):
        for x in range(width):
            own = depth[y, x]
            jump = max(step * own, _noise(own))
            for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
                if down <= y < height - down and abs(right) <= x < width - abs(right):
                    a, b = depth[y - down, x - right], depth[y + down, x + right]
                    least = jump * np.hypot(down, right)
                    if 0 < min(a, b) < own - least and max(a, b) > own + least:
                        kept[y, x] = 0
    return kept


@kernel
def _smoothed(depth: np.ndarray) -> np.ndarray:
    """Opposite neighbours count only as a pair, which keeps slopes in place next to edges."""
    height, width = depth.shape
    smooth = np.zeros_like(depth)
    for y in range(height):
        rows = min(_REACH, y, height - 1 - y)
        for x in range(width):
            own, columns = depth[y, x], min(_REACH, x, width - 1 - x)
            if own == 0:
                continue
            total, count, noise = own, 1.0, _noise(own)
            for down in range(rows + 1):
                for right in range(-columns if down else 1, columns + 1):
                    a, b = depth[y - down, x - right], depth[y + down, x + right]
                    # Inverse depth is linear on a plane.
                    middle = 2 * a * b / (a + b + 1e-9)
                    weight = 2.0 * (abs(middle - own) < noise) * (middle > 0)
                    total, count = total + weight * middle, count + weight
            smooth[y, x] = total / count
    return smooth


@kernel
def _resized(depth: np.ndarray, width: int, height: int) -> np.ndarray:
    resized = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            u, v = (x + 0.5) * depth.shape[1] / width, (y + 0.5) * depth.shape[0] / height
            nearest, blended = depth[int(v), int(u)], bilinear(depth, u, v)
            is_slope = abs(blended - nearest) < _NOISE_PER_DEPTH * nearest
            resized[y, x] = blended if is_slope else nearest
    return resized
