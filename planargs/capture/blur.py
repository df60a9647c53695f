"""How blurred a photo is, whatever its contrast and however little it shows."""

import cv2
import numpy as np
from jaxtyping import UInt8

_NEAR, _FAR = 1.0, 3.0
"""Two amounts of added blur, in pixels. The first also hides noise."""
_STRONGEST = 99.9
_LEAST_SLOPE = 1.5
"""In grey levels a pixel. Anything flatter is shading, and no edge."""


def blur_width(image: UInt8[np.ndarray, "height width 3"]) -> float:
    """The standard deviation, in pixels, of the blur of its clearest edges. 0 if it has none.

    An edge blurred by σ has a slope of 1 / √(σ² + s²) after s more, so two slopes give σ. Shake
    blurs one direction only, so the worse of two counts.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    near, far = (cv2.GaussianBlur(grey, (0, 0), added) for added in (_NEAR, _FAR))
    widths = [0.0]
    for steps in ((1, 0), (0, 1)):
        steep, gentle = (
            np.percentile(np.abs(cv2.Sobel(smooth, -1, *steps, scale=1 / 8)[::2, ::3]), _STRONGEST)
            for smooth in (near, far)
        )
        if gentle > _LEAST_SLOPE:
            ratio = max(float(steep / gentle) ** 2, 1.05)
            widths.append(max((_FAR**2 - ratio * _NEAR**2) / (ratio - 1), 0) ** 0.5)
    return max(widths)
