"""Depth from each photo on its own, by a pretrained network."""

import cv2
import numpy as np
from jaxtyping import Float

from planargs.core.progress import note, track
from planargs.depth.images import shrink
from planargs.geometry.camera import Camera
from planargs.geometry.key_views import key_views as choose_key_views
from planargs.priors.weights import locate
from planargs.scene.estimate import Estimate, Estimates
from planargs.scene.scene import Scene

_LIGHT_FLOPS = 400e9
"""A model this light takes a CPU a second or two for a view, so it is given all of them."""
_MOST_PIXELS = 512 * 384
_EDGE = 0.1
"""A jump between nearby pixels of this share of the view's range halves the confidence."""


def mono_estimates(scene: Scene, model: str, key_views: int, device: str) -> Estimates:
    """Raw values for all views, or for `key_views` of them if it is heavy for a CPU."""
    folder = locate(model, announce=note)
    # Only now is it known that the optional packages are there.
    from planargs.priors.mono import MonoDepth
    from planargs.priors.speed import in_words, seconds_for

    network = MonoDepth(folder, device, model)
    cameras = [view.camera for view in scene.views]
    flops = network.flops(scene.views[0].image)
    chosen = choose_key_views(cameras, key_views if device == "cpu" and flops > _LIGHT_FLOPS else 0)
    seconds = seconds_for(len(chosen) * flops, device)
    note(f"Monocular depth on {len(chosen)} of {len(cameras)} views: about {in_words(seconds)}.")
    return {
        view: estimate_from(network(scene.views[view].image), cameras[view])
        for view in track("Monocular depth", chosen, len(chosen))
    }


def estimate_from(output: Float[np.ndarray, "rows columns"], camera: Camera) -> Estimate:
    """These models give no confidence. They smear depth edges, and give 0 for "too far"."""
    usable = np.isfinite(output) & (output > 0)
    camera = camera.limited_to(min(_MOST_PIXELS, output.size))
    values = shrink(np.where(usable, output, 0), camera)
    whole = shrink(usable, camera) > 0.999
    if not whole.any():
        return Estimate(values, np.zeros_like(values))
    low, high = np.percentile(values[whole], [2, 98])
    reach = 2 * max(1, round(max(values.shape) / 500)) + 1
    jump = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((reach, reach), np.uint8))
    steepness = jump / (_EDGE * max(high - low, 1e-3 * high))
    return Estimate(values, (whole / (1 + steepness**2)).astype(np.float32))
