"""Removing what marching cubes leaves that is no surface."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from planargs.scene.mesh import Mesh


def clean(mesh: Mesh, least_area: float) -> Mesh:
    """Without faces of no area, loose pieces under `least_area`, and unused vertices."""
    areas = np.linalg.norm(mesh.area_vectors(), axis=1)
    edges = mesh.faces[:, :2].ravel(), mesh.faces[:, 1:].ravel()
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(mesh.vertices),) * 2)
    piece = connected_components(graph, directed=False)[1][mesh.faces[:, 0]]
    return mesh.with_faces((areas > 0) & (np.bincount(piece, areas)[piece] >= least_area))
