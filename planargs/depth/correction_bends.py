"""Gentle bends in smooth surfaces. In a room they are nearly always errors of the estimate.

Agreement between views cannot remove an error that they share, but flatness can.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from planargs.depth.correction_grid import NODES, SIDE, Grid, unexplained
from planargs.depth.correction_links import Residuals

_STRIDES = (4, 8)
# Bends between neighbouring nodes, as shares of the depth: of a round thing, and of a crease.
_ROUND = 0.008
_CREASE = 0.0015


def find_bends(grids: Sequence[Grid]) -> Residuals:
    """Three nodes in a row or a column, with no crease between them, and how far they bend."""
    depth = np.array([grid.depth for grid in grids])
    inverse = 1 / np.where(depth > 0, depth, np.nan)
    nodes = np.arange(len(grids) * NODES, dtype=np.int32).reshape(-1, SIDE, SIDE)
    columns, rows = (np.array([(g.columns, g.rows)[k] for g in grids])[:, None] for k in (0, 1))
    found = _along_rows(inverse, nodes, columns) + _along_rows(inverse.mT, nodes.mT, rows)
    return Residuals(*map(np.concatenate, zip(*found, strict=True)))


def bent_by(bends: Residuals, change: Float[np.ndarray, "view node"]) -> Residuals:
    """The same triples, once log depth has had its `change`."""
    before, middle, after = change.ravel().astype(np.float32)[bends.nodes].T
    shares = (
        -bends.slopes[:, 0] * np.exp(middle - before),
        -bends.slopes[:, 2] * np.exp(middle - after),
    )
    return _residuals(bends.nodes, *shares)


def _along_rows(inverse: np.ndarray, nodes: np.ndarray, places: np.ndarray) -> list[Residuals]:
    bend = np.add(*_shares(inverse, places, 1)) - 1
    is_smooth = (np.abs(bend) < _ROUND) & (unexplained(bend) < _CREASE)
    found = []
    for stride in _STRIDES:
        kept = sliding_window_view(is_smooth, 2 * stride - 1, axis=-1).all(axis=-1)
        before, after = _shares(inverse, places, stride)
        triples = np.stack(_triples(nodes, stride), axis=-1)
        found.append(_residuals(triples[kept], before[kept], after[kept]))
    return found


def _residuals(nodes: np.ndarray, before: np.ndarray, after: np.ndarray) -> Residuals:
    return Residuals(nodes, before + after - 1, np.column_stack([-before, before + after, -after]))


def _shares(inverse: np.ndarray, places: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Two numbers that add up to 1 on a plane, whose inverse depth is linear in the image."""
    (before, middle, after), (a, b, c) = _triples(inverse, stride), _triples(places, stride)
    share = ((b - a) / np.maximum(c - a, 1)).astype(np.float32)
    return (1 - share) * before / middle, share * after / middle


def _triples(array: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return array[..., : -2 * stride], array[..., stride:-stride], array[..., 2 * stride :]
