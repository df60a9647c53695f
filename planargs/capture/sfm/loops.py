"""Closing loops: links that the poses dispute, but only because the poses have drifted."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.graph import Pair
from planargs.capture.sfm.locating import locate
from planargs.capture.sfm.model import ROUGH_LENS, Model
from planargs.capture.sfm.sightings import Sightings
from planargs.core.progress import track

_MOST_DRIFT = np.radians(25)
_TRIALS = 6
"""Each adjusts the whole model, and one that closes a loop lets in all its other links."""


def match_nearby(model: Model, count: int) -> None:
    """Try each view against those that, by the poses, look at the same things from nearby."""
    views, depth = np.array(model.views), model.depth()
    centres = model.cameras.centres[views] / depth
    marks = np.hstack([0.6 * centres, centres + model.cameras.rotations[views, 2]])
    _, nearest = cKDTree(marks).query(marks, 40, distance_upper_bound=0.7)
    pairs = []
    for view, near in zip(model.views, nearest, strict=True):
        strangers = model.graph.strangers(view, views[near[near < len(views)]].tolist())
        pairs += [(view, other) for other in strangers[:count]]
    model.graph.try_pairs(pairs)


def close_loops(model: Model) -> tuple[Model, int]:
    """The model, bent to each disputed link that it can meet at no cost, and their number."""
    closed, settled = 0, set[Pair]()
    for _ in track("Closing loops", range(_TRIALS), _TRIALS):
        trials = ((pair, _tied(model, *pair)) for pair in _disputed(model) if pair not in settled)
        pair, trial = next(((pair, trial) for pair, trial in trials if trial), (None, None))
        if pair is None or trial is None:
            break
        if trial.agreeing(pair[0], pair[1:]) and trial.support() > model.support():
            model, closed = trial, closed + 1
        # Links beside this one would tell the same story.
        first, second = ([view, *model.neighbours(view)[:4]] for view in pair)
        settled.update(p for i in first for j in second for p in ((i, j), (j, i)))
    return model, closed


def _disputed(model: Model) -> list[Pair]:
    """The strongest first. Views with an agreeing neighbour in common cannot have drifted apart."""
    agreed = {view: set(model.agreeing(view, model.neighbours(view))) for view in model.views}
    pairs = [
        (view, other)
        for view in model.views
        for other in model.neighbours(view)
        if other not in agreed[view] and not agreed[view] & agreed[other]
    ]
    return sorted(pairs, key=lambda pair: -len(model.graph.links[pair[0]][pair[1]].own))


def _tied(model: Model, view: int, other: int) -> Model | None:
    """A copy of the model, adjusted as if the two views' matches were right."""
    link = model.graph.links[view][other]
    known = model.point_of[link.other] >= 0
    features, points = link.own[known], model.point_of[link.other[known]]
    found = locate(model, view, features, points)
    if found is None:
        return None
    rotation, _, fits = found
    if Rotation.from_matrix(rotation @ model.cameras.rotations[view].T).magnitude() > _MOST_DRIFT:
        return None
    trial, features, points = model.copy(), features[fits], points[fits]
    # The extra last entry keeps −1 as it is.
    renamed = np.append(np.arange(len(model.positions), dtype=np.int32), np.int32(-1))
    renamed[model.point_of[features]], renamed[-1] = points, -1
    trial.point_of = renamed[model.point_of]
    trial.point_of[features] = points
    sightings = trial.sightings(trial.views)[0]
    chosen = Sightings.joined([sightings.thinned(3), sightings[np.isin(sightings.point, points)]])
    free = np.array(trial.views)
    for softness in (300.0, 10.0):
        freedom = Freedom(ROUGH_LENS, softness=softness)
        Bundle(trial.cameras, trial.positions, chosen, free, freedom).adjust(8, 0.01)
    for _ in range(2):
        trial.retrack()
        trial.adjust(4)
    return trial
