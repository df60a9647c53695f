"""Incremental mapping that follows the most trusted links first.

A view is placed by its best links alone. A weaker link counts only if it fits the poses that
result, so a false one between look-alike places is outvoted instead of folding the room.
"""

from collections.abc import Iterator

import numpy as np

from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.cameras import Indices
from planargs.capture.sfm.likeness import confirmed_share
from planargs.capture.sfm.locating import choose_focal, locate, matched_points
from planargs.capture.sfm.model import ROUGH_LENS, Model

_GROWTH = 1.5
"""The whole model is adjusted each time that it has grown by this factor."""
_AMPLE_POINTS = 60
_WINDOW = 5
_CLEAR_SHARE = 0.15
"""A view that shares less with its best link must also look like it elsewhere."""
_CONFIRMED = 0.6


def grow(model: Model, allowed: np.ndarray, limit: int) -> Iterator[int]:
    """Add `allowed` views, yielding each, until none fits or the model has `limit`."""
    pull = np.zeros(len(model.graph))
    adjusted = len(model.views)

    def reconsider(views: list[int]) -> None:
        for view in {other for posed in views for other in model.graph.links[posed]}:
            pull[view] = _pull(model, view) if allowed[view] and not model.posed[view] else 0

    reconsider(model.views)
    while True:
        view = int(pull.argmax())
        stalled = pull[view] == 0 or len(model.views) >= limit
        if stalled and adjusted == len(model.views):
            return
        if stalled or len(model.views) >= _GROWTH * adjusted:
            model.adjust(6)
            model.retrack()
            adjusted = len(model.views)
            reconsider(model.views)
            continue
        pull[view] = 0
        if _join(model, view):
            reconsider([view])
            yield view


def _sponsors(model: Model, view: int) -> list[int]:
    return [other for other in model.neighbours(view) if (view, other) not in model.doubted]


def _pull(model: Model, view: int) -> float:
    """How safely the view can join now."""
    graph, pulls = model.graph, [0.0]
    for other in _sponsors(model, view)[:4]:
        points = int((model.point_of[graph.links[view][other].other] >= 0).sum())
        pulls.append(graph.trust(view, other) * min(1, points / _AMPLE_POINTS))
    return max(pulls)


def _join(model: Model, view: int) -> bool:
    graph = model.graph
    while sponsors := _sponsors(model, view):
        best = sponsors[0]
        least_trust = 0.25 * min(graph.trust(view, best), 0.3)
        trusted = [other for other in sponsors if graph.trust(view, other) >= least_trust]
        # Weak links may supply the points, as long as the pose fits the best link.
        choices = dict.fromkeys(map(tuple, (trusted, [best], sponsors)))
        found = next((f for some in choices if (f := _place(model, view, list(some)))), None)
        if found is None:
            return False
        if graph.links[view][best].share > _CLEAR_SHARE or (
            confirmed_share(model, (best, view)) > _CONFIRMED
        ):
            model.pose(view, model.cameras.rotations[view], model.cameras.centres[view])
            model.point_of[found[0]] = found[1]
            model.extend(view)
            _adjust_around(model, view)
            return True
        model.doubted.add((view, best))
    return False


def _place(model: Model, view: int, sponsors: list[int]) -> tuple[Indices, Indices] | None:
    """Move the view to where it fits the first sponsor. Returns its features and their points."""
    graph = model.graph
    features, points = matched_points(model, view, sponsors)
    if not model.posed[graph.device == graph.device[view]].any():
        choose_focal(model, view, features, points)
    found = locate(model, view, features, points)
    if found is None:
        return None
    model.cameras.rotations[view], model.cameras.centres[view], fits = found
    return (features[fits], points[fits]) if model.agreeing(view, sponsors[:1]) else None


def _adjust_around(model: Model, view: int) -> None:
    free = [view, *model.neighbours(view)[: min(_WINDOW - 1, len(model.views) - 2)]]
    held = [other for near in free for other in model.neighbours(near)[:8]]
    sightings, features = model.sightings(sorted({*free, *held}))
    seen = sightings.per_sighting(sightings.sums((sightings.view == view).astype(int)) > 0)
    near = sightings.per_sighting(sightings.sums(np.isin(sightings.view, free).astype(int)) > 0)
    near &= sightings.per_sighting(np.diff(sightings.starts) > 1)
    if near.any():
        chosen = sightings[near].thinned(3)
        siblings = model.posed[model.graph.device == model.graph.device[view]].sum()
        freedom = Freedom(ROUGH_LENS if siblings < 3 < len(model.views) else None)
        Bundle(model.cameras, model.positions, chosen, np.array(free), freedom).adjust(3, 0.02)
        model.tidy(sightings[seen & near], features[seen & near], 1)
