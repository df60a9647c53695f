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
from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.scene.mesh import Mesh
from planargs.simd.vector import kernel

_BLOCK = 8
_MAX_BLOCKS = 600_000
_BLOCKS_PER_JOB = 1024
_KEY_SHAPE = (1 << 20,) * 3
_KEY_OFFSET = 1 << 19
_TRUNCATION_VOXELS = 1.5
_TRUNCATION_PER_DEPTH = 0.005
_MOST_STRETCH = 4.0
SEEN=.2
CARVE = 1.0


@dataclass(frozen=True, eq=False)
class DepthView:
    camera: Camera
    depth: Float[np.ndarray, "height width"]
    trust: Float[np.ndarray, "height width"]
    """The weight of each pixel, if it were at the median depth. Nearer ones count for more."""
    colour: Float[np.ndarray, "height width 3"]
    """From 0 to 255."""


def fuse(views: Sequence[DepthView], voxel: float, least_weight: float, task: str) -> Mesh:
    """The surface wherever the views' weights add up to `least_weight`. It may be empty."""
    keys = np.unique(np.concatenate(parallel_map(lambda view: _block_keys(view, voxel), views)))
    if len(keys) > _MAX_BLOCKS:
        raise PlanargsError(f"A voxel of {voxel:g} is too fine for this scene. Raise --mesh.voxel.")
    if len(keys) == 0:
        return _EMPTY
    blocks = (np.column_stack(np.unravel_index(keys, _KEY_SHAPE)) - _KEY_OFFSET).astype(np.int32)
    names, kinds = ("tsdf", "weight", "color"), (o3d.core.float32,) * 3
    grid = o3d.t.geometry.VoxelBlockGrid(names, kinds, (1, 1, 3), voxel, _BLOCK, len(blocks))
    slots = grid.hashmap().activate(o3d.core.Tensor(blocks))[0].numpy()
    fields = [grid.attribute(name).numpy() for name in names]
    maps = [
        (
            view.camera.projection,
            *(np.ascontiguousarray(a, np.float32) for a in (view.depth, _reach(view, voxel) if least_weight < SEEN else (_TRUNCATION_VOXELS * voxel + _TRUNCATION_PER_DEPTH * view.depth), view.trust, view.colour)),
        )
        for view in views
    ]

    def integrate(start: int) -> None:
        part = slice(start, start + _BLOCKS_PER_JOB)
        for view in maps:
            _integrate(blocks[part], slots[part], voxel, *view, *fields, CARVE)

    parallel_map(integrate, range(0, len(blocks), _BLOCKS_PER_JOB), task)
    return _surface(grid, fields, least_weight)


_EMPTY = Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.int32), np.zeros((0, 3), np.uint8))


def _surface(
    grid: o3d.t.geometry.VoxelBlockGrid, fields: list[np.ndarray], least_weight: float
) -> Mesh:
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        surface = grid.extract_triangle_mesh(least_weight)
    if "indices" not in surface.triangle or len(surface.triangle.indices) == 0:
        return _EMPTY
    vertices, faces = surface.vertex.positions.numpy(), surface.triangle.indices.numpy()
    colours = np.rint(surface.vertex.colors.numpy() * 255).clip(0, 255).astype(np.uint8)
    # Open3D's threads emit in any order; sorting makes everything after this repeatable.
    order = np.lexsort(vertices.T)
    faces = np.argsort(order).astype(np.int32)[faces]
    return Mesh(vertices[order], faces[np.lexsort(faces.T)], colours[order])


def _reach(view: DepthView, voxel: float) -> Float[np.ndarray, "height width"]:
    """How far along each ray the field is kept: further on slopes, which would else get holes."""
    depth = view.depth
    stretch_squared = np.ones_like(depth)
    for axis, focal in ((0, view.camera.fy), (1, view.camera.fx)):
        ahead, behind = np.roll(depth, -1, axis) - depth, depth - np.roll(depth, 1, axis)
        # A slope goes on to both sides of a pixel; a jump or noise does not.
        step = np.minimum(np.abs(ahead), np.abs(behind)) * (ahead * behind > 0)
        stretch_squared += (step * focal / np.maximum(depth, 1e-6)) ** 2
    stretch = np.minimum(np.sqrt(stretch_squared), _MOST_STRETCH)
    return _TRUNCATION_VOXELS * voxel * stretch + _TRUNCATION_PER_DEPTH * depth


def _block_keys(view: DepthView, voxel: float) -> Int[np.ndarray, " block"]:
    """The blocks that hold this view's surface or the voxels on either side of it."""
    known = (view.depth > 0) & (view.trust > 0)
    points = view.camera.unproject(view.depth)[known]
    return np.unique(_keys_around(points / (voxel * _BLOCK), 1.5 / _BLOCK))


@kernel
def _keys_around(points: np.ndarray, margin: float) -> np.ndarray:
    keys = np.empty(8 * len(points), np.int64)
    recent = np.zeros(4093, np.int64)
    count = 0
    for i in range(len(points)):
        for corner in range(8):
            key = 0
            for axis in range(3):
                position = points[i, axis] + (margin if corner >> axis & 1 else -margin)
                key = key * _KEY_SHAPE[axis] + int(
                    min(max(position + _KEY_OFFSET, 0), _KEY_SHAPE[axis] - 1)
                )
            # Neighbouring pixels share blocks, so this spares the sort nearly all its work.
            if recent[key % 4093] != key:
                recent[key % 4093] = keys[count] = key
                count += 1
    return keys[:count]


@kernel
def _integrate(
    blocks: np.ndarray,
    slots: np.ndarray,
    voxel: float,
    projection: np.ndarray,
    depth: np.ndarray,
    reaches: np.ndarray,
    trust: np.ndarray,
    colour: np.ndarray,
    distances: np.ndarray,
    weights: np.ndarray,
    colours: np.ndarray,
    carve: float,
) -> None:
    height, width = depth.shape
    for block in range(len(blocks)):
        x0, y0, z0 = blocks[block, 0] * _BLOCK, blocks[block, 1] * _BLOCK, blocks[block, 2] * _BLOCK
        if not _may_see(projection, voxel, x0, y0, z0, width, height):
            continue
        slot = slots[block]
        for k in range(_BLOCK):
            for j in range(_BLOCK):
                for i in range(_BLOCK):
                    u, v, z = _project(projection, voxel, x0 + i, y0 + j, z0 + k)
                    if not (0 < u < width * z and 0 < v < height * z):
                        continue
                    u, v = u / z, v / z
                    x, y = min(int(u), width - 1), min(int(v), height - 1)
                    surface = depth[y, x]
                    reach = reaches[y, x]
                    if surface <= 0 or trust[y, x] <= 0 or z > surface + 2 * reach:
                        continue
                    if z > surface - 2 * reach:
                        surface = _smooth_depth(depth, u, v, x, y, 2 * reach)
                    distance = (surface - z) / reach
                    if distance < -1:
                        continue
                    weight = trust[y, x] * (MEDIAN_DEPTH / surface) ** 2
                    if distance > 2:
                        weight *= carve
                    if weight <= 0:
                        continue
                    weights[slot, k, j, i, 0] += weight
                    share = weight / weights[slot, k, j, i, 0]
                    distances[slot, k, j, i, 0] += share * (
                        min(distance, 1) - distances[slot, k, j, i, 0]
                    )
                    # A view that looks past a voxel has not seen its colour.
                    if distance < 2 or share == 1:
                        for c in range(3):
                            colours[slot, k, j, i, c] += share * (
                                colour[y, x, c] - colours[slot, k, j, i, c]
                            )


@kernel
def _project(
    projection: np.ndarray, voxel: float, x: int, y: int, z: int
) -> tuple[float, float, float]:
    return (
        (projection[0, 0] * x + projection[0, 1] * y + projection[0, 2] * z) * voxel
        + projection[0, 3],
        (projection[1, 0] * x + projection[1, 1] * y + projection[1, 2] * z) * voxel
        + projection[1, 3],
        (projection[2, 0] * x + projection[2, 1] * y + projection[2, 2] * z) * voxel
        + projection[2, 3],
    )


@kernel
def _may_see(
    projection: np.ndarray, voxel: float, x: int, y: int, z: int, width: int, height: int
) -> bool:
    """False if the whole block lies beyond one side of the field of view."""
    left = right = above = below = True
    for corner in range(8):
        u, v, depth = _project(
            projection,
            voxel,
            x + (corner & 1) * _BLOCK,
            y + (corner >> 1 & 1) * _BLOCK,
            z + (corner >> 2) * _BLOCK,
        )
        left, right = left and u < 0, right and u > width * depth
        above, below = above and v < 0, below and v > height * depth
    return not (left or right or above or below)


@kernel
def _smooth_depth(depth: np.ndarray, u: float, v: float, x: int, y: int, jump: float) -> float:
    """Depth at (u, v) inside pixel (x, y): follows slopes, but never bridges a jump."""
    height, width = depth.shape
    own = result = depth[y, x]
    across = depth[y, min(max(x + (1 if u > x + 0.5 else -1), 0), width - 1)] - own
    along = depth[min(max(y + (1 if v > y + 0.5 else -1), 0), height - 1), x] - own
    if abs(across) < jump:
        result += across * abs(u - x - 0.5)
    if abs(along) < jump:
        result += along * abs(v - y - 0.5)
    return result
