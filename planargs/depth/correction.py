"""A smooth correction of each view's log depth, solved for all views at once.

It meets the measurements, and makes the views agree where there are none. The unknowns are a
value at each node of each view's grid, and each view's contrast, which amends its shift.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.core.parallel import parallel_map
from planargs.core.progress import track
from planargs.depth.correction_grid import NODES, SIDE, Grid
from planargs.depth.correction_links import Residuals, find_links
from planargs.depth.correction_step import membrane, solve_step
from planargs.depth.samples import Samples
from planargs.geometry.camera import Camera
from planargs.scene.prior import MeasuredDepth

_ROUNDS = 6
_LINKED_VIEWS = 8
# In log depth.
_SAMPLE_NOISE = 0.01
_LEAST_WARP = 0.002
_LONGEST_STEP = 0.3
_MET = 0.03
# In units of the warp, so that exact depth stays stiff. The first two are for the first round.
_LINK_NOISE = 1.8
_LOSS_WIDTH = 3.0
_NODE_STEP = 0.5
_DRIFT = 20.0
_CONTRAST_STEP = 3.0
_LINK_TIGHTENING = 0.75
_LOSS_NARROWING = 0.6
_BENEFIT_OF_DOUBT = 5


class Corrected(NamedTuple):
    maps: dict[int, MeasuredDepth]
    warp: float
    """The typical relative error of the estimates before the correction."""
    agreement: dict[int, float]
    """The share of each view's measurements that it now meets, or of its links if that is less."""


def correct(
    cameras: Sequence[Camera],
    maps: Mapping[int, MeasuredDepth],
    samples: Sequence[Samples],
    neighbours: Mapping[int, Sequence[int]],
    power: int,
) -> Corrected:
    """`power` is 1 if the estimates were depth, and -1 if inverse depth."""
    slot = {view: place for place, view in enumerate(maps)}
    chosen = [(slot[i], slot[j]) for i in maps for j in neighbours[i][:_LINKED_VIEWS] if j in slot]
    pairs = np.array(sorted({*chosen, *(pair[::-1] for pair in chosen)}), int).reshape(-1, 2)
    grids = parallel_map(lambda i: Grid(cameras[i], maps[i]), maps)
    asked = parallel_map(lambda i: grids[slot[i]].targets(samples[i]), maps)
    sampled = np.concatenate([nodes + place * NODES for place, (nodes, _) in enumerate(asked)])
    targets = np.concatenate([target for _, target in asked])
    start = np.array([grid.relative(grid.depth).ravel() for grid in grids])
    right, below = np.stack(parallel_map(Grid.bonds, grids), axis=1).reshape(2, -1)
    # A link that lands beside an edge may have missed its surface.
    sides = np.array([right, below, np.roll(right, 1), np.roll(below, SIDE)])
    inland = np.sqrt(sides.min(axis=0, where=sides > 0, initial=1))
    change, contrast = np.zeros(start.shape), np.ones((len(grids), 1))

    def compare() -> tuple[Residuals, Residuals]:
        misses = change.ravel()[sampled] - targets
        measured = Residuals(sampled[:, None], misses, np.ones((len(misses), 1)))
        return measured, find_links(grids, change, pairs)

    measured, links = compare()
    unexplained = max(measured.deviation() ** 2 - _SAMPLE_NOISE**2, 0) ** 0.5
    warp = max(links.deviation() / 2**0.5, unexplained, _LEAST_WARP)
    smooth = membrane(right, below, (_NODE_STEP / _DRIFT) ** 2) / (_NODE_STEP * warp) ** 2
    for turn in track("Aligning depth", range(_ROUNDS), _ROUNDS):
        # Far surfaces may meet before the loss calls them different, and loose links settle fast.
        width = max(_LOSS_WIDTH * warp * _LOSS_NARROWING**turn, 2 * links.deviation(), _LEAST_WARP)
        link_noise = max(_LINK_NOISE * warp * _LINK_TIGHTENING**turn, _LEAST_WARP)
        terms = [
            (measured, measured.weights(max(width, _SAMPLE_NOISE)) / _SAMPLE_NOISE**2),
            (links, links.weights(width) * inland[links.nodes[:, 1]] / link_noise**2),
        ]
        # From the corrected depth: the estimate's own errors would pull every view flat.
        lever = power * (1 - np.minimum((start * np.exp(change)) ** -power, 5))
        field = (change - _stretch(start, contrast, power)).ravel()
        step, shifts = solve_step(terms, smooth, field, lever, (_CONTRAST_STEP * warp) ** -2)
        change += np.clip(step, -_LONGEST_STEP, _LONGEST_STEP).reshape(start.shape)
        contrast *= np.exp(np.clip(shifts, -_LONGEST_STEP, _LONGEST_STEP))[:, None]
        measured, links = compare()

    def apply(i: int) -> MeasuredDepth:
        k, depth = slot[i], maps[i].depth
        total = grids[k].spread(change[k] - _stretch(start[k], contrast[k], power))
        total += _stretch(grids[k].relative(depth), contrast[k], power)
        return replace(maps[i], depth=(depth * np.exp(total)).astype(np.float32))

    met = np.minimum(_share_met(measured, len(grids)), _share_met(links, len(grids)))
    corrected = dict(zip(maps, parallel_map(apply, maps), strict=True))
    return Corrected(corrected, warp, dict(zip(maps, met.tolist(), strict=True)))


def _stretch(relative: np.ndarray, contrast: np.ndarray, power: int) -> np.ndarray:
    """The change of log depth by a scale and shift that leave the view's median depth in place."""
    return power * np.log(np.maximum(contrast + (1 - contrast) * relative**-power, 0.3))


def _share_met(residuals: Residuals, views: int) -> Float[np.ndarray, " view"]:
    view, is_met = residuals.nodes[:, 0] // NODES, np.abs(residuals.value) < _MET
    met, count = np.bincount(view, is_met, views), np.bincount(view, None, views)
    return (met + _BENEFIT_OF_DOUBT) / (count + _BENEFIT_OF_DOUBT)
