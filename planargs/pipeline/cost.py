"""Roughly what a run takes on a CPU. The constants are fitted to the scenes in docs/results.md."""

from dataclasses import dataclass

from planargs.core.parallel import core_count
from planargs.pipeline.settings import Settings

_SERIAL_SHARE = 0.12
_STEREO = Settings.stereo
_TRAIN = Settings.train


@dataclass(frozen=True)
class Cost:
    seconds: int
    memory_mb: int


def estimate_cost(
    views: int, pixels: int, has_sensor: bool, settings: Settings, cpu_seconds_before: float
) -> Cost:
    """For `views` photos of this many pixels each, once frames and poses have taken their time."""
    stereo, train = settings.stereo, settings.train
    used = min(pixels, settings.photos.max_pixels)
    maps = (stereo.focal_length / _STEREO.focal_length) ** 2
    matching = 0.0 if has_sensor else 0.12 * maps * stereo.depths / _STEREO.depths
    each_view = 0.12 + 8e-9 * pixels + matching + 0.3 * maps
    gaussians = (train.max_gaussians / _TRAIN.max_gaussians) ** 0.5
    each_step = (0.012 + 1.5e-7 * used * (1 - 0.75 * train.coarse_share)) * gaussians
    each_step *= 3 if train.recipe == "paper" else 1
    cpu_seconds = cpu_seconds_before + views * each_view + train.steps * each_step
    seconds = 5 + cpu_seconds * (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / core_count())
    return Cost(round(seconds), round(1000 + views * (5 * maps + 6e-6 * used)))
