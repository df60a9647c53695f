"""What one view knows, and the depth that a label gives its pixels.

Label 0 is a pixel's own depth; any other is 1 + a row of `planes`, a normal and an offset.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.planes.support import SupportMaps, extrapolation
from planargs.scene.masks import Mask
from planargs.simd.compiler import kernel

FARTHEST = 40.0
_NEAREST = 0.02


class Evidence(NamedTuple):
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
    mask: Mask


@kernel
def disagreement(depth: float, measured: float) -> float:
    """Beyond ±1 the two are different surfaces. Positive is behind the measurement."""
    return (depth - measured) / (0.03 + 0.008 * measured * measured)


@kernel
def label_depth(view: Evidence, planes: np.ndarray, label: int, x: int, y: int) -> float:
    """0 where the label gives no depth."""
    if label == 0:
        return view.own[y, x]
    a, b, c = planes[label - 1, 0], planes[label - 1, 1], planes[label - 1, 2]
    height = a * view.centre[0] + b * view.centre[1] + c * view.centre[2] - planes[label - 1, 3]
    descent = -(a * view.rays[y, x, 0] + b * view.rays[y, x, 1] + c * view.rays[y, x, 2])
    return height / descent if _NEAREST < height < descent * FARTHEST else 0.0


@kernel
def label_extrapolation(
    view: Evidence, maps: SupportMaps, label: int, x: int, y: int, depth: float
) -> float:
    a = view.centre[0] + depth * view.rays[y, x, 0]
    b = view.centre[1] + depth * view.rays[y, x, 1]
    c = view.centre[2] + depth * view.rays[y, x, 2]
    return extrapolation(maps, label - 1, a, b, c)
