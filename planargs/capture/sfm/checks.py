"""Which posed views cannot be believed. A wrong pose is worse than none."""

import numpy as np
from jaxtyping import Float
from scipy.cluster.hierarchy import DisjointSet

from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.patches import cut_patches, find_patches
from planargs.capture.sfm.sightings import Sightings, cells

_SURE_SHARE = 0.4
"""Views that share this much of their features are not merely alike."""
_LEAST_CONFIRMED = 0.5
_WOBBLES = 8


def falsely_joined(model: Model) -> list[int]:
    """The views outside the largest part whose joints look the same from both sides.

    Look-alike places match where they are alike. The rest of what both views should see differs.
    """
    graph, parts = model.graph, DisjointSet(model.views)
    pairs = [(i, j) for i in model.views for j in model.agreeing(i, model.later_neighbours(i))]
    for view, other in sorted(pairs, key=lambda pair: -graph.trust(*pair)):
        if not parts.connected(view, other) and (
            graph.links[view][other].share > _SURE_SHARE
            or confirmed_share(model, view, other) > _LEAST_CONFIRMED
        ):
            parts.merge(view, other)
    largest = max(parts.subsets(), key=len)
    return [view for view in model.views if view not in largest]


def confirmed_share(model: Model, first: int, second: int) -> float:
    """Of the parts of each view that hold points of the other, the share in which any is found."""
    searched = confirmed = 0
    for source, view in ((first, second), (second, first)):
        seen = model.sightings([source])[0].thinned(10)
        patches = cut_patches(model, source, seen.place)
        found = find_patches(model, view, patches, seen.view, model.positions[seen.point])
        cell = cells(seen.place)
        tried, hits = (
            np.bincount(cell[which], minlength=64) for which in (found.tested, found.alike)
        )
        searched += int((tried >= 4).sum())
        confirmed += int(((tried >= 4) & (hits > 0.1 * tried)).sum())
    return confirmed / searched if searched else 1.0


def looseness(model: Model, sightings: Sightings, freedom: Freedom) -> Float[np.ndarray, " view"]:
    """The standard error of each pose against the firm majority, as an angle.

    It is large for a view with few or crowded points, and for all views beyond a hinge or a joint
    that leaves the scale free.
    """
    cameras, views = model.cameras, np.array(model.views)
    bundle = Bundle(cameras, model.positions, sightings, views, freedom)
    wobbles = np.stack(list(bundle.wobbles(_WOBBLES)), axis=2)
    depth = model.depth()
    centres = (cameras.centres[views] - np.median(cameras.centres[views], axis=0)) / depth
    moves = np.hstack([-cameras.rotations[views].mT @ wobbles[:, :3], wobbles[:, 3:] / depth])
    # What a turn, a shift and a scaling of the whole model would do to each view.
    whole = np.zeros((len(views), 6, 7))
    whole[:, :6, :6] = np.eye(6)
    whole[:, 3:, :3], whole[:, 3:, 6] = np.cross(centres[:, None], np.eye(3)), centres
    errors = np.ones(len(views))
    for power in np.linspace(0.5, 1, 30):
        weights = (errors + 0.2 * np.quantile(errors, 0.25) + 1e-9)[:, None, None] ** -power
        rows, targets = (weights * whole).reshape(-1, 7), (weights * moves).reshape(-1, _WOBBLES)
        errors = np.sqrt(
            ((moves - whole @ np.linalg.lstsq(rows, targets)[0]) ** 2).sum(axis=1).mean(axis=1)
        )
    # Drift is harmless as long as it is small beside the distance covered.
    return errors / np.maximum(1, 0.5 * np.linalg.norm(centres, axis=1))
