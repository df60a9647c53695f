"""A sensor's depth as the measurements, if it fits the poses. Stereo only fills what it lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from planargs.capture.sensor_fit import (
    LEAST_AGREEMENT,
    PosedDepth,
    agreement,
    best_scale,
    contradicting,
)
from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.core.progress import note
from planargs.depth.carry import settle
from planargs.depth.merge import merge_estimates, neighbours_among
from planargs.depth.sensor_filter import filtered
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import depth_camera
from planargs.scene.estimate import Estimates
from planargs.scene.masks import mask_at
from planargs.scene.prior import MeasuredDepth
from planargs.scene.scene import Scene

Stereo = Callable[[], list[MeasuredDepth]]

_LEAST_DENSITY = 0.1
"""Maps with fewer of their pixels known come from sparse points, and not from a sensor."""
_SAME_UNIT = 0.03
_LARGE_HOLES = 0.1
_WARP = 0.01
_WORTH = 3.0
"""Makes a pixel fully confident once one other view confirms it."""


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
    scale = best_scale(posed, scene.points)
    agreed = agreement(posed, scale)
    facts: dict[str, Any] = {"metres": False, "sensor_agreement": round(agreed, 3)}
    is_dense = np.median([(seen.depth > 0).mean() for seen in posed]) >= _LEAST_DENSITY
    if not is_dense or agreed < LEAST_AGREEMENT:
        fault = "do not agree with each other at the poses" if is_dense else "are mostly empty"
        note(f"The capture's depth maps {fault}, so each is aligned with the photos first.")
        merged, alignment = merge_estimates(scene, estimates, stereo() if stereo else None)
        return merged, facts | {"stereo": stereo is not None, "alignment": alignment}

    facts["metres"] = bool(abs(np.log(scale)) < _SAME_UNIT)
    if not facts["metres"]:
        note(f"The sensor's depth was multiplied by {scale:.4g} to fit the unit of the poses.")
    measured, left_out = _settled(scene, estimates, scale)
    if left_out:
        note(
            f"Sensor depth that contradicts the other views is left out for {len(left_out)} of "
            f"{len(scene.views)} photos, such as {left_out[0]}. Their poses may be wrong."
        )
    holes = _holes(scene, measured)
    facts |= {"scale": float(f"{scale:.5g}"), "holes": round(holes, 3), "left_out": left_out}
    if stereo is None or holes < _LARGE_HOLES:
        return measured, facts | {"stereo": False}
    return list(map(_completed, measured, stereo())), facts | {"stereo": True}


def _settled(
    scene: Scene, estimates: Estimates, scale: float
) -> tuple[list[MeasuredDepth], list[str]]:
    """Each view's depth, filled by its neighbours and moved to their consensus; and the misfits."""
    cameras = [depth_camera(view.camera, StereoSettings().focal_length) for view in scene.views]
    keys = sorted(estimates)
    depths = parallel_map(lambda i: filtered(scale * estimates[i].values, cameras[i]), keys)
    posed = {i: PosedDepth(cameras[i], depth) for i, depth in zip(keys, depths, strict=True)}
    neighbours = neighbours_among(cameras, keys)
    misfits = contradicting(posed, neighbours)
    maps = {
        i: MeasuredDepth(posed[i].depth, (posed[i].depth > 0).astype(np.float32))
        for i in posed.keys() - misfits
    }

    def finish(i: int) -> MeasuredDepth:
        others = [(cameras[j], maps[j]) for j in neighbours[i] if j in maps]
        settled = settle(cameras[i], maps.get(i), others, _WARP)
        return MeasuredDepth(settled.depth, np.minimum(_WORTH * settled.confidence, 1))

    measured = parallel_map(finish, range(len(cameras)), "Merging sensor depth")
    return measured, [scene.views[i].name for i in misfits]


def _holes(scene: Scene, measured: Sequence[MeasuredDepth]) -> float:
    """The share of a view that has no depth and is not masked, in the views that lack most."""
    shares = [
        ((own.depth == 0) & mask_at(view, view.camera.sized_like(own.depth))).mean()
        for view, own in zip(scene.views, measured, strict=True)
    ]
    # A wall beyond the sensor's reach is large, though few views show it.
    return float(np.quantile(shares, 0.95))


def _completed(sensed: MeasuredDepth, stereo: MeasuredDepth) -> MeasuredDepth:
    """Stereo's settings may give it another size."""
    size = sensed.depth.shape[::-1]
    depth, confidence = (
        cv2.resize(array, size, interpolation=cv2.INTER_NEAREST_EXACT)
        for array in (stereo.depth, stereo.confidence)
    )
    known = sensed.depth > 0
    return MeasuredDepth(
        np.where(known, sensed.depth, depth), np.where(known, sensed.confidence, confidence)
    )
