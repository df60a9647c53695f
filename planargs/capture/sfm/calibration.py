"""A first lens for each device: the guess under which a few of its views fit best."""

from collections import Counter

import numpy as np
from jaxtyping import Float

from planargs.capture.sfm.cameras import DIAGONAL, FISHEYE, FOCAL, K1, K2, PORTRAIT
from planargs.capture.sfm.graph import Graph, Pair
from planargs.capture.sfm.growth import grow
from planargs.capture.sfm.seeds import seeds, start
from planargs.core.progress import track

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
    own, tagged = graph.device == device, graph.devices[device].focal
    pairs = seeds(graph, own)[:12]

    def best(focals: list[float], fisheye: bool) -> tuple[float, np.ndarray]:
        score, lens = 0.0, lenses[device]
        for focal in focals:
            guess = lenses.copy()
            guess[device, [FOCAL, FISHEYE]] = DIAGONAL * focal, fisheye
            # All guesses are judged on the same views.
            fits, found = _trial(graph, guess, pairs, _around(graph, pairs[0], own))
            if fits > 1.05 * score:
                score, lens = fits, found[device]
        return score, lens

    if not pairs:
        return lenses[device]
    score, lens = best([tagged, _USUAL] if tagged else [_USUAL, _WIDE, _NARROW], fisheye=False)
    wide_score, wide = best([tagged or _WIDE, 0.8 * _WIDE], fisheye=True)
    bent = lens[K1] + lens[K2] * (0.4 * DIAGONAL / lens[FOCAL]) ** 2 < _BARREL
    return wide if wide_score > (0.9 if bent else 1.15) * score and wide[K1] < 0.2 else lens


def _around(graph: Graph, pair: Pair, among: np.ndarray) -> np.ndarray:
    """A few views that are well linked to the pair, without being its near copies."""
    chosen, pull = np.zeros(len(graph), bool), np.zeros(len(graph))
    pull[list(pair)] = np.inf
    while pull.any() and chosen.sum() < _VIEWS:
        view = int(pull.argmax())
        chosen[view] = True
        for other, link in graph.links[view].items():
            pull[other] = max(pull[other], min(link.share, 0.1 - 0.01 * link.share))
        pull[chosen | ~among] = 0
    return chosen


def _trial(
    graph: Graph, lenses: np.ndarray, pairs: list[Pair], views: np.ndarray
) -> tuple[int, np.ndarray]:
    """How many features fit closely once the views are mapped from these lenses, and the lenses."""
    inside = [pair for pair in pairs if views[list(pair)].all()]
    model = next((model for pair in inside if (model := start(graph, lenses, pair))), None)
    if model is None:
        return 0, lenses
    list(grow(model, views, _VIEWS))
    model.adjust(10)
    if len(model.views) < _LEAST_VIEWS or not model.cameras.plausible(model.views).all():
        return 0, lenses
    misses = model.sightings(model.views)[0].misses(model.cameras, model.positions)
    return int((misses < 1).sum()), model.cameras.lenses
