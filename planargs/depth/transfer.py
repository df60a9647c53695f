"""Following a pixel into another view, inside kernels."""

import numpy as np

from planargs.simd.compiler import kernel


@kernel
def transfer_pixel(
    transfer: np.ndarray, x: int, y: int, depth: float
) -> tuple[float, float, float]:
    """Position and depth in the other view, for a matrix from `pixel_transfer`."""
    u, v = x + 0.5, y + 0.5
    z = (transfer[2, 0] * u + transfer[2, 1] * v + transfer[2, 2]) * depth + transfer[2, 3]
    scale = 1 / max(z, 1e-6)
    left = (transfer[0, 0] * u + transfer[0, 1] * v + transfer[0, 2]) * depth + transfer[0, 3]
    top = (transfer[1, 0] * u + transfer[1, 1] * v + transfer[1, 2]) * depth + transfer[1, 3]
    return left * scale, top * scale, z


@kernel
def bilinear(image: np.ndarray, u: float, v: float) -> float:
    height, width = image.shape
    u, v = min(max(u - 0.5, 0), width - 1.001), min(max(v - 0.5, 0), height - 1.001)
    x, y = int(u), int(v)
    upper = image[y, x] + (image[y, x + 1] - image[y, x]) * (u - x)
    lower = image[y + 1, x] + (image[y + 1, x + 1] - image[y + 1, x]) * (u - x)
    return upper + (lower - upper) * (v - y)
