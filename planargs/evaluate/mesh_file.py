"""Anyone's mesh file to a Mesh in float64."""

from pathlib import Path

import numpy as np
import open3d as o3d
from plyfile import PlyData, PlyParseError

from planargs.core.errors import PlanargsError
from planargs.scene.mesh import Mesh

_CORNER_LISTS = ("vertex_indices", "vertex_index")


def read_mesh(path: Path) -> Mesh:
    """The triangles of a PLY, OBJ, STL, OFF or glTF file that have an area."""
    if not path.is_file():
        raise PlanargsError(f"There is no file {path}. Give the path of a mesh.")
    vertices, faces = _read_ply(path) if path.suffix.lower() == ".ply" else _read_other(path)
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise PlanargsError(f"{path} has faces whose vertices are missing. Export it again.")
    mesh = Mesh(vertices, faces)
    mesh = mesh.with_faces(np.flatnonzero(np.isfinite(vertices).all(axis=1)[faces].all(axis=1)))
    mesh = mesh.with_faces(np.flatnonzero(mesh.area_vectors().any(axis=1)))
    if not len(mesh.faces):
        raise PlanargsError(
            f"{path} holds no triangles. Give a surface mesh (PLY, OBJ, STL, OFF or GLB), not "
            "points or splats."
        )
    return mesh


def _read_ply(path: Path) -> tuple[np.ndarray, np.ndarray]:
    # Open3D would print its parser's errors, and return the first half of a truncated file.
    try:
        try:
            # Promising triangles lets plyfile map the file, which is a hundred times faster.
            ply = PlyData.read(path, known_list_len={"face": dict.fromkeys(_CORNER_LISTS, 3)})
        except PlyParseError:
            ply = PlyData.read(path)
        vertices = np.column_stack([ply["vertex"][axis] for axis in "xyz"]).astype(np.float64)
    except (PlyParseError, ValueError, KeyError, OverflowError, MemoryError) as error:
        raise PlanargsError(
            f"{path} is not a whole PLY mesh ({error}). Export it again."
        ) from error
    lists = [ply["face"][name] for name in _CORNER_LISTS if "face" in ply and name in ply["face"]]
    polygons = lists[0] if lists else np.empty((0, 3))
    if polygons.ndim == 1:
        polygons = [(p[0], p[i - 1], p[i]) for p in polygons for i in range(2, len(p))]
    return vertices, np.array(polygons, np.int64).reshape(-1, 3)


def _read_other(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        # Only the reader of whole models splits polygons; the reader of meshes drops them.
        model = o3d.io.read_triangle_model(str(path))
    mesh = sum((part.mesh for part in model.meshes), o3d.geometry.TriangleMesh())
    return np.array(mesh.vertices), np.array(mesh.triangles, np.int64)
