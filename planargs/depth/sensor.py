"""A sensor's depth as the measurements, if it fits the poses. Stereo only fills what it lacks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from planargs.capture.sensor_fit import LEAST_AGREEMENT, PosedDepth, agreement, scale_to_points
from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.core.progress import note
from planargs.depth.carry import settle
from planargs.depth.merge import merge_estimates, neighbours_among
from planargs.depth.sensor_filter import filtered
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import depth_camera
from planargs.scene.estimate import Estimates
from planargs.scene.prior import MeasuredDepth
from planargs.scene.scene import Scene

Stereo = Callable[[], list[MeasuredDepth]]

_LEAST_DENSITY = 0.1
"""Maps with fewer of their pixels known come from sparse points, and not from a sensor."""
_SAME_UNIT = 0.03
_CLEARLY_BETTER = 0.01
_LARGE_HOLES = 0.05
_WARP = 0.01
_WORTH = 3.0


def sensor_depth(
    scene: Scene, estimates: Estimates, stereo: Stereo | None
) -> tuple[list[MeasuredDepth], dict[str, Any]]:
    """Depth for every view, and facts for the report. `stereo` is called only if it adds to it."""
    if not estimates:
        if stereo is None:
            raise PlanargsError(
                "No photo has usable sensor depth. Export the scan again, or give --depth stereo."
            )
        return stereo(), {"metres": False, "stereo": True}
    posed = [
        PosedDepth(scene.views[i].camera.sized_like(e.values), e.values)
        for i, e in estimates.items()
    ]
    scale, agreed = _best_scale(posed, scene)
    facts: dict[str, Any] = {"sensor_agreement": round(agreed, 3)}
    is_dense = np.median([(seen.depth > 0).mean() for seen in posed]) >= _LEAST_DENSITY
    if not is_dense or agreed < LEAST_AGREEMENT:
        fault = "do not agree with each other at the poses" if is_dense else "are mostly empty"
        note(f"The capture's depth maps {fault}, so each is aligned with the photos first.")
        merged, alignment = merge_estimates(scene, estimates, stereo() if stereo else None)
        return merged, alignment | facts | {"metres": False, "stereo": stereo is not None}

    metres = bool(abs(np.log(scale)) < _SAME_UNIT)
    if not metres:
        note(f"The sensor's depth was multiplied by {scale:.4g} to fit the unit of the poses.")
    measured = _settled(scene, {i: scale * e.values for i, e in estimates.items()})
    holes = float(np.mean([(view.depth == 0).mean() for view in measured]))
    facts |= {"metres": metres, "scale": float(f"{scale:.5g}"), "holes": round(holes, 3)}
    if stereo is None or holes < _LARGE_HOLES:
        return measured, facts | {"stereo": False}
    return list(map(_completed, measured, stereo())), facts | {"stereo": True}


def _best_scale(posed: list[PosedDepth], scene: Scene) -> tuple[float, float]:
    """The one factor for all maps, which is 1 if in doubt, and how well they then agree."""
    fitted = scale_to_points(posed, scene.points)
    as_given, as_fitted = agreement(posed), agreement(posed, fitted)
    return (fitted, as_fitted) if as_fitted > as_given + _CLEARLY_BETTER else (1.0, as_given)


def _settled(scene: Scene, depths: Mapping[int, np.ndarray]) -> list[MeasuredDepth]:
    """Every view's depth, filled from its neighbours and moved to their consensus."""
    cameras = [depth_camera(view.camera, StereoSettings().focal_length) for view in scene.views]
    keys = sorted(depths)
    clean = parallel_map(lambda i: filtered(depths[i], cameras[i]), keys)
    maps = {
        i: MeasuredDepth(d, (d > 0).astype(np.float32)) for i, d in zip(keys, clean, strict=True)
    }
    neighbours = neighbours_among(cameras, keys)

    def finish(i: int) -> MeasuredDepth:
        others = [(cameras[j], maps[j]) for j in neighbours[i]]
        settled = settle(cameras[i], maps.get(i), others, _WARP)
        return MeasuredDepth(settled.depth, np.minimum(_WORTH * settled.confidence, 1))

    return parallel_map(finish, range(len(cameras)), "Merging sensor depth")


def _completed(sensed: MeasuredDepth, stereo: MeasuredDepth) -> MeasuredDepth:
    known = sensed.depth > 0
    return MeasuredDepth(
        np.where(known, sensed.depth, stereo.depth),
        np.where(known, sensed.confidence, stereo.confidence),
    )
