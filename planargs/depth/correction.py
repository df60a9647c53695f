"""A smooth correction of each view's log depth, solved for all views at once.

It meets the measurements; where there are none, views agree and smooth surfaces are flat. The
unknowns are a value at each node of each view's grid, and its contrast, which amends its shift.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from planargs.core.parallel import parallel_map
from planargs.core.progress import track
from planargs.depth.correction_grid import NODES, Grid
from planargs.depth.correction_links import Residuals
from planargs.depth.correction_solver import ROUNDS, Solver
from planargs.depth.samples import Samples
from planargs.geometry.camera import Camera
from planargs.scene.prior import MeasuredDepth

_LINKED_VIEWS = 8
_MET = 0.03
_BENEFIT_OF_DOUBT = 5


class Corrected(NamedTuple):
    maps: dict[int, MeasuredDepth]
    warp: float
    """The typical relative error of the estimates before the correction."""
    error: float
    """The same after it, away from the measurements."""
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
    solver = Solver(grids, [samples[i] for i in maps], pairs, power)
    for turn in track("Aligning depth", range(ROUNDS), ROUNDS):
        solver.improve(turn)
    depths = parallel_map(lambda i: solver.corrected(slot[i], maps[i].depth), maps)
    met = np.minimum(_share_met(solver.misses, len(maps)), _share_met(solver.links, len(maps)))
    return Corrected(
        {i: replace(maps[i], depth=depths[slot[i]]) for i in maps},
        solver.warp,
        solver.error(),
        dict(zip(maps, met.tolist(), strict=True)),
    )


def _share_met(residuals: Residuals, views: int) -> Float[np.ndarray, " view"]:
    view, is_met = residuals.nodes[:, 0] // NODES, np.abs(residuals.value) < _MET
    met, count = np.bincount(view, is_met, views), np.bincount(view, None, views)
    return (met + _BENEFIT_OF_DOUBT) / (count + _BENEFIT_OF_DOUBT)
