"""Random inputs that the render tests share."""

import numpy as np
import torch
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render.table import axes_of


def tilted_camera(width: int = 45, height: int = 38) -> Camera:
    """Off-centre, with unequal focal lengths. The default size leaves part tiles and blocks."""
    pose = np.eye(4)
    pose[:3, :3] = axes_of(torch.tensor([[1.0, 0.1, -0.2, 0.3]], dtype=torch.float64))[0]
    pose[:3, 3] = 0.2, -0.1, 0.3
    return Camera(width, height, 0.9 * width, width, 0.45 * width, 0.56 * height, pose)


def random_table(count: int, camera: Camera, degree: int = 2, size: float = 0.1) -> Tensor:
    """Gaussians in front of the camera, some beyond the image's edges and some nearly opaque."""
    random = np.random.default_rng(count)
    slopes = random.uniform(-1, 1, (count, 2)) * min(0.9, 0.2 * count)
    points = np.column_stack([slopes, np.ones(count)]) * random.uniform(1, 3, (count, 1))
    columns = [
        (points - camera.translation) @ camera.rotation,
        np.log(size) + random.normal(0, 0.6, (count, 3)),
        random.normal(0, 1, (count, 4)),
        random.normal(1, 4, (count, 1)),
        random.normal(0, 0.7, (count, 3 * (degree + 1) ** 2)),
    ]
    return torch.tensor(np.hstack(columns), dtype=torch.float32)


def assert_near(actual: Tensor, expected: Tensor, share: float) -> None:
    """Equal to within a share of the largest value of each column."""
    actual, expected = actual.detach().cpu().double(), expected.detach().double()
    unit = expected.abs().amax(dim=0).clamp_min(1e-3 * expected.abs().max().item() + 1e-9)
    torch.testing.assert_close(actual / unit, expected / unit, atol=share, rtol=0)
