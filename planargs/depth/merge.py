"""Depth from a network or from files, aligned with the scene and merged with stereo."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from planargs.core.parallel import parallel_map
from planargs.depth.align import align, are_ray_lengths, correlations, depth_power, from_ray_lengths
from planargs.depth.blend import POOR_ERROR, alone, blend
from planargs.depth.carry import settle
from planargs.depth.correction import correct
from planargs.depth.merge_report import Facts, note_doubts, refuse
from planargs.depth.samples import Samples, dense_samples, resample, sparse_samples
from planargs.depth.settings import StereoSettings
from planargs.depth.sparse import sparse_depths
from planargs.depth.stereo import depth_camera
from planargs.geometry.camera import Camera
from planargs.geometry.neighbours import Neighbours
from planargs.scene.estimate import Estimates
from planargs.scene.prior import MeasuredDepth
from planargs.scene.scene import Scene

_NEIGHBOURS = 16
_CONFIDENT_STEREO = 0.5
# Shares of a view's measurements that its corrected depth meets.
_FULL_AGREEMENT = 0.6
_NO_AGREEMENT = 0.3


def merge_estimates(
    scene: Scene, estimates: Estimates, stereo: Sequence[MeasuredDepth] | None
) -> tuple[list[MeasuredDepth], dict[str, Any]]:
    """Depth for every view, and facts for the report. Without `stereo`, sparse points serve."""
    cameras, samples = _measurements(scene, stereo)
    keys = sorted(estimates)
    if are_distances := are_ray_lengths(cameras, estimates, samples):
        estimates = {i: from_ray_lengths(estimates[i], cameras[i]) for i in keys}
    resampled = parallel_map(lambda i: resample(estimates[i], cameras[i]), keys)
    estimates = dict(zip(keys, resampled, strict=True))
    names = [view.name for view in scene.views]
    given = [names[i] for i in keys]
    correlated = correlations(estimates, samples)
    if not correlated:
        return refuse(stereo, "have no values where there are", Facts(not_aligned=given))
    refusal = partial(refuse, stereo, "contradict the", Facts(down_weighted=given))
    if (power := depth_power(correlated)) is None:
        return refusal()

    neighbours = neighbours_among(cameras, keys)
    aligned = align(cameras, estimates, samples, neighbours, power)
    if not aligned.maps:
        return refusal()
    corrected = correct(cameras, aligned.maps, samples, neighbours, power)
    agreement = float(np.median(list(corrected.agreement.values())))
    if agreement < (_FULL_AGREEMENT + _NO_AGREEMENT) / 2:
        return refusal()
    weights = {
        i: float(np.interp(share, (_NO_AGREEMENT, _FULL_AGREEMENT), (0, 1)))
        for i, share in corrected.agreement.items()
    } | dict.fromkeys(aligned.contradicting, 0.0)
    maps = {
        i: replace(found, confidence=found.confidence * weights[i])
        for i, found in corrected.maps.items()
        if weights[i] > 0
    }

    def finish(i: int) -> MeasuredDepth:
        others = [(cameras[j], maps[j]) for j in neighbours[i] if j in maps]
        settled = settle(cameras[i], maps.get(i), others, corrected.warp)
        error = corrected.error
        return blend(stereo[i], settled, error) if stereo else alone(settled, error)

    merged = parallel_map(finish, range(len(cameras)), "Merging depth")
    is_poor = stereo is not None and corrected.error > POOR_ERROR
    facts = Facts(
        "inverse depth" if power == -1 else "distance" if are_distances else "depth",
        round(corrected.warp, 4),
        round(corrected.error, 4),
        round(agreement, 3),
        [names[i] for i in keys if i in weights and (weights[i] < 1 or is_poor)],
        [names[i] for i in keys if i not in weights],
    )
    note_doubts(facts, stereo is not None)
    return merged, asdict(facts)


def _measurements(
    scene: Scene, stereo: Sequence[MeasuredDepth] | None
) -> tuple[list[Camera], list[Samples]]:
    if stereo:
        cameras = [v.camera.sized_like(m.depth) for v, m in zip(scene.views, stereo, strict=True)]
        return cameras, [dense_samples(measured, _CONFIDENT_STEREO) for measured in stereo]
    cameras = [depth_camera(view.camera, StereoSettings().focal_length) for view in scene.views]
    return cameras, list(map(sparse_samples, sparse_depths(scene), cameras))


def neighbours_among(cameras: Sequence[Camera], keys: list[int]) -> Mapping[int, list[int]]:
    """For every view, the views with an estimate that see most of it."""
    place = {view: index for index, view in enumerate(keys)}
    shared = Neighbours([cameras[i] for i in keys])

    def choose(i: int) -> list[int]:
        pool = shared if i in place else Neighbours([cameras[j] for j in (*keys, i)])
        return [keys[j] for j in pool.choose(place.get(i, len(keys)), _NEIGHBOURS)]

    return dict(enumerate(parallel_map(choose, range(len(cameras)))))
