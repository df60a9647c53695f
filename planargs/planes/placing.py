"""Putting each large blank plane where the lines around it are, and merging its duplicates.

Stereo places a painted wall by what is on it and before it: frames, skirting, curtains. Those
give several planes a few centimetres apart. The wall is the layer of lines that spans them all.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int16
from scipy.spatial import KDTree

from planargs.geometry.plane import Plane
from planargs.planes.layers import REACH, best_layer, lies_apart
from planargs.planes.outlines import Outline
from planargs.planes.ransac import THICKNESS, nearest_axis
from planargs.planes.support import Candidate
from planargs.planes.survey import CELL, Survey

_LEAST_BLANK_AREA = 0.6
_LEAST_BLANK_SHARE = 0.27
_ALONG_AXIS = np.cos(np.radians(4))
_PARALLEL = 0.99
_SKEWED = np.cos(np.radians(1))
_SKEW_LEAD = 1.5
"""Most walls are square, so a skewed one must fit the lines this much better."""
_WIDEST_GAP = 1.0
_MOST_PIERCED = 0.05


def place_planes(
    candidates: Sequence[Candidate], survey: Survey, axes: Float[np.ndarray, "axis 3"]
) -> tuple[list[Candidate], Int16[np.ndarray, " label"]]:
    """The new candidates, and the new label for each old one."""
    waiting = dict(enumerate(candidates, 1))
    places = {
        label: _places(c, survey.points[survey.labels == label]) for label, c in waiting.items()
    }
    middles = {label: points.mean(axis=0) for label, points in places.items()}
    cells = np.bincount(survey.labels, minlength=len(candidates) + 1)
    # A plane that views see through is no wall, and merging would only strengthen it.
    solid = np.bincount(survey.labels, survey.pierced, len(cells)) <= 3 + _MOST_PIERCED * cells
    placed: list[Candidate] = []
    new_label = np.zeros(len(candidates) + 1, np.int16)
    for label in _blank_labels(survey):
        facing = candidates[label - 1].plane.normal
        normal = nearest_axis(facing[None], axes)[0]
        if label not in waiting or not solid[label] or normal @ facing < _ALONG_AXIS:
            continue
        extent = KDTree(places[label])
        near = [
            other
            for other, candidate in waiting.items()
            if candidate.plane.normal @ normal > _PARALLEL
            and solid[other]
            and abs((middles[other] - middles[label]) @ normal) < REACH
            and extent.query(places[other], distance_upper_bound=_WIDEST_GAP)[0].min() < np.inf
        ]
        blank = survey.points[survey.blank & np.isin(survey.labels, near)]
        outline = survey.outline[np.isin(survey.outline.labels, near)]
        if plane := _best_plane(normal, [waiting[n].plane.normal for n in near], blank, outline):
            same = [
                n for n in near if n == label or not lies_apart(plane, outline[outline.labels == n])
            ]
            new_label[same] = len(placed) + 1
            placed += _merge(plane, [waiting.pop(other) for other in same])
    new_label[list(waiting)] = len(placed) + 1 + np.arange(len(waiting))
    return [*placed, *waiting.values()], new_label


def _blank_labels(survey: Survey) -> list[int]:
    """The planes that stereo could not measure directly, with the most blank area first."""
    blank = np.bincount(survey.labels, survey.blank)
    least = np.maximum(_LEAST_BLANK_AREA / CELL**2, _LEAST_BLANK_SHARE * np.bincount(survey.labels))
    return sorted(np.flatnonzero(blank > least).tolist(), key=lambda label: -blank[label])


def _places(candidate: Candidate, chosen: Float[np.ndarray, "_ 3"]) -> Float[np.ndarray, "_ 3"]:
    """Where views chose the candidate, or else its evidence."""
    return chosen if len(chosen) else np.vstack([candidate.points, *candidate.patches])


def _best_plane(
    axis: Float[np.ndarray, " 3"],
    measured: Sequence[Float[np.ndarray, " 3"]],
    blank: Float[np.ndarray, "cell 3"],
    outline: Outline,
) -> Plane | None:
    """Square to the room's `axis`, unless the lines clearly favour a `measured` normal."""
    best, most = None, 0.0
    for normal in (axis, *(normal for normal in measured if normal @ axis < _SKEWED)):
        if layer := best_layer(Plane(normal, float(np.median(blank @ normal))), outline):
            merit = layer.merit if normal is axis else layer.merit / _SKEW_LEAD
            if merit > most:
                best, most = layer.plane, merit
    return best


def _merge(plane: Plane, group: Sequence[Candidate]) -> list[Candidate]:
    """The plane takes over every blank region. What was measured off it keeps a plane too."""
    apart = [
        c for c in group if len(c.points) and abs(np.median(plane.height_of(c.points))) > THICKNESS
    ]
    patches = [patch for c in group for patch in c.patches]
    points = [c.points[: 0 if patches and c in apart else None] for c in group]
    return [Candidate(plane, patches, np.vstack(points)), *(replace(c, patches=[]) for c in apart)]
