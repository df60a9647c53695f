"""The contract on an NVIDIA GPU, through gsplat."""

import math

import gsplat
import torch
from jaxtyping import Float
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render import contract, plain
from planargs.render.contract import CENTRE, COLOUR, CONIC, DEPTH, OPACITY, Maps, Splats
from planargs.render.table import Table, fields_of

_TILE = 16

in_view = plain.in_view


def project(table: Table, camera: Camera, pose: Float[Tensor, "4 4"]) -> Splats:
    positions, log_scales, rotations, *_ = fields_of(table)
    radii, centres, _, conics, _ = gsplat.fully_fused_projection(
        means=positions,
        covars=None,
        quats=rotations,
        scales=log_scales.exp(),
        viewmats=pose[None],
        Ks=table.new_tensor(camera.intrinsics)[None],
        width=camera.width,
        height=camera.height,
        eps2d=contract.BLUR,
        near_plane=contract.NEAR,
        packed=False,
    )
    # gsplat leaves the centres and conics of culled Gaussians unset; `assemble` zeroes them.
    return plain.assemble(table, pose, centres[0], conics[0], (radii[0] > 0).all(dim=1))


def blend(splats: Splats, width: int, height: int) -> Maps:
    centres, conics = splats[None, :, CENTRE:CONIC], splats[None, :, CONIC:OPACITY]
    columns, rows = math.ceil(width / _TILE), math.ceil(height / _TILE)
    _, keys, order = gsplat.isect_tiles(
        centres, _radii(splats.detach())[None], splats[None, :, DEPTH], _TILE, columns, rows
    )
    channels, opacity = gsplat.rasterize_to_pixels(
        means2d=centres,
        conics=conics,
        colors=splats[None, :, COLOUR:DEPTH],
        opacities=splats[None, :, OPACITY],
        image_width=width,
        image_height=height,
        tile_size=_TILE,
        isect_offsets=gsplat.isect_offset_encode(keys, 1, columns, rows),
        flatten_ids=order,
    )
    planes = torch.cat([channels[0], opacity[0]], dim=2).permute(2, 0, 1)
    return Maps(*planes.split(contract.MAP_CHANNELS))


def _radii(splats: Splats) -> Tensor:
    """Half the sides of the box outside which a splat is under `MIN_ALPHA`; 0 if it all is."""
    xx, xy, yy = splats[:, CONIC:OPACITY].unbind(1)
    variances = torch.stack([yy, xx], dim=1) / (xx * yy - xy * xy)[:, None]
    reach_squared = 2 * torch.log(splats[:, OPACITY, None] / contract.MIN_ALPHA)
    return (reach_squared * variances).sqrt().nan_to_num(0).clamp_max(1e6).ceil().int()
