"""L1 + SSIM between a render and its photo, in plain torch."""

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import conv2d

RADIUS = 5
_BELL = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / 1.5) ** 2)
WINDOW = (_BELL / _BELL.sum()).astype(np.float32)
MEAN_FLOOR, VARIANCE_FLOOR = 0.01**2, 0.03**2


def photo_loss(
    colour: Float[Tensor, "3 height width"],
    gain: Float[Tensor, " 3"],
    photo: UInt8[Tensor, "3 height width"],
    l1_weight: float,
    ssim_weight: float,
) -> tuple[Float[Tensor, ""], Float[Tensor, "1 height width"]]:
    """The loss of `colour` exposed by `gain`, and each pixel's share of it, without gradient.

    As in 3D Gaussian Splatting, SSIM's window sees zeros beyond the image.
    """
    x, y = colour * gain[:, None, None], photo.to(colour) / 255
    mean_x, mean_y, squares, product = _blur(torch.cat([x, y, x * x + y * y, x * y])).split(3)
    mean_product, mean_squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    brightness = (2 * mean_product + MEAN_FLOOR) / (mean_squares + MEAN_FLOOR)
    structure = (2 * (product - mean_product) + VARIANCE_FLOOR) / (
        squares - mean_squares + VARIANCE_FLOOR
    )
    errors = l1_weight * (x - y).abs() + ssim_weight * (1 - brightness * structure)
    shares = errors.sum(dim=0, keepdim=True) / errors.numel()
    return shares.sum(), shares.detach()


def _blur(planes: Float[Tensor, "plane height width"]) -> Float[Tensor, "plane height width"]:
    window = planes.new_tensor(WINDOW).expand(len(planes), 1, 1, -1)
    across = conv2d(planes, window, padding=(0, RADIUS), groups=len(planes))
    return conv2d(across, window.mT, padding=(RADIUS, 0), groups=len(planes))
