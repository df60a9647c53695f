"""How firmly the sightings fix each pose."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.sightings import Sightings
from planargs.core.progress import track

_WOBBLES = 8
_SPOT = 0.015
"""Views that are nearer to each other than this share of the depth stand on one spot."""
_LEAST_SHARED = 5
_ANGLE_PER_ZOOM = 0.4
"""How far a ray near the edge turns, for each share by which the focal length changes."""


def beyond_turns(model: Model, sightings: Sightings) -> Bool[np.ndarray, " view"]:
    """The views that hang on the rest by a turn on the spot alone, which leaves their scale free.

    `looseness` can miss these, since noise gives the views of a turn small, false baselines.
    """
    views = np.array(model.views)
    entries = np.ones(len(sightings), np.float32), (sightings.view, sightings.point)
    seen = csr_array(entries, (len(model.graph), len(model.positions)))[views]
    tied = (seen @ seen.T) >= _LEAST_SHARED
    centres, beyond = model.cameras.centres[views], np.zeros(len(views), bool)
    spots = cKDTree(centres).query_ball_point(centres, _SPOT * model.depth(), return_sorted=True)
    for spot in sorted({tuple(spot) for spot in spots if len(spot) > 1}):
        around = np.setdiff1d(tied[list(spot)].indices, spot)
        if len(around) and connected_components(tied[around][:, around])[0] > 1:
            rest = np.setdiff1d(np.arange(len(views)), spot)
            part = connected_components(tied[rest][:, rest])[1]
            beyond[rest[part != np.bincount(part).argmax()]] = True
    return beyond


def looseness(model: Model, sightings: Sightings, freedom: Freedom) -> Float[np.ndarray, " view"]:
    """The standard error of each pose against the firm majority, as an angle.

    It is large for a view with few or crowded points, and for all views beyond a hinge or a joint
    that leaves the scale free.
    """
    cameras, views = model.cameras, np.array(model.views)
    random = np.random.default_rng(0)
    # Each wobble takes half of the points, since a joint that hangs on one or two may be false.
    halves = (random.random(len(model.positions)) < 0.5 for _ in range(_WOBBLES))
    bundles = (
        Bundle(cameras, model.positions, sightings[half[sightings.point]], views, freedom)
        for half in track("Checking poses", halves, _WOBBLES)
    )
    wobbles = np.stack([bundle.wobble(random) for bundle in bundles], axis=2) / np.sqrt(2)
    depth = model.depth()
    centres = (cameras.centres[views] - np.median(cameras.centres[views], axis=0)) / depth
    moves = np.hstack([-cameras.rotations[views].mT @ wobbles[:, :3], wobbles[:, 3:6] / depth])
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
    errors /= np.maximum(1, 0.5 * np.linalg.norm(centres, axis=1))
    # A view that fits worse than the others is that much less sure.
    misfits = sightings.misfits(cameras, model.positions)
    errors *= np.maximum(1, ndimage.median(misfits, sightings.view, views))
    # A camera that never turns leaves its focal length free, which would stretch the room.
    untagged = np.array([device.focal is None for device in model.graph.devices])
    zooms = np.sqrt((wobbles[:, 6] ** 2).mean(axis=1)) * untagged[cameras.device[views]]
    return np.maximum(errors, _ANGLE_PER_ZOOM * zooms)
