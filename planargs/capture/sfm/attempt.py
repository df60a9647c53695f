"""One try at posing the photos, from their graph to the checked model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planargs.capture.data import MIN_VIEWS
from planargs.capture.sfm import reasons
from planargs.capture.sfm.bundle import Freedom
from planargs.capture.sfm.calibration import first_lenses, with_fisheyes
from planargs.capture.sfm.graph import Graph
from planargs.capture.sfm.growth import grow
from planargs.capture.sfm.likeness import falsely_joined
from planargs.capture.sfm.locating import relocate_weak_views
from planargs.capture.sfm.loops import close_loops, match_nearby
from planargs.capture.sfm.looseness import beyond_turns, looseness
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.pieces import map_pieces
from planargs.capture.sfm.polish import FINE, measure, polish
from planargs.capture.sfm.sightings import Sightings
from planargs.capture.sfm.zoom import ZOOMING, free_zoom
from planargs.core.progress import track

_MOST_LOOSENESS = 0.008
"""In radians, or shares of the depth. Real errors are a few times the standard error."""
_MOST_ROUNDS = 30
"""Of dropping views. A model that still crumbles after so many is not firm anywhere."""
_LEAST_SIGHTINGS = 12
_ROLLING = np.radians(0.2)
_LEAST_SPREAD = 0.015
"""Of the cameras, over the depth."""


@dataclass(eq=False)
class Attempt:
    model: Model | None = None
    sightings: Sightings | None = None
    failed: dict[int, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def attempt(graph: Graph) -> Attempt:
    result = Attempt()
    pieces, merges = map_pieces(graph, first_lenses(graph))
    result.facts = {"pieces": [len(piece.views) for piece in pieces], "merges": merges}
    if pieces:
        model, result.facts["loops_closed"] = _completed(with_fisheyes(pieces[0]))
        result.facts["zoomed"] = zoomed = free_zoom(model)
        if zoomed:
            model, _ = _completed(model)
        _check(model, result, ZOOMING if zoomed else FINE)
    for piece in pieces[1:]:
        own = [view for view in piece.views if not model.posed[view] and view not in result.failed]
        result.failed.update(dict.fromkeys(own, reasons.apart(len(own))))
    for view in range(len(graph)):
        if view not in result.failed and not (result.model and result.model.posed[view]):
            result.failed[view] = reasons.unposed(graph, view)
    result.facts |= {"pairs": len(graph.tried), "in_sequence": graph.in_sequence}
    return result


def _completed(model: Model) -> tuple[Model, int]:
    """With its loops closed, and with the views that more pairs let in."""
    graph = model.graph
    for _ in range(3):
        if (before := len(model.views)) == len(graph):
            break
        graph.widen(np.flatnonzero(~model.posed).tolist(), 4, 16, 6)
        added = grow(model, np.ones(len(graph), bool), len(graph))
        list(track("Adding photos", added, len(graph) - before))
        if len(model.views) == before:
            break
    match_nearby(model, 2)
    model, loops = close_loops(model)
    relocate_weak_views(model)
    model.retrack()
    model.adjust(5)
    return model, loops


def _check(model: Model, result: Attempt, freedom: Freedom) -> None:
    """Polish the model and drop the views in doubt. It enters `result` if enough remain."""

    def enough_without(views: list[int], reason: str) -> bool:
        lost = views if len(model.views) - len(views) >= MIN_VIEWS else model.views
        result.failed.update(dict.fromkeys(lost, reason))
        model.drop(lost)
        return bool(model.views)

    if not enough_without(falsely_joined(model), reasons.LOOK_ALIKE):
        return
    sightings, freedom = polish(model, measure(model), freedom)
    if len(sightings) and (freedom.shutter or 0) > _ROLLING:
        # The patches were sought as for a global shutter, which lost those that moved most.
        model.tidy(*model.sightings(model.views), 3)
        sightings, freedom = polish(model, measure(model), freedom)
    for _ in range(_MOST_ROUNDS):
        if (doubt := _doubt(model, sightings, freedom)) is None:
            result.model, result.sightings = model, sightings
            return
        if not enough_without(np.array(model.views)[doubt[0]].tolist(), doubt[1]):
            return
        sightings, freedom = polish(model, sightings[model.posed[sightings.view]], freedom, 1)
    enough_without(model.views, reasons.LOOSE)


def _doubt(model: Model, sightings: Sightings, freedom: Freedom) -> tuple[np.ndarray, str] | None:
    """Which of the model's views to drop next, and why."""
    spread = np.linalg.norm(model.cameras.centres[model.views].std(axis=0))
    if not len(sightings) or spread < _LEAST_SPREAD * model.depth():
        return np.ones(len(model.views), bool), reasons.ON_THE_SPOT
    counts = np.bincount(sightings.view, minlength=len(model.graph))[model.views]
    if (weak := (counts < _LEAST_SIGHTINGS) | ~model.cameras.plausible(model.views)).any():
        return weak, reasons.LOOSE
    if (beyond := beyond_turns(model, sightings)).any():
        return beyond, reasons.BEYOND_A_TURN
    loose = looseness(model, sightings, freedom) > _MOST_LOOSENESS
    return (loose, reasons.LOOSE) if loose.any() else None
