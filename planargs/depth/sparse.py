"""The depth of the sparse points that each view really saw."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.capture.triangulate import triangulate
from planargs.scene.scene import Scene


class SparseDepth(NamedTuple):
    places: Float[np.ndarray, "point 2"]
    """x and y as shares of the view's width and height, from 0 up to 1."""
    depth: Float[np.ndarray, " point"]


def sparse_depths(scene: Scene) -> list[SparseDepth]:
    """One for each view, perhaps empty. Matched anew, since the poses may have been refined."""
    points = triangulate(scene.views)
    found = []
    for view in scene.views:
        seen = points.positions[points.seen_in.get(view.name, [])]
        pixels, depth = view.camera.project(seen[view.camera.sees(seen)])
        found.append(SparseDepth(pixels / (view.camera.width, view.camera.height), depth))
    return found
