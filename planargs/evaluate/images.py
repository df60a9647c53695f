"""How close a render is to its photo. Both are RGB from 0 to 1."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from jaxtyping import Float

from planargs.core.errors import PlanargsError
from planargs.scene.masks import Mask, widened
from planargs.scene.scene import View
from planargs.train.photo_loss import RADIUS, photo_loss

Picture = Float[np.ndarray, "height width 3"]
_INNER = (slice(RADIUS, -RADIUS),) * 2


def mean_scores(renders: Iterable[Picture], views: Sequence[View]) -> dict[str, float]:
    """Of the views' unmasked parts. A view in which no window of SSIM is clear does not count."""
    scores = [
        [score(rendered, view.image / 255, view.mask) for score in (psnr, ssim)]
        for rendered, view in zip(renders, views, strict=True)
        if view.mask is None or _clear_windows(view.mask).any()
    ]
    if not scores:
        raise PlanargsError("The masks hide all of the held-out views. Use another --holdout.")
    mean_psnr, mean_ssim = np.mean(scores, axis=0).tolist()
    return {"count": len(scores), "psnr": mean_psnr, "ssim": mean_ssim}


def psnr(rendered: Picture, photo: Picture, mask: Mask | None = None) -> float:
    """In dB, and at most 100, so that a perfect view leaves a mean finite."""
    squares = np.square(rendered - photo)
    error = np.mean(squares if mask is None else squares[mask], dtype=np.float64)
    return float(-10 * np.log10(max(error, 1e-10)))


def ssim(rendered: Picture, photo: Picture, mask: Mask | None = None) -> float:
    """Wang et al. (2004): the mean over the 11×11 windows, σ = 1.5, that are wholly unmasked."""
    height, width, _ = photo.shape
    if min(height, width) <= 2 * RADIUS:
        raise PlanargsError(f"A {width}×{height} view is too small for SSIM. Use larger photos.")
    colour, target = (
        torch.from_numpy(np.array(picture.transpose(2, 0, 1), np.float64))
        for picture in (rendered, photo)
    )
    _, shares = photo_loss(colour, torch.ones(3), 255 * target, l1_weight=0, ssim_weight=1)
    inner = shares[0][_INNER]
    if mask is not None:
        inner = inner[torch.from_numpy(_clear_windows(mask))]
    return 1 - height * width * float(inner.mean())


def _clear_windows(mask: Mask) -> Mask:
    return widened(mask, RADIUS)[_INNER]
