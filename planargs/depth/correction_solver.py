"""The terms of the correction, and the rounds in which they are met."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from planargs.core.parallel import parallel_map
from planargs.depth.correction_bends import bent_by, find_bends
from planargs.depth.correction_grid import NODES, SIDE, Grid
from planargs.depth.correction_links import Residuals, find_links
from planargs.depth.correction_step import membrane, solve_step
from planargs.depth.samples import Samples
from planargs.geometry.frame import MEDIAN_DEPTH

ROUNDS = 6
# In log depth.
_SAMPLE_NOISE = 0.01
_LEAST_WARP = 0.002
_LONGEST_STEP = 0.3
_LEAST_BEND_NOISE = 0.004
_DRIFT = 1.0
# In units of the warp, so that exact depth stays stiff. The first two are for the first round.
_LINK_NOISE = 1.8
_LOSS_WIDTH = 3.0
_NODE_STEP = 0.5
_CONTRAST_STEP = 3.0
# From one round to the next.
_LINK_TIGHTENING = 0.75
_LOSS_NARROWING = 0.6
_BEND_NOISE = 0.3
"""In units of the links' noise."""
_CELL = MEDIAN_DEPTH / 2


class Solver:
    """`warp` is the typical relative error of the estimates, which sets how far they may bend."""

    def __init__(
        self,
        grids: Sequence[Grid],
        samples: Sequence[Samples],
        pairs: Int[np.ndarray, "pair 2"],
        power: int,
    ):
        self._grids, self._pairs, self._power = grids, pairs, power
        asked = parallel_map(lambda i: grids[i].targets(samples[i]), range(len(grids)))
        self._sampled = np.concatenate([nodes + i * NODES for i, (nodes, _) in enumerate(asked)])
        self._targets = np.concatenate([target for _, target in asked])
        self._start = np.array([grid.relative(grid.depth).ravel() for grid in grids])
        self._bends = find_bends(grids)
        self._bonds = right, below = np.stack(parallel_map(Grid.bonds, grids), 1).reshape(2, -1)
        # A link that lands beside an edge may have missed its surface.
        sides = np.array([right, below, np.roll(right, 1), np.roll(below, SIDE)])
        self._inland = np.sqrt(sides.min(axis=0, where=sides > 0, initial=1))
        self._change, self._contrast = np.zeros(self._start.shape), np.ones((len(grids), 1))
        self.misses, self.links = self._compare()
        unexplained = max(self.misses.deviation() ** 2 - _SAMPLE_NOISE**2, 0) ** 0.5
        self.warp = max(self.links.deviation() / 2**0.5, unexplained, _LEAST_WARP)

    def improve(self, turn: int) -> None:
        step, shifts = self._solve(turn, True)
        self._change += np.clip(step, -_LONGEST_STEP, _LONGEST_STEP).reshape(self._start.shape)
        self._contrast *= np.exp(np.clip(shifts, -_LONGEST_STEP, _LONGEST_STEP))[:, None]
        self.misses, self.links = self._compare()
        # Where a scale and shift did nearly all, the first guess was only the points' noise.
        needed = 2 * float(np.median(self._field().std(axis=1))) + self.links.deviation()
        self.warp = min(self.warp, max(needed, _LEAST_WARP))

    def error(self) -> float:
        """How far every other cell of space springs back without its measurements."""
        points = np.vstack([grid.points() for grid in self._grids])[self._sampled]
        used = np.floor(points / _CELL).sum(axis=1) % 2 == 0
        moved = self._solve(ROUNDS - 2, used)[0][self._sampled[~used]]
        return float(np.median(np.abs(moved))) if len(moved) else self.warp

    def corrected(self, view: int, depth: Float[np.ndarray, "height width"]) -> np.ndarray:
        grid = self._grids[view]
        change = grid.spread(self._field(view)) + self._stretch(grid.relative(depth), view)
        return (depth * np.exp(change)).astype(np.float32)

    def _field(self, views: int | slice = slice(None)) -> Float[np.ndarray, "*view node"]:
        return self._change[views] - self._stretch(self._start[views], views)

    def _stretch(self, relative: np.ndarray, views: int | slice) -> np.ndarray:
        """The change of log depth by a scale and shift that leave the median depth in place."""
        contrast, power = self._contrast[views], self._power
        return power * np.log(np.maximum(contrast + (1 - contrast) * relative**-power, 0.3))

    def _compare(self) -> tuple[Residuals, Residuals]:
        values = self._change.ravel()[self._sampled] - self._targets
        misses = Residuals(self._sampled[:, None], values, np.ones((len(values), 1)))
        return misses, find_links(self._grids, self._change, self._pairs)

    def _solve(
        self, turn: int, used: Bool[np.ndarray, " sample"] | bool
    ) -> tuple[np.ndarray, np.ndarray]:
        warp, misses, links = self.warp, self.misses, self.links
        # Far surfaces may meet before the loss calls them different, and loose links settle fast.
        width = max(_LOSS_WIDTH * warp * _LOSS_NARROWING**turn, 2 * links.deviation(), _LEAST_WARP)
        link_noise = max(_LINK_NOISE * warp * _LINK_TIGHTENING**turn, _LEAST_WARP)
        bends = bent_by(self._bends, self._change)
        terms = [
            (misses, used * misses.weights(max(width, _SAMPLE_NOISE)) / _SAMPLE_NOISE**2),
            (links, links.weights(width) * self._inland[links.nodes[:, 1]] / link_noise**2),
            (bends, bends.weights(width) / max(_BEND_NOISE * link_noise, _LEAST_BEND_NOISE) ** 2),
        ]
        right, below = self._bonds / (_NODE_STEP * warp) ** 2
        smooth = membrane(right, below, _DRIFT**-2)
        # From the corrected depth: the estimate's own errors would pull every view flat.
        relative = self._start * np.exp(self._change)
        lever = self._power * (1 - np.minimum(relative**-self._power, 5))
        return solve_step(
            terms, smooth, self._field().ravel(), lever, (_CONTRAST_STEP * warp) ** -2
        )
