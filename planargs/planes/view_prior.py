"""The completed surface as each view sees it: depth, normal, confidence and plane labels."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from planargs.core.parallel import parallel_map
from planargs.depth.images import shrink
from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane, fit_plane
from planargs.geometry.raycast import Raycaster
from planargs.planes.labelling import Labelled
from planargs.planes.ransac import THICKNESS
from planargs.scene.masked import cleared
from planargs.scene.mesh import Mesh
from planargs.scene.prior import Prior, ViewPrior
from planargs.scene.scene import View

_LEAST_CONFIDENCE = 0.1
_MOST_PIXELS = 100_000
_LEAST_AREA = 0.05


def view_priors(
    views: Sequence[View], surface: Mesh, labelled: Sequence[Labelled], planes: Sequence[Plane]
) -> Prior:
    caster = Raycaster(surface.vertices, surface.faces)
    equations = np.array([(0, 0, 0, np.inf), *((*p.normal, p.offset) for p in planes)], np.float32)
    face_normals = _smooth_normals(surface)

    def cast(i: int) -> tuple[ViewPrior, np.ndarray]:
        camera = views[i].camera.sized_like(labelled[i].depth).scaled(2).limited_to(_MOST_PIXELS)
        hits = caster.view(camera)
        normal = face_normals[hits.face]
        # The back of a surface is seen through a hole in the one that the view really saw.
        known = (hits.distance > 0) & (
            np.einsum("hwk,hwk->hw", hits.normal, camera.world_rays()) < 0
        )
        points = camera.unproject(hits.distance)
        label, own_depth, trust = (
            cv2.resize(array, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
            for array in (labelled[i].label, labelled[i].depth, labelled[i].trust)
        )
        equation = equations[label]
        height = np.einsum("hwk,hwk->hw", equation[..., :3], points) - equation[..., 3]
        label = label * (known & (np.abs(height) < THICKNESS))
        normal = np.where(label[..., None] > 0, equation[..., :3], normal) @ camera.rotation.T
        normal *= -np.sign(np.einsum("hwk,hwk->hw", normal, camera.rays()))[..., None]
        agrees = np.abs(own_depth - hits.distance) < 0.03 * hits.distance
        confidence = np.clip(trust * agrees, _LEAST_CONFIDENCE, 1)
        prior = ViewPrior(
            hits.distance * known,
            (normal * known[..., None]).astype(np.float32),
            confidence * known,
            label,
            _low_texture(views[i].image, camera),
        )
        prior = cleared(views[i], prior)
        label = prior.label
        return prior, np.unique(
            np.column_stack([hits.face[label > 0], label[label > 0]]) @ (len(equations), 1)
        )

    priors, seen = zip(*parallel_map(cast, range(len(views)), "Casting the prior"), strict=True)
    face_labels = _face_labels(np.concatenate(seen), len(surface.faces), len(equations))
    return _fit_used_planes(priors, planes, surface, face_labels)


def _smooth_normals(mesh: Mesh) -> Float[np.ndarray, "face 3"]:
    """Face normals averaged over two rings of neighbours, which hides the voxel grid."""
    vectors = mesh.area_vectors()
    for _ in range(2):
        sums = [np.bincount(mesh.faces.ravel(), axis.repeat(3)) for axis in vectors.T]
        vectors = np.column_stack([axis[mesh.faces].sum(axis=1) for axis in sums])
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)).astype(
        np.float32
    )


def _low_texture(
    image: UInt8[np.ndarray, "_ _ 3"], camera: Camera
) -> Bool[np.ndarray, "height width"]:
    edges = cv2.Canny(shrink(image, camera).round().astype(np.uint8), 50, 150)
    return cv2.dilate(edges, np.ones((3, 3), np.uint8)) == 0


def _face_labels(seen: np.ndarray, faces: int, labels: int) -> Int[np.ndarray, " face"]:
    """Each face's most common label. `seen` holds face × labels + label once for each view."""
    keys, counts = np.unique(seen, return_counts=True)
    face, label = np.divmod(keys[counts.argsort(kind="stable")], labels)
    face_labels = np.zeros(faces, int)
    face_labels[face] = label
    return face_labels


def _fit_used_planes(
    priors: Sequence[ViewPrior], planes: Sequence[Plane], surface: Mesh, face_labels: np.ndarray
) -> Prior:
    """The planes that the views chose, largest first, each fitted to its part of the surface."""
    face_areas = np.linalg.norm(surface.area_vectors(), axis=1)
    centres = surface.vertices[surface.faces].mean(axis=1, dtype=np.float64)
    areas = np.bincount(face_labels, face_areas, len(planes) + 1)
    kept: list[Plane] = []
    renumbered = np.zeros(len(areas), np.int16)
    for label in 1 + np.argsort(-areas[1:], kind="stable"):
        if areas[label] >= _LEAST_AREA:
            own = face_labels == label
            plane = fit_plane(centres[own], face_areas[own], planes[label - 1].normal)
            kept.append(replace(plane, area=float(areas[label]), label=planes[label - 1].label))
            renumbered[label] = len(kept)
    return Prior(kept, [replace(prior, label=renumbered[prior.label]) for prior in priors])
