"""The contract spelled out in plain torch. It weighs every splat at every pixel: for tests."""

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor
from torch.nn.functional import normalize

from planargs.geometry.camera import Camera
from planargs.render import contract
from planargs.render.contract import CENTRE, COLOUR, CONIC, DEPTH, OPACITY, Maps, Splats
from planargs.render.harmonics import basis
from planargs.render.table import Table, axes_of, fields_of


def in_view(table: Table, camera: Camera) -> Int64[Tensor, " row"]:
    positions, log_scales, *_ = fields_of(table.detach())
    sizes = log_scales.amax(dim=1).exp()
    spheres = torch.column_stack([positions, torch.ones_like(sizes), sizes])
    inside = (spheres @ contract.view_bounds(camera).to(table).T >= 0).all(dim=1)
    return inside.nonzero()[:, 0]


def project(table: Table, camera: Camera, pose: Float[Tensor, "4 4"]) -> Splats:
    positions, log_scales, rotations, *_ = fields_of(table)
    x, y, z = (positions @ pose[:3, :3].T + pose[:3, 3]).unbind(1)
    drawn = z >= contract.NEAR
    z = z.clamp_min(contract.NEAR)
    centres = torch.stack([camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy], dim=1)

    left, right, top, bottom = contract.slope_limits(camera)
    zero = torch.zeros_like(z)
    jacobian = torch.stack(
        [
            *(camera.fx / z, zero, -camera.fx / z * (x / z).clamp(left, right)),
            *(zero, camera.fy / z, -camera.fy / z * (y / z).clamp(top, bottom)),
        ],
        dim=1,
    ).unflatten(1, (2, 3))
    spread = jacobian @ pose[:3, :3] @ (axes_of(rotations) * log_scales.exp()[:, None])
    covariances = spread @ spread.mT + contract.BLUR * torch.eye(2).to(table)
    conics = torch.linalg.inv(covariances).flatten(1)[:, [0, 1, 3]]
    return assemble(table, pose, centres, conics, drawn)


def assemble(
    table: Table,
    pose: Float[Tensor, "4 4"],
    centres: Float[Tensor, "gaussian 2"],
    conics: Float[Tensor, "gaussian 3"],
    drawn: Bool[Tensor, " gaussian"],
) -> Splats:
    """Splats, given their ellipses: adds all the fields that do not depend on the lens."""
    positions, log_scales, rotations, opacity_logits, harmonics = fields_of(table)
    points = positions @ pose[:3, :3].T + pose[:3, 3]

    directions = normalize(points @ pose[:3, :3], dim=1)
    weights = torch.stack(basis(*directions.unbind(1))[: harmonics.shape[1]], dim=1)
    colours = ((weights[..., None] * harmonics).sum(dim=1) + 0.5).clamp_min(0)

    log_thickness, shortest = log_scales.min(dim=1)
    normals = axes_of(rotations).take_along_dim(shortest[:, None, None], dim=2)[..., 0]
    normals = normals @ pose[:3, :3].T
    along = (normals * points).sum(dim=1, keepdim=True)
    side = torch.where(along > 0, -1, 1)

    fields = [
        *(centres, conics, opacity_logits.sigmoid(), colours, side * normals, -side * along),
        *(torch.zeros_like(along), points[:, 2].detach(), log_thickness.exp()),
    ]
    return torch.where(drawn[:, None], torch.column_stack(fields), 0)


def blend(splats: Splats, width: int, height: int) -> Maps:
    splats = splats[splats[:, DEPTH].argsort(stable=True)]
    per_pixel = splats.T[..., None, None]
    dx = torch.arange(width).to(splats) + 0.5 - per_pixel[CENTRE]
    dy = torch.arange(height).to(splats)[:, None] + 0.5 - per_pixel[CENTRE + 1]
    xx, xy, yy = per_pixel[CONIC:OPACITY]
    alpha = per_pixel[OPACITY] * torch.exp(-(xx * dx * dx + yy * dy * dy) / 2 - xy * dx * dy)
    alpha = alpha.clamp_max(contract.MAX_ALPHA) * (alpha >= contract.MIN_ALPHA)

    after = (1 - alpha).cumprod(dim=0)
    weights = alpha * after / (1 - alpha) * (after > contract.MIN_TRANSMITTANCE)
    channels = torch.column_stack([splats[:, COLOUR:DEPTH], splats.new_ones(len(splats))])
    return Maps(*torch.einsum("sc,shw->chw", channels, weights).split(contract.MAP_CHANNELS))
