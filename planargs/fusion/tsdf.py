"""Depth maps to a mesh, through a truncated signed distance field.

Open3D holds the sparse voxel grid and extracts the surface. Its own integration weighs all pixels
alike, so ours fills the grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import open3d as o3d
from jaxtyping import Float, Int

from planargs.core.errors import PlanargsError
from planargs.core.memory import machine_megabytes
from planargs.core.parallel import parallel_map
from planargs.fusion.voxels import (
    BLOCK,
    KEY_OFFSET,
    KEY_SHAPE,
    Field,
    Pixels,
    integrate,
    keys_around,
)
from planargs.geometry.camera import Camera
from planargs.scene.mesh import Mesh

_MOST_BLOCKS = 300_000
_BLOCK_MEGABYTES = 0.02
"""While the surface is extracted."""
_BLOCKS_PER_JOB = 1024
_TRUNCATION_VOXELS = 1.5
_TRUNCATION_PER_DEPTH = 0.005
_MOST_STRETCH = 4.0
_PLAIN_TRUNCATION_VOXELS = 4.0
_EMPTY = Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.int32), np.zeros((0, 3), np.uint8))


@dataclass(frozen=True, eq=False)
class DepthView:
    camera: Camera
    depth: Float[np.ndarray, "height width"]
    trust: Float[np.ndarray, "height width"]
    """The weight of each pixel, if it were at the median depth. Nearer ones count for more."""
    colour: Float[np.ndarray, "height width 3"]
    """From 0 to 255."""


def fuse(
    views: Sequence[DepthView],
    voxel: float,
    least_weight: float,
    task: str,
    *,
    noisy: bool = False,
    plain: bool = False,
) -> Mesh:
    """The surface wherever the views' weights add up to `least_weight`. It may be empty.

    The slopes of `noisy` depth mean little, so its truncation does not follow them. A `plain`
    fusion is the textbook's: one truncation everywhere, and no weight but `trust`.
    """
    keys = np.unique(np.concatenate(parallel_map(lambda view: _block_keys(view, voxel), views)))
    if len(keys) > min(_MOST_BLOCKS, machine_megabytes() / 2 / _BLOCK_MEGABYTES):
        raise PlanargsError(
            f"{task}: a voxel of {voxel:g} is too fine for a scene this large: it would take "
            f"{len(keys) * _BLOCK_MEGABYTES / 1000:.1f} GB. Reconstruct it in parts or, if this is "
            "the final mesh, raise --mesh.voxel."
        )
    if len(keys) == 0:
        return _EMPTY
    blocks = (np.column_stack(np.unravel_index(keys, KEY_SHAPE)) - KEY_OFFSET).astype(np.int32)
    names, kinds = ("tsdf", "weight", "color"), (o3d.core.float32,) * 3
    grid = o3d.t.geometry.VoxelBlockGrid(names, kinds, (1, 1, 3), voxel, BLOCK, len(blocks))
    slots = grid.hashmap().activate(o3d.core.Tensor(blocks))[0].numpy()
    distances, weights, colours = (grid.attribute(name).numpy().reshape(-1) for name in names)
    field = Field(distances, weights, colours, np.zeros_like(weights))
    pixels = parallel_map(lambda view: _pixels(view, voxel, noisy, plain), views)

    def fill(start: int) -> None:
        part = slice(start, start + _BLOCKS_PER_JOB)
        for view in pixels:
            integrate(field, blocks[part], slots[part], view)

    parallel_map(fill, range(0, len(blocks), _BLOCKS_PER_JOB), task)
    return _surface(grid, least_weight)


def _block_keys(view: DepthView, voxel: float) -> Int[np.ndarray, " block"]:
    """The blocks that hold this view's surface or the voxels on either side of it."""
    points = view.camera.unproject(view.depth)[(view.depth > 0) & (view.trust > 0)]
    return np.unique(keys_around(points / (voxel * BLOCK), _TRUNCATION_VOXELS / BLOCK))


def _pixels(view: DepthView, voxel: float, noisy: bool, plain: bool) -> Pixels:
    if plain:
        reach = np.full_like(view.depth, _PLAIN_TRUNCATION_VOXELS * voxel)
    else:
        stretch = 1 if noisy else _stretch(view)
        reach = _TRUNCATION_VOXELS * voxel * stretch + _TRUNCATION_PER_DEPTH * view.depth
    maps = (
        np.ascontiguousarray(a, np.float32) for a in (view.depth, reach, view.trust, view.colour)
    )
    return Pixels(view.camera.projection * (voxel, voxel, voxel, 1), plain, *maps)


def _stretch(view: DepthView) -> Float[np.ndarray, "height width"]:
    """How much further a ray runs through a slanted layer. Without it, grazed floors get holes."""
    depth = view.depth
    squared = np.ones_like(depth)
    for axis, focal in ((0, view.camera.fy), (1, view.camera.fx)):
        ahead, behind = np.roll(depth, -1, axis) - depth, depth - np.roll(depth, 1, axis)
        # A slope goes on to both sides of a pixel; a jump does not.
        step = np.minimum(np.abs(ahead), np.abs(behind)) * (ahead * behind > 0)
        squared += (step * focal / np.maximum(depth, 1e-6)) ** 2
    return np.minimum(np.sqrt(squared), _MOST_STRETCH)


def _surface(grid: o3d.t.geometry.VoxelBlockGrid, least_weight: float) -> Mesh:
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        surface = grid.extract_triangle_mesh(least_weight)
    if "indices" not in surface.triangle or len(surface.triangle.indices) == 0:
        return _EMPTY
    vertices, faces = surface.vertex.positions.numpy(), surface.triangle.indices.numpy()
    colours = np.rint(surface.vertex.colors.numpy() * 255).clip(0, 255).astype(np.uint8)
    # Open3D's threads emit in any order; sorting makes everything after this repeatable.
    order = np.lexsort(vertices.T)
    vertices = vertices[order]
    is_new = np.append(True, (vertices[1:] != vertices[:-1]).any(axis=1))
    renumbered = np.empty(len(order), np.int32)
    renumbered[order] = is_new.cumsum() - 1
    faces = renumbered[faces]
    return Mesh(vertices[is_new], faces[np.lexsort(faces.T)], colours[order[is_new]])
