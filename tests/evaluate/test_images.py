import numpy as np
import pytest

from planargs.core.errors import PlanargsError
from planargs.evaluate.images import psnr, ssim

PHOTO = np.random.default_rng(0).uniform(0.1, 0.8, (17, 23, 3)).astype(np.float32)


def test_psnr_of_a_known_error():
    assert psnr(PHOTO + 0.1, PHOTO) == pytest.approx(20, abs=1e-4)
    assert psnr(PHOTO, PHOTO) == 100


def test_ssim_follows_its_definition_window_by_window():
    rendered = 0.6 * PHOTO + 0.3 * np.random.default_rng(1).random(PHOTO.shape)
    weights = np.exp(-(np.mgrid[-5:6, -5:6] ** 2).sum(axis=0).ravel() / (2 * 1.5**2))
    values = []
    for row, column, channel in np.ndindex(7, 13, 3):
        pair = [p[row : row + 11, column : column + 11, channel].ravel() for p in (rendered, PHOTO)]
        x, y = np.average(pair, axis=1, weights=weights)
        (xx, xy), (_, yy) = np.cov(pair, aweights=weights, ddof=0)
        values.append(
            (2 * x * y + 1e-4) / (x * x + y * y + 1e-4) * (2 * xy + 9e-4) / (xx + yy + 9e-4)
        )
    assert ssim(rendered, PHOTO) == pytest.approx(np.mean(values), abs=1e-5)
    assert ssim(PHOTO, PHOTO) == pytest.approx(1)


def test_ssim_needs_one_whole_window():
    with pytest.raises(PlanargsError, match="too small"):
        ssim(PHOTO[:10], PHOTO[:10])
