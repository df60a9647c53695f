"""How close a render is to its photo. Both are RGB from 0 to 1."""

import numpy as np
import torch
from jaxtyping import Float

from planargs.core.errors import PlanargsError
from planargs.train.photo_loss import RADIUS, photo_loss

Picture = Float[np.ndarray, "height width 3"]


def psnr(rendered: Picture, photo: Picture) -> float:
    """In dB, and at most 100, so that a perfect view leaves a mean finite."""
    error = np.mean(np.square(rendered - photo), dtype=np.float64)
    return float(-10 * np.log10(max(error, 1e-10)))


def ssim(rendered: Picture, photo: Picture) -> float:
    """Wang et al. (2004): the mean over the 11×11 windows, σ = 1.5, that lie inside the image."""
    height, width, _ = photo.shape
    if min(height, width) <= 2 * RADIUS:
        raise PlanargsError(f"A {width}×{height} view is too small for SSIM. Use larger photos.")
    colour, target = (
        torch.from_numpy(np.array(picture.transpose(2, 0, 1), np.float64))
        for picture in (rendered, photo)
    )
    _, shares = photo_loss(colour, torch.ones(3), 255 * target, l1_weight=0, ssim_weight=1)
    return 1 - height * width * float(shares[:, RADIUS:-RADIUS, RADIUS:-RADIUS].mean())
