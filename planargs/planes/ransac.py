"""Planes where the measured surface itself is flat."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from planargs.geometry.plane import Plane, fit_plane
from planargs.planes.support import Candidate
from planargs.planes.surfels import SPACING, Surfels
from planargs.simd.compiler import kernel

THICKNESS = 0.025
_NORMAL_COSINE = np.cos(np.radians(30))
_LEAST_AREA = 0.12
_TRIALS = 200
_SNAP_DISTANCE = 0.01
_OFF_AXIS_DISCOUNT = 0.6
_MOST_FAILURES = 25


def surface_planes(surfels: Surfels, axes: Float[np.ndarray, "axis 3"]) -> list[Candidate]:
    """Take the plane with the most area, again and again, favouring the room's axes."""
    random = np.random.default_rng(0)
    found: list[Candidate] = []
    failures = 0
    while failures < _MOST_FAILURES and surfels.areas.sum() > _LEAST_AREA:
        plane = _best_trial(surfels, axes, random)
        inliers = used = _inliers(surfels, plane)
        for _ in range(3):
            members = large_patches(surfels[inliers])
            if len(members.areas) == 0:
                failures += 1
                break
            plane = _refit(members, plane, axes)
            inliers = _inliers(surfels, plane)
        else:
            found.append(Candidate(plane, [], members.points))
        surfels = surfels[~(inliers | used)]
    return found


def _best_trial(surfels: Surfels, axes: np.ndarray, random: np.random.Generator) -> Plane:
    seeds = surfels[
        random.choice(len(surfels.areas), _TRIALS, p=surfels.areas / surfels.areas.sum())
    ]
    snapped = nearest_axis(seeds.normals, axes)
    normals = np.vstack([snapped, seeds.normals])
    offsets = (normals * np.vstack([seeds.points] * 2)).sum(axis=1)
    columns = np.column_stack([surfels.points, surfels.normals, surfels.areas]).T
    areas = _inlier_areas(
        np.ascontiguousarray(columns, np.float32),
        np.column_stack([normals, offsets]).astype(np.float32),
    )
    areas[_TRIALS:] *= _OFF_AXIS_DISCOUNT
    return Plane(normals[areas.argmax()], offsets[areas.argmax()])


@kernel
def _inlier_areas(surfels: np.ndarray, planes: np.ndarray) -> np.ndarray:
    areas = np.zeros(len(planes))
    for trial in range(len(planes)):
        a, b, c, offset = planes[trial]
        total = np.float32(0)
        for i in range(surfels.shape[1]):
            near = (
                abs(a * surfels[0, i] + b * surfels[1, i] + c * surfels[2, i] - offset) < THICKNESS
            )
            parallel = a * surfels[3, i] + b * surfels[4, i] + c * surfels[5, i] > _NORMAL_COSINE
            total += surfels[6, i] * np.float32(near & parallel)
        areas[trial] = total
    return areas


def _inliers(surfels: Surfels, plane: Plane) -> Bool[np.ndarray, " surfel"]:
    near = np.abs(plane.height_of(surfels.points)) < THICKNESS
    return near & (surfels.normals @ plane.normal > _NORMAL_COSINE)


def large_patches(surfels: Surfels, least_area: float = _LEAST_AREA) -> Surfels:
    """Without the scraps of other things that an infinite plane happens to cut."""
    if len(surfels.areas) == 0:
        return surfels
    pairs = KDTree(surfels.points).query_pairs(2.2 * SPACING, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(surfels.areas),) * 2)
    patch = connected_components(graph, directed=False)[1]
    return surfels[np.bincount(patch, surfels.areas)[patch] >= least_area]


def _refit(members: Surfels, plane: Plane, axes: np.ndarray) -> Plane:
    """The best fit, or the plane along a room axis if the points cannot tell the two apart."""
    free = fit_plane(members.points, members.areas, plane.normal)
    axis = nearest_axis(free.normal[None], axes)[0]
    aligned = Plane(axis, float(np.average(members.points @ axis, weights=members.areas)))
    gap = aligned.height_of(members.points) - free.height_of(members.points)
    return aligned if np.sqrt(np.mean(gap**2)) < _SNAP_DISTANCE else free


def nearest_axis(normals: Float[np.ndarray, "normal 3"], axes: np.ndarray) -> np.ndarray:
    signed = np.vstack([axes, -axes])
    return signed[(normals @ signed.T).argmax(axis=1)]
