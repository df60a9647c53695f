"""Prompted regions join the scene's planes, and give them their names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.planes.hints import Hint
from planargs.planes.lp3.boxes import noun
from planargs.planes.lp3.flatness import Samples, sample_regions, scores, stacked
from planargs.planes.lp3.masks import resampled
from planargs.planes.lp3.proposals import propose
from planargs.planes.support import Candidate, support_maps
from planargs.scene.prior import MeasuredDepth, Prior
from planargs.scene.regions import Regions

_GAIN = 0.5
_CLEAR_LEAD = 0.1
_RIVAL_COSINE = np.cos(np.radians(10))
# Detectors miss things, so a part that no prompt claims speaks less loudly than one that is.
_UNCLAIMED_VOTE = 0.5
# Limits on normal · up.
_RISES = {
    "floor": (0.9, 1.1),
    "table": (0.9, 1.1),
    "ceiling": (-1.1, -0.3),
    "wall": (-0.5, 0.5),
    "door": (-0.3, 0.3),
}


def join_regions(
    candidates: Sequence[Candidate],
    regions: Sequence[Regions],
    cameras: Sequence[Camera],
    measured: Sequence[MeasuredDepth],
    axes: Float[np.ndarray, "axis 3"],
) -> tuple[list[Candidate], list[Hint]]:
    """The candidates with those of the flat regions, and a hint of each camera's size."""
    views = range(len(cameras))
    sampled = parallel_map(lambda i: sample_regions(regions[i], cameras[i], measured[i]), views)
    found = [region for _, view in sampled for region in view]
    if not found:
        return list(candidates), []
    samples = stacked([samples for _, samples in found])
    joined = propose(candidates, [rim for rim, _ in found], samples, axes)
    if not joined:
        return [], []
    labels, gains = _choose_planes(samples, joined)
    # Geometry's planes have evidence of their own, which is finer than a mask's outline.
    gains *= labels > len(candidates)
    hints, start = [], 0
    for numbered, view in sampled:
        own = slice(start, start := start + len(view))
        hints.append(Hint(*(np.insert(a[own], 0, 0)[numbered] for a in (labels, gains))))
    return joined, hints


def _choose_planes(
    samples: Samples, candidates: Sequence[Candidate]
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's label, or 0 if it is not flat, and its gain.

    A rim that is one line fits two planes at right angles equally well, and then gains little.
    """
    maps = support_maps(candidates)
    table = np.array([scores(samples, c.plane, maps, i) for i, c in enumerate(candidates)])
    normals = np.array([c.plane.normal for c in candidates])
    choice, best = table.argmax(axis=0), table.max(axis=0)
    rival = (table * (normals @ normals[choice].T < _RIVAL_COSINE)).max(axis=0)
    gains = _GAIN * np.minimum((best - rival) / _CLEAR_LEAD, 1)
    return ((1 + choice) * (best > 0)).astype(np.int16), gains.astype(np.float32)


def confine_to_regions(prior: Prior, regions: Sequence[Regions]) -> Prior:
    """Labels stay only on the pixels that a prompt claimed."""
    views = [
        replace(view, label=view.label * (resampled(own.label, view.label.shape) > 0))
        for view, own in zip(prior.views, regions, strict=True)
    ]
    return replace(prior, views=views)


def name_by_regions(prior: Prior, regions: Sequence[Regions]) -> Prior:
    """Each plane takes the prompt that covers most of it, if that is enough and fits its slope."""
    names = sorted({"", *(name for view in regions for name in view.names)})
    votes = np.zeros((len(prior.planes) + 1) * len(names))
    for view, own in zip(prior.views, regions, strict=True):
        numbers = np.array([0, *map(names.index, own.names)])
        name = numbers[resampled(own.label, view.label.shape)]
        # By area, so that a close look at a door does not outvote its wall.
        areas = view.depth**2 / view.depth.size
        keys = view.label.astype(int) * len(names) + name
        votes += np.bincount(keys.ravel(), areas.ravel(), len(votes))
    planes = []
    for plane, shares in zip(prior.planes, votes.reshape(-1, len(names))[1:], strict=True):
        fits = np.array([_fits(name, plane, prior.up) for name in names[1:]], bool)
        unclaimed = _UNCLAIMED_VOTE * (shares[0] + shares[1:] @ ~fits)
        winner = names[np.argmax([unclaimed, *(shares[1:] * fits)])]
        planes.append(replace(plane, label=winner or plane.label))
    return replace(prior, planes=planes)


def _fits(name: str, plane: Plane, up: np.ndarray | None) -> bool:
    low, high = _RISES.get(noun(name), (-np.inf, np.inf))
    return up is None or low < plane.normal @ up < high
