"""The fused CPU kernels against their torch twins, and the twins against references."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.testing import assert_close

from planargs.train import adam, cpu_adam, cpu_photo_loss, photo_loss
from planargs.train.adam import Parameters


def image_pair(height, width):
    torch.manual_seed(height)
    photo = torch.randint(256, (3, height, width), dtype=torch.uint8)
    return photo / 255 + 0.2 * torch.randn(3, height, width), photo


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (33, 48), (131, 37)])
def test_fused_photo_loss_matches_its_twin(size):
    colour, photo = image_pair(*size)
    results = []
    for module, dtype in (cpu_photo_loss, torch.float32), (photo_loss, torch.float64):
        inputs = [t.to(dtype).requires_grad_() for t in (colour, torch.tensor([0.8, 1, 1.3]))]
        loss, shares = module.photo_loss(*inputs, photo, 0.7, 0.3)
        results.append([loss, shares, *torch.autograd.grad(2 * loss, inputs)])
    for actual, expected in zip(*results, strict=True):
        assert_close(actual.double(), expected, rtol=0, atol=1e-4 * expected.abs().max().item())


def test_ssim_is_the_published_one():
    colour, photo = image_pair(20, 30)
    x, y = colour.double().numpy(), photo.numpy() / 255

    def mean(image):
        return gaussian_filter(image, 1.5, mode="constant", radius=5, axes=(1, 2))

    covariance = mean(x * y) - mean(x) * mean(y)
    variances = mean(x * x) - mean(x) ** 2 + mean(y * y) - mean(y) ** 2
    ssim = (2 * mean(x) * mean(y) + 1e-4) * (2 * covariance + 9e-4)
    ssim /= (mean(x) ** 2 + mean(y) ** 2 + 1e-4) * (variances + 9e-4)
    loss, _ = photo_loss.photo_loss(colour, torch.ones(3), photo, 0.8, 0.2)
    assert loss == pytest.approx(0.8 * np.abs(x - y).mean() + 0.2 * (1 - ssim.mean()), rel=1e-4)


@pytest.mark.parametrize(("columns", "smoothing"), [(3, 0.99), (16, 0.99), (23, 0.99), (59, 0.999)])
def test_fused_adam_matches_its_twin(columns, smoothing):
    torch.manual_seed(columns)
    start, rates = torch.randn(3000, columns), 0.1 * torch.rand(columns)
    fused, twin = Parameters.starting_at(start.clone()), Parameters.starting_at(start.clone())
    for _ in range(5):
        rows, active = torch.randperm(3000)[:1500], torch.rand(1500) < 0.7
        gradient = torch.randn(1500, columns) * (torch.rand(1500, 1) < 0.9)
        cpu_adam.adam_step(fused, rows, active, gradient, rates, smoothing)
        adam.adam_step(twin, rows, active, gradient, rates, smoothing)
    assert_close(vars(fused), vars(twin))
    unseen = fused.updates == 0
    assert unseen.any() and torch.equal(fused.values[unseen], start[unseen])


def test_a_row_moves_as_under_torchs_adam_however_seldom_it_is_seen():
    torch.manual_seed(0)
    ours, theirs = Parameters.starting_at(torch.zeros(1, 4)), torch.zeros(1, 4)
    optimiser = torch.optim.Adam([theirs], 0.1, (adam.MOMENTUM, adam.SMOOTHING), adam.EPSILON)
    for seen in torch.rand(30, 1) < 0.4:
        theirs.grad = torch.randn(1, 4)
        adam.adam_step(ours, torch.tensor([0]), seen, theirs.grad, torch.full((4,), 0.1))
        if seen:
            optimiser.step()
    assert_close(ours.values, theirs)
