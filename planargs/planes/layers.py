"""The layers in which a plane's outline lies, and which of them is the plane itself."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.geometry.plane import Plane, tangents
from planargs.planes.outlines import Outline
from planargs.planes.ransac import THICKNESS

REACH = 0.13
_SHIFTS = np.arange(-REACH, REACH, 0.002)
# Whatever misleads stereo about a wall stands in front of it.
_USUAL_SHIFT, _USUAL_SCATTER = -0.04, 0.06
_LEAST_DOUBT = 0.006
_LEAST_SPREAD = 0.3
_CELL, _FULL_CELL = 0.2, 0.03
_LEAST_WEIGHT = 0.005
_WEIGHT_TO_STAND_ALONE = 0.1
_SHARED_LINES = 0.2


class Layer(NamedTuple):
    plane: Plane
    merit: float


def best_layer(plane: Plane, outline: Outline) -> Layer | None:
    """The plane, shifted to where many lines lie and spread widely. None if too few do."""
    weights, places = _layers(plane, outline)
    totals = weights.sum(axis=1)
    shares = weights / (totals[:, None] + 1e-12)
    means = shares @ places
    moments = (shares @ (places[:, :, None] * places[:, None]).reshape(-1, 4)).reshape(-1, 2, 2)
    covariances = moments - means[:, :, None] * means[:, None] + _LEAST_SPREAD**2 * np.eye(2)
    usual = np.exp(-(((_SHIFTS - _USUAL_SHIFT) / _USUAL_SCATTER) ** 2) / 2)
    merits = np.sqrt(totals * np.linalg.det(covariances)) * usual
    best = merits.argmax()
    if totals[best] < _LEAST_WEIGHT or best in (0, len(_SHIFTS) - 1):
        return None
    return Layer(Plane(plane.normal, plane.offset + _SHIFTS[best]), merits[best])


def lies_apart(plane: Plane, outline: Outline) -> bool:
    """A door or a cupboard has lines of its own in another layer, and few in the wall's."""
    totals = _layers(plane, outline)[0].sum(axis=1)
    shared = totals[np.abs(_SHIFTS).argmin()]
    is_clear = totals.max() > max(_WEIGHT_TO_STAND_ALONE, shared / _SHARED_LINES)
    return is_clear and abs(_SHIFTS[totals.argmax()]) > THICKNESS


def _layers(
    plane: Plane, outline: Outline
) -> tuple[Float[np.ndarray, "shift spot"], Float[np.ndarray, "spot 2"]]:
    """How much each spot speaks for each shift of the plane, and its place on the plane."""
    parallel = np.abs(outline.directions @ plane.normal) < 0.1
    spots = outline[parallel & (np.abs(plane.height_of(outline.points)) < 1.4 * REACH)]
    doubts = np.hypot(spots.doubts @ plane.normal, _LEAST_DOUBT)
    gaps = (_SHIFTS[:, None] - plane.height_of(spots.points)) / doubts
    weights, places = spots.weights * _LEAST_DOUBT / doubts, spots.points @ tangents(plane.normal).T
    # One edge that many views see must not outvote the rest of the outline.
    cell = np.unique(places // _CELL, axis=0, return_inverse=True)[1].ravel()
    weights /= 1 + np.bincount(cell, weights)[cell] / _FULL_CELL
    return weights * np.exp(-(gaps**2) / 2), places
