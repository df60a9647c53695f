"""A first lens for each device: the guess under which a few of its views fit best."""

from collections import Counter

import numpy as np
from jaxtyping import Float

from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.cameras import DIAGONAL, FISHEYE, FOCAL, K1, K2, PORTRAIT
from planargs.capture.sfm.graph import Graph, Pair
from planargs.capture.sfm.growth import grow
from planargs.capture.sfm.model import ROUGH_LENS, Model
from planargs.capture.sfm.seeds import seeds, start
from planargs.core.progress import note, track

_USUAL, _WIDE, _NARROW = 0.7, 0.4, 1.2
"""Focal lengths over the diagonal: a phone's main, ultra-wide and long lens, roughly."""
_VIEWS = 10
_LEAST_VIEWS = 5
_BARREL = -0.15
"""An ordinary lens with a k1 below this is more likely a fisheye, whose k1 would be −1/3."""


def first_lenses(graph: Graph) -> Float[np.ndarray, "device 7"]:
    lenses = np.zeros((len(graph.devices), 7))
    lenses[:, FOCAL] = [DIAGONAL * (device.focal or _USUAL) for device in graph.devices]
    lenses[:, PORTRAIT] = [device.size[0] < device.size[1] for device in graph.devices]
    common = [d for d, count in Counter(graph.device.tolist()).items() if count >= _LEAST_VIEWS]
    for device in track("Measuring lenses", common, len(common)):
        lenses[device] = _measured(graph, lenses, device)
    return lenses


def _measured(graph: Graph, lenses: np.ndarray, device: int) -> np.ndarray:
    views, tagged = graph.device == device, graph.devices[device].focal
    pairs = seeds(graph, views)[:20]

    def best(focals: list[float], fisheye: bool) -> tuple[float, np.ndarray]:
        nonlocal views
        score, lens = 0.0, lenses[device]
        for focal in focals:
            guess = lenses.copy()
            guess[device, [FOCAL, FISHEYE]] = DIAGONAL * focal, fisheye
            if (model := _trial(graph, guess, pairs, views)) is None:
                continue
            if len(model.views) == _VIEWS:
                views = model.posed  # The other guesses are judged on the same views.
            misses = model.sightings(model.views)[0].misses(model.cameras, model.positions)
            if (fits := (misses < 1).sum()) > 1.05 * score:
                score, lens = fits, model.cameras.lenses[device]
        return score, lens

    score, lens = best([tagged, _USUAL] if tagged else [_USUAL, _WIDE, _NARROW], fisheye=False)
    wide_score, wide = best([tagged or _WIDE, 1.3 * _WIDE], fisheye=True)
    better = wide_score > (0.9 if _is_barrel(lens) else 1.15) * score
    return wide if better and wide[K1] < 0.2 else lens


def _trial(graph: Graph, lenses: np.ndarray, pairs: list[Pair], views: np.ndarray) -> Model | None:
    """A few of the `views`, mapped from these lenses."""
    inside = [pair for pair in pairs if views[list(pair)].all()]
    model = next((model for pair in inside if (model := start(graph, lenses, pair))), None)
    if model is None:
        return None
    list(grow(model, views, _VIEWS))
    model.adjust(10)
    sound = len(model.views) >= _LEAST_VIEWS and model.cameras.plausible(model.views).all()
    return model if sound else None


def with_fisheyes(model: Model) -> Model:
    """The model, with a fisheye for each ordinary lens that came out like one, if that fits."""
    barrels = [_is_barrel(lens) for lens in model.cameras.lenses]
    if not any(barrels):
        return model
    note("A lens bends lines strongly. Trying it as a fisheye.")
    trial = model.copy()
    for lenses in (trial.cameras.lenses, trial.cameras.expected):
        lenses[barrels, K1], lenses[barrels, K2], lenses[barrels, FISHEYE] = 0, 0, True
    # A soft loss, since the edges of the photos are far off at first.
    sightings, freedom = (
        trial.sightings(trial.views)[0].thinned(6),
        Freedom(ROUGH_LENS, softness=30),
    )
    Bundle(trial.cameras, trial.positions, sightings, np.array(trial.views), freedom).adjust(10)
    trial.retrack()
    trial.adjust(6)
    return trial if trial.support() > 0.99 * model.support() else model


def _is_barrel(lens: np.ndarray) -> bool:
    bend = lens[K1] + lens[K2] * (0.4 * DIAGONAL / lens[FOCAL]) ** 2
    return bool(bend < _BARREL and not lens[FISHEYE])
