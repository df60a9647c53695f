"""What the estimates' values mean, and a first scale and shift for each view."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.stats import rankdata

from planargs.core.parallel import parallel_map
from planargs.depth.carry import carry
from planargs.depth.samples import Samples, dense_samples, resample
from planargs.geometry.camera import Camera
from planargs.scene.estimate import Estimate, Estimates
from planargs.scene.prior import MeasuredDepth

_LEAST_SAMPLES = 8
_GOOD_CORRELATION = 0.7
_LEAST_GOOD_SHARE = 0.4
_LEAST_CORRELATION = 0.4
# Samples that span less of an estimate's range than this leave its scale open.
_LEAST_SPAN = 0.4
_HARMLESS_MISS = 0.08
_FIT_ROUNDS = 8
_PROBED_VIEWS = 30
_CLEARLY_BETTER = 0.7
_NEAREST, _FARTHEST = 0.02, 40.0


class Fit(NamedTuple):
    depth: MeasuredDepth
    correlation: float
    miss: float
    """The median relative error at the samples."""
    span: float
    """The share of the estimate's range that the samples cover."""


class Alignment(NamedTuple):
    maps: dict[int, MeasuredDepth]
    contradicting: list[int]
    """A view that is neither here nor in `maps` had nothing to be compared with."""


def correlations(estimates: Estimates, samples: Sequence[Samples]) -> list[float]:
    """How the values rise with measured depth, in each view that has enough of both."""
    pairs = [_paired(estimate, samples[i]) for i, estimate in estimates.items()]
    return [_rank_correlation(*pair) for pair in pairs if len(pair[0]) >= _LEAST_SAMPLES]


def depth_power(correlated: Sequence[float]) -> int | None:
    """1 if the values follow depth, -1 if inverse depth, None if neither."""
    power = 1 if np.median(correlated) > 0 else -1
    good = power * np.array(correlated) > _GOOD_CORRELATION
    return power if good.mean() >= _LEAST_GOOD_SHARE else None


def are_ray_lengths(
    cameras: Sequence[Camera], estimates: Estimates, samples: Sequence[Samples]
) -> bool:
    """Whether the estimates, as they were given, clearly fit better as distances along the rays."""
    measured = [i for i in estimates if len(samples[i].depth) >= _LEAST_SAMPLES]
    probed, ratios = measured[:: 1 + len(measured) // _PROBED_VIEWS], []
    for i in probed:
        readings = estimates[i], from_ray_lengths(estimates[i], cameras[i])
        old, new = (_fit(resample(e, cameras[i]), samples[i], 1) for e in readings)
        if old and new and new.correlation > _GOOD_CORRELATION:
            ratios.append(new.miss / (old.miss + 1e-9))
    return 2 * sum(ratio < _CLEARLY_BETTER for ratio in ratios) > len(probed)


def from_ray_lengths(estimate: Estimate, camera: Camera) -> Estimate:
    lengths = np.linalg.norm(camera.sized_like(estimate.values).rays(), axis=2)
    return replace(estimate, values=estimate.values / lengths)


def align(
    cameras: Sequence[Camera],
    estimates: Estimates,
    samples: Sequence[Samples],
    neighbours: Mapping[int, Sequence[int]],
    power: int,
) -> Alignment:
    """Views with good measurements come first. The others lean on those, ring after ring."""
    maps: dict[int, MeasuredDepth] = {}
    fits: dict[int, Fit | None] = {}

    def refit(i: int) -> Fit | None:
        others = [(cameras[j], maps[j]) for j in neighbours[i] if j in maps]
        carried = dense_samples(carry(cameras[i], others), 0)
        both = Samples(*map(np.concatenate, zip(samples[i], carried, strict=True)))
        return _fit(estimates[i], both, power)

    stale = list(estimates)
    while True:
        fits.update(zip(stale, parallel_map(refit, stale), strict=True))
        waiting = {i: fit for i, fit in fits.items() if fit and i not in maps}
        sure = {i: fit.depth for i, fit in waiting.items() if _is_sure(fit)}
        sure = sure or {i: fit.depth for i, fit in waiting.items() if _is_passable(fit)}
        if not sure:
            return Alignment(maps, list(waiting))
        maps.update(sure)
        stale = [i for i in estimates if i not in maps and sure.keys() & neighbours[i]]


def _is_sure(fit: Fit) -> bool:
    return fit.correlation > _GOOD_CORRELATION and fit.span > _LEAST_SPAN


def _is_passable(fit: Fit) -> bool:
    """Facing a wall, depth varies too little to correlate with anything."""
    return fit.correlation > _LEAST_CORRELATION or (
        fit.correlation > 0 and fit.miss < _HARMLESS_MISS
    )


def _fit(estimate: Estimate, samples: Samples, power: int) -> Fit | None:
    """Least relative error, reweighted by a Cauchy loss."""
    values, depth = _paired(estimate, samples)
    if len(values) < _LEAST_SAMPLES:
        return None
    target = depth.astype(float) ** power
    scale = _range(target) / (_range(values) or np.inf)
    line = np.array([scale, np.median(target - scale * values)])
    design = np.column_stack([values, np.ones_like(values)]) / target[:, None]
    for _ in range(_FIT_ROUNDS):
        misses = np.abs(design @ line - 1)
        weighted = design.T / (1 + (misses / (3 * np.median(misses) + 1e-6)) ** 2)
        line = np.linalg.lstsq(weighted @ design, weighted.sum(axis=1))[0]
    low, high = sorted((_NEAREST**power, _FARTHEST**power))
    scaled = line[0] * estimate.values + line[1]
    known = (estimate.confidence > 0) & (scaled > low) & (scaled < high)
    aligned = (np.clip(scaled, low, high) ** power * known).astype(np.float32)
    return Fit(
        MeasuredDepth(aligned, estimate.confidence * known),
        power * _rank_correlation(values, depth) * (line[0] > 0),
        float(np.median(np.abs(design @ line - 1))),
        _range(values) / (_range(estimate.values[estimate.confidence > 0]) or np.inf),
    )


def _paired(estimate: Estimate, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    known = estimate.confidence.ravel()[samples.pixel] > 0
    return estimate.values.ravel()[samples.pixel[known]], samples.depth[known]


def _range(values: Float[np.ndarray, " value"]) -> float:
    return float(np.ptp(np.percentile(values, [10, 90])))


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Spearman's, but 0 where either is constant."""
    a, b = (rankdata(values) - (len(values) + 1) / 2 for values in (one, other))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))
