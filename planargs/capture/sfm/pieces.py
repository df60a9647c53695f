"""Mapping a whole graph: a model for each piece that holds together, merged where they overlap."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from planargs.capture.data import MIN_VIEWS
from planargs.capture.sfm.graph import Graph
from planargs.capture.sfm.growth import grow
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.seeds import seeds, start
from planargs.core.progress import track

_LEAST_STARTS, _VIEWS_PER_START = 12, 200
_OVERLAP = 6
"""How many views a piece may take over from others, to be merged by them."""
_NEAR = 0.1
"""As a share of the depth: too short a distance to take a scale from."""
_LEAST_SHARED_POINTS = 10
_MOST_TWIST = np.radians(5)


def map_pieces(graph: Graph, lenses: np.ndarray) -> tuple[list[Model], int]:
    """The models that remain, the largest first, and the number of merges."""
    pieces: list[Model] = []
    list(track("Finding poses", _grow_pieces(graph, lenses, pieces), len(graph)))
    merges, apart = 0, []
    while pieces:
        pieces.sort(key=lambda piece: -len(piece.views))
        apart.append(largest := pieces.pop(0))
        while pieces:
            others = track("Merging pieces", pieces, len(pieces))
            left = [piece for piece in others if not merge(largest, piece)]
            if len(left) == len(pieces):
                break
            merges, pieces = merges + len(pieces) - len(left), left
    return sorted(apart, key=lambda piece: -len(piece.views)), merges


def _grow_pieces(graph: Graph, lenses: np.ndarray, pieces: list[Model]) -> Iterator[int]:
    """Append to `pieces`, and yield each view when it is first posed."""
    free, spent = np.ones(len(graph), bool), set[int]()
    for _ in range(_LEAST_STARTS + len(graph) // _VIEWS_PER_START):
        pairs = [pair for pair in seeds(graph, free) if spent.isdisjoint(pair)][:60]
        model = next((model for pair in pairs if (model := start(graph, lenses, pair))), None)
        if model is None:
            return
        first = list(model.views)
        spent.update(first)
        yield from grow(model, free, len(graph))
        if pieces:
            list(grow(model, ~free, len(model.views) + _OVERLAP))
        if len(model.views) >= MIN_VIEWS and model.cameras.plausible(model.views).any():
            pieces.append(model)
            free[model.views] = False
            yield from first


def merge(model: Model, other: Model) -> bool:
    """Move the views of `other` into `model`, if the views that they share fix how."""
    if model.posed[other.views].all():
        return True
    both = np.flatnonzero(model.posed & other.posed).tolist()
    # If either model is bent, its views disagree. One then decides, and a loop is left to close.
    choices = [both, *([view] for view in both)] if both else []
    moved = next((poses for views in choices if (poses := _aligned(model, other, views))), None)
    if moved is None:
        return False
    new = np.setdiff1d(model.graph.device[other.views], model.graph.device[model.views])
    model.cameras.lenses[new] = other.cameras.lenses[new]
    for view in other.views:
        if not model.posed[view]:
            model.pose(view, moved[0][view], moved[1][view])
    for _ in range(2):
        model.retrack()
        model.adjust(6)
    return True


def _aligned(model: Model, other: Model, views: list[int]) -> tuple[np.ndarray, np.ndarray] | None:
    """The rotations and centres of `other` in the frame of `model`, by these shared views."""
    turns = Rotation.from_matrix(model.cameras.rotations[views].mT @ other.cameras.rotations[views])
    turn, near = turns.mean(), _NEAR * model.depth()
    # The scale comes from the views' distances to each other and to the points of both models.
    shared = np.concatenate([model.graph.features(view) for view in views])
    shared = shared[(model.point_of[shared] >= 0) & (other.point_of[shared] >= 0)]
    shared = shared if len(shared) >= _LEAST_SHARED_POINTS else shared[:0]
    origins = [m.cameras.centres[views].mean(axis=0) for m in (other, model)]
    source, target = (
        np.vstack([m.cameras.centres[views], m.positions[m.point_of[shared]]]) - origin
        for m, origin in zip((other, model), origins, strict=True)
    )
    far = np.linalg.norm(target, axis=1) > near
    if not far.any() or np.median((turns * turn.inv()).magnitude()) > _MOST_TWIST:
        return None
    source, target = turn.apply(source[far]), target[far]
    scale = np.median(np.linalg.norm(target, axis=1) / (np.linalg.norm(source, axis=1) + 1e-12))
    if np.median(np.linalg.norm(scale * source - target, axis=1)) > near / 2:
        return None
    centres = origins[1] + scale * turn.apply(other.cameras.centres - origins[0])
    return other.cameras.rotations @ turn.as_matrix().T, centres
