"""The depth of the sparse points that each view really saw."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree

from planargs.capture.triangulate import triangulate
from planargs.geometry.camera import Camera
from planargs.scene.scene import Scene

_FEW_POINTS = 200
_RIVALS = 6
_HIDDEN_BEYOND = 1.25


class SparseDepth(NamedTuple):
    places: Float[np.ndarray, "point 2"]
    """x and y as shares of the view's width and height, from 0 up to 1."""
    depth: Float[np.ndarray, " point"]


def sparse_depths(scene: Scene) -> list[SparseDepth]:
    """One for each view, perhaps empty. Matched anew, since the poses may have been refined.

    Where that finds next to nothing, the scene's own points serve.
    """
    points = triangulate(scene.views)
    if len(points.positions) < min(_FEW_POINTS, len(scene.points) / 2):
        return [_unhidden(_project(view.camera, scene.points)) for view in scene.views]
    return [
        _project(view.camera, points.positions[points.seen_in.get(view.name, [])])
        for view in scene.views
    ]


def _project(camera: Camera, points: Float[np.ndarray, "point 3"]) -> SparseDepth:
    pixels, depth = camera.project(points[camera.sees(points)])
    return SparseDepth(pixels / (camera.width, camera.height), depth)


def _unhidden(points: SparseDepth) -> SparseDepth:
    """The scene does not keep who saw a point. One well behind those around it was hidden."""
    if len(points.depth) < _RIVALS:
        return points
    around = points.depth[cKDTree(points.places).query(points.places, _RIVALS)[1]]
    # The second nearest, so that one stray point hides nothing.
    seen = points.depth < _HIDDEN_BEYOND * np.sort(around, axis=1)[:, 1]
    return SparseDepth(points.places[seen], points.depth[seen])
