"""Telling the same place from one that looks like it.

Look-alike places match where they are alike. The rest of what both views should see differs.
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from planargs.capture.sfm.graph import Pair
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.patches import cut_patches, find_patches
from planargs.capture.sfm.sightings import cells
from planargs.core.progress import track

_SURE_SHARE = 0.4
"""Views that share this much of their features are not merely alike."""
_CONFIRMED, _CONFIRMED_IF_CONTESTED = 0.7, 0.9
_LEAST_PATCHES = 4


def falsely_joined(model: Model) -> list[int]:
    """The views outside the largest part whose joints look the same from both sides."""
    graph, parts = model.graph, DisjointSet(model.views)
    agreed = {view: model.agreeing(view, model.later_neighbours(view)) for view in model.views}
    pairs = [(view, other) for view in model.views for other in model.later_neighbours(view)]
    disputed: list[Pair] = []
    pairs.sort(key=lambda pair: -graph.trust(*pair))
    for view, other in track("Checking joints", pairs, len(pairs)):
        if parts.connected(view, other):
            continue
        if other not in agreed[view]:
            disputed.append((view, other))
            continue
        # A more trusted link that puts these two parts elsewhere raises the bar.
        contested = any({parts[i], parts[j]} == {parts[view], parts[other]} for i, j in disputed)
        least = _CONFIRMED_IF_CONTESTED if contested else _CONFIRMED
        sure = graph.links[view][other].share > _SURE_SHARE
        if sure or confirmed_share(model, (view, other), (other, view)) > least:
            parts.merge(view, other)
    largest = max(parts.subsets(), key=len)
    return [view for view in model.views if view not in largest]


def confirmed_share(model: Model, *pairs: Pair) -> float:
    """Of the parts of each first view that the second should see, the share that it does."""
    searched = confirmed = 0
    for source, view in pairs:
        seen = model.sightings([source])[0].thinned(10)
        patches = cut_patches(model, source, seen.place)
        found = find_patches(model, view, patches, seen.view, model.positions[seen.point])
        cell = cells(seen.place)
        enough = np.flatnonzero(np.bincount(cell[found.tested]) >= _LEAST_PATCHES)
        searched += len(enough)
        confirmed += int(np.isin(enough, cell[found.alike]).sum())
    return confirmed / searched if searched else 1.0
