"""Mapping a whole graph: a model for each piece that holds together, merged where they overlap."""

from collections.abc import Iterator

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from planargs.capture.data import MIN_VIEWS
from planargs.capture.sfm.graph import Graph
from planargs.capture.sfm.growth import grow
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.seeds import seeds, start
from planargs.core.progress import track

_MOST_STARTS = 12
_OVERLAP = 6
"""How many views a piece may take over from others, to be merged by them."""
_LEAST_SHARED_POINTS = 15
_MOST_TWIST = np.radians(5)


def map_pieces(graph: Graph, lenses: np.ndarray) -> tuple[list[Model], int]:
    """The models that remain, the largest first, and the number of merges."""
    pieces: list[Model] = []
    list(track("Finding poses", _grow_pieces(graph, lenses, pieces), len(graph)))
    merges, apart = 0, []
    while pieces:
        pieces.sort(key=lambda piece: -len(piece.views))
        apart.append(largest := pieces.pop(0))
        while merged := next((piece for piece in pieces if merge(largest, piece)), None):
            pieces.remove(merged)
            merges += 1
    return sorted(apart, key=lambda piece: -len(piece.views)), merges


def _grow_pieces(graph: Graph, lenses: np.ndarray, pieces: list[Model]) -> Iterator[int]:
    """Append to `pieces`, and yield each view when it is first posed."""
    free, spent = np.ones(len(graph), bool), set[int]()
    for _ in range(_MOST_STARTS):
        pairs = [pair for pair in seeds(graph, free) if spent.isdisjoint(pair)][:60]
        model = next((model for pair in pairs if (model := start(graph, lenses, pair))), None)
        if model is None:
            return
        first = list(model.views)
        spent.update(first)
        yield from grow(model, free, len(graph))
        if pieces:
            list(grow(model, ~free, len(model.views) + _OVERLAP))
        if len(model.views) >= MIN_VIEWS and model.cameras.is_plausible():
            pieces.append(model)
            free[model.views] = False
            yield from first


def merge(model: Model, other: Model) -> bool:
    """Move the views of `other` into `model`, if the views that they share fix how."""
    shared = (model.point_of >= 0) & (other.point_of >= 0)
    if shared.sum() < _LEAST_SHARED_POINTS:
        return False
    options = pycolmap.RANSACOptions(
        max_error=0.03 * model.depth(), max_num_trials=1000, random_seed=0
    )
    source, target = (m.positions[m.point_of[shared]] for m in (other, model))
    found = pycolmap.estimate_sim3d_robust(source, target, options)
    if found is None:
        return False
    similarity, fits = found["tgt_from_src"], found["inlier_mask"]
    rotations = other.cameras.rotations @ similarity.rotation.matrix().T
    both = model.posed & other.posed
    twists = Rotation.from_matrix(rotations[both] @ model.cameras.rotations[both].mT).magnitude()
    if fits.sum() < max(_LEAST_SHARED_POINTS, 0.5 * len(fits)) or np.median(twists) > _MOST_TWIST:
        return False
    new = np.setdiff1d(model.graph.device[other.views], model.graph.device[model.views])
    model.cameras.lenses[new] = other.cameras.lenses[new]
    centres = similarity * other.cameras.centres
    for view in other.views:
        if not model.posed[view]:
            model.pose(view, rotations[view], centres[view])
    for _ in range(2):
        model.retrack()
        model.adjust(6)
    return True
