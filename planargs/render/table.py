"""Gaussians as one tensor with a row each, so that picking or updating some is one operation."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from planargs.scene.gaussians import Gaussians

Table = Float[Tensor, "gaussian parameter"]

# The first column of each field of `Gaussians`.
POSITION, LOG_SCALE, ROTATION, OPACITY_LOGIT, HARMONICS = 0, 3, 6, 10, 11


def to_table(gaussians: Gaussians, device: str = "cpu") -> Table:
    columns = [
        gaussians.positions,
        gaussians.log_scales,
        gaussians.rotations,
        gaussians.opacity_logits[:, None],
        gaussians.harmonics.reshape(len(gaussians), 3 * gaussians.harmonics.shape[1]),
    ]
    return torch.from_numpy(np.concatenate(columns, axis=1, dtype=np.float32)).to(device)


def from_table(table: Table) -> Gaussians:
    return Gaussians(*(field.detach().cpu().numpy().copy() for field in fields_of(table)))


def fields_of(table: Table) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Views of the table, in the order and the shapes of the fields of `Gaussians`."""
    return (
        table[:, POSITION:LOG_SCALE],
        table[:, LOG_SCALE:ROTATION],
        table[:, ROTATION:OPACITY_LOGIT],
        table[:, OPACITY_LOGIT],
        table[:, HARMONICS:].unflatten(1, (-1, 3)),
    )


def axes_of(rotations: Float[Tensor, "gaussian 4"]) -> Float[Tensor, "gaussian 3 axis"]:
    """The rotation matrices of quaternions. A zero quaternion turns nothing."""
    w, x, y, z = torch.nn.functional.normalize(rotations, dim=1).unbind(1)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return torch.stack(entries, dim=1).unflatten(1, (3, 3))
