"""The contract on the CPU: numba kernels behind torch's autograd."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int64
from torch import Tensor

from planargs.geometry.camera import Camera
from planargs.render import contract, cpu_blend, cpu_project, cpu_project_backward, cpu_tiles
from planargs.render.contract import Maps, Splats
from planargs.render.table import Table
from planargs.simd.threads import on_all_cores


def in_view(table: Table, camera: Camera) -> Int64[Tensor, " row"]:
    inside = np.empty(len(table), bool)
    on_all_cores(cpu_project.cull, as_array(table), contract.view_bounds(camera).numpy(), inside)
    return torch.from_numpy(np.flatnonzero(inside))


def project(table: Table, camera: Camera, pose: Float[Tensor, "4 4"]) -> Splats:
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy
    lens = cpu_project.Lens(*map(float, (*intrinsics, *contract.slope_limits(camera))))
    return _Project.apply(table, pose, lens)


def blend(splats: Splats, width: int, height: int) -> Maps:
    return Maps(*_Blend.apply(splats, width, height))


def as_array(tensor: Tensor) -> np.ndarray:
    """The tensor as the kernels take it, without a copy if it is contiguous."""
    return tensor.detach().contiguous().numpy()


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Table, pose: Tensor, lens: cpu_project.Lens) -> Splats:
        splats = table.new_empty(len(table), contract.SPLAT_COLUMNS)
        on_all_cores(cpu_project.project, as_array(table), as_array(pose), lens, splats.numpy())
        context.save_for_backward(table, pose)
        context.lens = lens
        return splats

    @staticmethod
    def backward(context: Any, d_splats: Tensor) -> tuple[Tensor, Tensor, None]:
        table, pose = context.saved_tensors
        d_table = table.new_empty(table.shape)
        d_poses = table.new_zeros(len(table) // cpu_project.JOB_ROWS + 1, 4, 4)
        on_all_cores(
            cpu_project_backward.project_backward,
            *(as_array(table), as_array(pose), context.lens, as_array(d_splats)),
            *(d_table.numpy(), d_poses.numpy()),
        )
        return d_table, d_poses.sum(dim=0), None


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, splats: Splats, width: int, height: int) -> tuple[Tensor, ...]:
        maps = tuple(splats.new_empty(count, height, width) for count in contract.MAP_CHANNELS)
        rows = as_array(splats)
        context.tiles = cpu_tiles.sort_into_tiles(rows, width, height)
        on_all_cores(cpu_blend.blend, rows, context.tiles, _planes(maps))
        context.save_for_backward(splats, *maps)
        return maps

    @staticmethod
    def backward(context: Any, *d_maps: Tensor) -> tuple[Tensor, None, None]:
        splats, *maps = context.saved_tensors
        d_entries = splats.new_empty(len(context.tiles.splats), contract.SPLAT_COLUMNS).numpy()
        on_all_cores(
            cpu_blend.blend_backward,
            *(as_array(splats), context.tiles, _planes(maps), _planes(d_maps), d_entries),
        )
        d_splats = splats.new_zeros(splats.shape)
        cpu_blend.sum_entries(context.tiles, d_entries, d_splats.numpy())
        return d_splats, None, None


def _planes(maps: Any) -> tuple[np.ndarray, ...]:
    return tuple(plane for image in maps for plane in as_array(image))
