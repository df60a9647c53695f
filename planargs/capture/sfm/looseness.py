"""How firmly the sightings fix each pose."""

import numpy as np
from jaxtyping import Float

from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.sightings import Sightings

_WOBBLES = 8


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
