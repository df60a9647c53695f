"""How close a mesh is to the true surface. Both must be in one frame: nothing is aligned."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import open3d as o3d
from jaxtyping import Float
from scipy.spatial import cKDTree

from planargs.core.errors import PlanargsError
from planargs.evaluate.mesh_file import read_mesh
from planargs.evaluate.truth_views import read_truth_views
from planargs.geometry.frame import Frame
from planargs.geometry.raycast import Hits, Raycaster
from planargs.scene.mesh import Mesh

_SAMPLES = 200_000
_CELLS_PER_THRESHOLD = 2.5
_CELL_HASH = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 1])


@dataclass(frozen=True)
class SurfaceScores:
    """Distances are in hundredths of the mesh's unit, so cm for metres; the rest are in %."""

    accuracy: float
    """The mean distance from the mesh to the truth."""
    completion: float
    """The mean distance from the truth to the mesh."""
    chamfer: float
    precision: float
    """How much of the mesh is within the threshold of the truth."""
    recall: float
    """How much of the truth is within the threshold of the mesh."""
    f1: float
    normal_consistency: float


@dataclass(frozen=True, eq=False)
class _Samples:
    points: Float[np.ndarray, "sample 3"]
    normals: Float[np.ndarray, "sample 3"]


@dataclass(frozen=True, eq=False)
class _Gaps:
    """From each sample of one surface to the nearest place on the other."""

    distance: Float[np.ndarray, " sample"]
    cosine: Float[np.ndarray, " sample"]


def score_against_truth(
    mesh_path: Path, truth_folder: Path, threshold: float = 0.05
) -> SurfaceScores:
    """Score what the truth's views see of both meshes, along the rays that hit the truth."""
    _require_threshold(threshold)
    poses, rays = read_truth_views(truth_folder / "views.json")
    centres, cell = poses[:, :3, 3], threshold / _CELLS_PER_THRESHOLD
    # Recentring by whole cells keeps the thinning grid where it is in the truth's own frame.
    frame = Frame(np.round(centres.mean(axis=0) / (1000 * cell)) * 1000 * cell, 1.0)
    meshes = (_moved(read_mesh(path), frame) for path in (truth_folder / "mesh.ply", mesh_path))
    truth, candidate = (Raycaster(mesh.vertices, mesh.faces) for mesh in meshes)

    true_parts, found_parts = [], []
    for centre, pose in zip(frame.to_working(centres).astype(np.float32), poses, strict=True):
        directions = (rays @ pose[:3, :3].T).astype(np.float32)
        hits = truth.cast(centre, directions)
        true_parts.append(_landed(centre, directions, hits))
        directions = directions[hits.face >= 0]
        found_parts.append(_landed(centre, directions, candidate.cast(centre, directions)))
    expected, found = _one_per_cell(true_parts, cell), _one_per_cell(found_parts, cell)
    if not len(expected.points):
        raise PlanargsError(
            f"No view in {truth_folder / 'views.json'} sees the mesh.ply beside it. Put both in "
            "one frame, with camera axes x right, y down, z forward."
        )
    if not len(found.points):
        raise _other_frame(mesh_path, truth_folder)
    return _summarise(_to_samples(found, expected), _to_samples(expected, found), threshold)


def score_meshes(mesh_path: Path, truth_path: Path, threshold: float = 0.05) -> SurfaceScores:
    """Score two whole meshes, from points spread evenly over each to the other's surface."""
    _require_threshold(threshold)
    mesh, truth = read_mesh(mesh_path), read_mesh(truth_path)
    low, high = truth.vertices.min(axis=0), truth.vertices.max(axis=0)
    frame = Frame((low + high) / 2, float(np.linalg.norm(high - low)))
    mesh, truth = _moved(mesh, frame), _moved(truth, frame)
    # From far away all triangles are equally near, and the search would visit every one.
    if np.linalg.norm(mesh.vertices, axis=1).min() > 100:
        raise _other_frame(mesh_path, truth_path)
    there, back = (
        _to_surface(_spread_over(a), b, frame.unit) for a, b in ((mesh, truth), (truth, mesh))
    )
    return _summarise(there, back, threshold)


def _summarise(to_truth: _Gaps, to_mesh: _Gaps, threshold: float) -> SurfaceScores:
    both = to_truth, to_mesh
    accuracy, completion = (100 * float(gaps.distance.mean()) for gaps in both)
    precision, recall = (100 * float((gaps.distance < threshold).mean()) for gaps in both)
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    normals = 100 * float(np.mean([np.abs(gaps.cosine).mean() for gaps in both]))
    chamfer = (accuracy + completion) / 2
    return SurfaceScores(accuracy, completion, chamfer, precision, recall, f1, normals)


def _moved(mesh: Mesh, frame: Frame) -> Mesh:
    return replace(mesh, vertices=frame.to_working(mesh.vertices))


def _landed(centre: np.ndarray, directions: np.ndarray, hits: Hits) -> _Samples:
    hit = hits.face >= 0
    return _Samples(centre + hits.distance[hit, None] * directions[hit], hits.normal[hit])


def _one_per_cell(parts: list[_Samples], cell: float) -> _Samples:
    """Weights a surface by its area, and not by how often it was seen."""
    points = np.concatenate([part.points for part in parts])
    normals = np.concatenate([part.normals for part in parts])
    _, first = np.unique(np.floor(points / cell).astype(np.int64) @ _CELL_HASH, return_index=True)
    first.sort()
    return _Samples(points[first], normals[first])


def _spread_over(mesh: Mesh) -> _Samples:
    random = np.random.default_rng(0)
    area_vectors = mesh.area_vectors()
    areas = np.linalg.norm(area_vectors, axis=1)
    marks = (np.arange(_SAMPLES) + random.random(_SAMPLES)) / _SAMPLES
    face = np.searchsorted(np.cumsum(areas / areas.sum())[:-1], marks)
    weights = random.dirichlet((1, 1, 1), _SAMPLES)
    points = np.einsum("sc,scx->sx", weights, mesh.vertices[mesh.faces[face]])
    return _Samples(points, area_vectors[face] / areas[face, None])


def _to_samples(source: _Samples, target: _Samples) -> _Gaps:
    # Tight boxes make the search slow for points far from a flat wall.
    tree = cKDTree(target.points, compact_nodes=False, balanced_tree=False)
    distance, nearest = tree.query(source.points, workers=-1)
    return _Gaps(distance, (source.normals * target.normals[nearest]).sum(axis=1))


def _to_surface(source: _Samples, target: Mesh, unit: float) -> _Gaps:
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(target.vertices.astype(np.float32), target.faces.astype(np.uint32))
    nearest = scene.compute_closest_points(source.points.astype(np.float32))
    distance = np.linalg.norm(nearest["points"].numpy() - source.points, axis=1)
    normals = target.area_vectors()[nearest["primitive_ids"].numpy()]
    cosine = (source.normals * normals).sum(axis=1) / np.linalg.norm(normals, axis=1)
    return _Gaps(unit * distance, cosine)


def _require_threshold(threshold: float) -> None:
    if not 0 < threshold < np.inf:
        raise PlanargsError(f"The threshold is {threshold}. Give a length above 0, such as 0.05.")


def _other_frame(mesh_path: Path, truth_path: Path) -> PlanargsError:
    return PlanargsError(
        f"{mesh_path} is nowhere near the truth in {truth_path}. Put both in the same frame."
    )
