"""Real spherical harmonics, in the order and with the signs that splat files use."""

import math
from typing import Any

MAX_DEGREE = 3
CONSTANT = math.sqrt(1 / (4 * math.pi))
"""The harmonic of degree 0."""

_LINEAR = math.sqrt(3) * CONSTANT
_QUADRATIC = tuple(math.sqrt(n) * CONSTANT for n in (5 / 4, 15, 15 / 4))
_CUBIC = tuple(math.sqrt(n) * CONSTANT for n in (7 / 4, 21 / 8, 105 / 4, 35 / 8))


def basis(x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """The 16 harmonics at a unit direction. Arithmetic only, so tensors and kernels share it."""
    xx, yy, zz = x * x, y * y, z * z
    return (
        0.0 * x + CONSTANT,
        -_LINEAR * y,
        _LINEAR * z,
        -_LINEAR * x,
        _QUADRATIC[1] * x * y,
        -_QUADRATIC[1] * y * z,
        _QUADRATIC[0] * (3.0 * zz - 1.0),
        -_QUADRATIC[1] * x * z,
        _QUADRATIC[2] * (xx - yy),
        -_CUBIC[3] * y * (3.0 * xx - yy),
        2.0 * _CUBIC[2] * x * y * z,
        -_CUBIC[1] * y * (5.0 * zz - 1.0),
        _CUBIC[0] * z * (5.0 * zz - 3.0),
        -_CUBIC[1] * x * (5.0 * zz - 1.0),
        _CUBIC[2] * z * (xx - yy),
        -_CUBIC[3] * x * (xx - 3.0 * yy),
    )
