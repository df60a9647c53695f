"""Matches between the features of two photos, with no knowledge of lens or pose."""

import numpy as np
from jaxtyping import Float, Int

from planargs.capture.sfm.features import Features
from planargs.simd.compiler import kernel
from planargs.simd.memory import get, local_vectors, put
from planargs.simd.vector import LANES, broadcast, load, maximum, minimum, select, store

Matches = Int[np.ndarray, "match 2"]

_ROWS = 6
_RATIO = 0.92
"""Looser than Lowe's, since a match must also agree with those around it."""
_LEAST_AGREEING = 3
_NEARBY = 0.12
"""As a share of the diagonal."""


def match(first: Features, second: Features) -> Matches:
    """Mutual nearest neighbours that move as the matches around them do."""
    if min(len(first.keypoints), len(second.keypoints)) <= _LEAST_AGREEING:
        return np.empty((0, 2), int)
    pairs = mutual_nearest(first.descriptors(), second.descriptors(), _RATIO)
    a, b = first.keypoints[pairs[:, 0]], second.keypoints[pairs[:, 1]]
    # SIFT repeats a place for each of its dominant directions.
    in_a, in_b = (np.unique(k[:, 0] + 1j * k[:, 1], return_index=True)[1] for k in (a, b))
    once = np.intersect1d(in_a, in_b)
    agreeing = _count_agreeing(a[once], b[once], _NEARBY * float(np.hypot(*first.size)))
    return pairs[once[agreeing >= _LEAST_AGREEING]]


def mutual_nearest(
    first: Float[np.ndarray, "first size"], second: Float[np.ndarray, "second size"], ratio: float
) -> Matches:
    """Pairs of unit vectors that choose each other, ahead of the runner-up by `ratio`."""
    rows = np.pad(first, ((0, -len(first) % _ROWS), (0, 0)))
    columns = np.pad(second, ((0, -len(second) % LANES), (0, 0)))
    blocks = np.ascontiguousarray(columns.reshape(-1, LANES, second.shape[1]).mT)
    best, runner_up, choice = np.zeros((3, len(columns)), np.float32)
    row_best = np.zeros((len(rows), LANES), np.float32)
    _compare(rows, blocks, best, runner_up, choice, row_best)
    chosen = choice.astype(int)
    keep = (best >= row_best.max(axis=1)[chosen]) & (1 - best < ratio**2 * (1 - runner_up))
    return np.column_stack([chosen[keep], np.flatnonzero(keep)])


@kernel
def _compare(
    rows: np.ndarray,
    blocks: np.ndarray,
    best: np.ndarray,
    runner_up: np.ndarray,
    choice: np.ndarray,
    row_best: np.ndarray,
) -> None:
    """A matrix product of which only each column's two largest and each row's largest are kept."""
    size = rows.shape[1]
    sums = local_vectors(_ROWS)
    for block in range(len(blocks)):
        top, second, where = broadcast(0.0), broadcast(0.0), broadcast(0.0)
        for start in range(0, len(rows), _ROWS):
            for row in range(_ROWS):
                put(sums, row, broadcast(0.0))
            for k in range(size):
                column = load(blocks, (block * size + k) * LANES)
                for row in range(_ROWS):
                    put(sums, row, get(sums, row) + column * rows[np.uintp(start + row), k])
            for row in range(_ROWS):
                value = get(sums, row)
                put(row_best, start + row, maximum(value, get(row_best, start + row)))
                second = maximum(second, minimum(value, top))
                where = select(value > top, start + row, where)
                top = maximum(value, top)
        store(best, block * LANES, top)
        store(runner_up, block * LANES, second)
        store(choice, block * LANES, where)


@kernel
def _count_agreeing(first: np.ndarray, second: np.ndarray, reach: float) -> np.ndarray:
    """For each match, how many nearby land where its own turn and scale would put them."""
    counts = np.zeros(len(first), np.int64)
    scales, turns = second[:, 2] / first[:, 2], second[:, 3] - first[:, 3]
    cosines, sines = scales * np.cos(turns), scales * np.sin(turns)
    for i in range(len(first)):
        for j in range(len(first)):
            x, y = first[j, 0] - first[i, 0], first[j, 1] - first[i, 1]
            apart = x * x + y * y
            if not 4 < apart < reach * reach:
                continue
            miss_x = second[j, 0] - second[i, 0] - (cosines[i] * x - sines[i] * y)
            miss_y = second[j, 1] - second[i, 1] - (sines[i] * x + cosines[i] * y)
            unlike = (cosines[i] - cosines[j]) ** 2 + (sines[i] - sines[j]) ** 2
            area = scales[i] ** 2
            counts[i] += miss_x**2 + miss_y**2 < 0.16 * area * apart and unlike < 0.3 * area
    return counts
