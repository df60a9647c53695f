"""Photos that seem to share a lens, but were zoomed. One focal length would bend the room."""

from dataclasses import replace

import numpy as np

from planargs.capture.sfm.bundle import Bundle, Freedom, settle_points
from planargs.capture.sfm.cameras import FOCAL, MIDDLE
from planargs.capture.sfm.model import ROUGH_LENS, Model

ZOOMING = Freedom(lens=(50.0, 0.01, 0.01, 0.003, 0.001), shutter=np.radians(1.0))
"""One photo can tell its focal length, but little more of its lens."""
_SHARED = replace(ZOOMING, lens=(200.0, 20.0, 20.0, 0.1, 0.02))
_LEAST_ZOOM = 1.025
_VOTES = 3
_LEAST_GAIN = 0.025


def free_zoom(model: Model) -> bool:
    """Give each view with no focal length in its tags a lens of its own, if that fits better."""
    graph, views = model.graph, np.array(model.views)
    untagged = np.array([device.focal is None for device in graph.devices])[graph.device]
    sharing = np.flatnonzero(untagged & (np.bincount(graph.device)[graph.device] > 1))
    sightings = model.sightings(model.views)[0].thinned(6)
    if not model.posed[sharing].any() or not len(sightings):
        return False
    trial = model.copy()

    def misfit(freedom: Freedom) -> float:
        Bundle(trial.cameras, trial.positions, sightings, views, freedom).adjust(8)
        settle_points(trial.cameras, trial.positions, sightings, 1)
        return float(np.log1p(sightings.misfits(trial.cameras, trial.positions) ** 2).mean())

    # The shutter is free in both fits, since it stretches a photo much as a zoom does.
    before = misfit(_SHARED)
    origin = np.concatenate([np.arange(len(graph.devices)), graph.device[sharing]])
    device, shared = graph.device.copy(), trial.cameras.lenses[origin]
    device[sharing] = len(graph.devices) + np.arange(len(sharing))
    trial.cameras = replace(trial.cameras, device=device, expected=shared, lenses=shared.copy())
    gain = 1 - misfit(ZOOMING) / before
    zooms = (trial.cameras.lenses / (shared + 1e-12))[device[np.intersect1d(sharing, views)], FOCAL]
    low, high = np.quantile(zooms, (0.05, 0.95))
    if gain < _LEAST_GAIN or high < _LEAST_ZOOM * low:
        return False
    # The shared fit bent the rest of the lens to hide the zoom. The views now vote on it anew.
    for lenses in (trial.cameras.lenses, trial.cameras.expected):
        lenses[len(graph.devices) :, MIDDLE] = 0
    for _ in range(_VOTES):
        misfit(replace(ZOOMING, lens=ROUGH_LENS))
        lenses = trial.cameras.lenses
        for old in np.unique(origin[device[views]]):
            voters = device[views][origin[device[views]] == old]
            lenses[origin == old, FOCAL + 1 :] = np.median(lenses[voters, FOCAL + 1 :], axis=0)
        trial.cameras.expected = lenses.copy()
    misfit(ZOOMING)
    trial.cameras.shutters[:] = 0
    graph.device, graph.devices = device, [graph.devices[old] for old in origin]
    model.cameras, model.positions = trial.cameras, trial.positions
    for _ in range(2):
        model.retrack()
        model.adjust(6)
    return True
