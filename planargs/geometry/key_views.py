"""The few views that a slow network is given."""

from collections.abc import Sequence

import numpy as np

from planargs.geometry.camera import Camera
from planargs.geometry.frame import MEDIAN_DEPTH

_TRIAL_DEPTHS = MEDIAN_DEPTH * np.array([0.7, 1.3])
_MOST_POINTS = 20_000
_WORTH_OF_ANOTHER_LOOK = 0.3


def key_views(cameras: Sequence[Camera], count: int) -> list[int]:
    """`count` views in order, or all if it is 0. Each shows most of what the others show least."""
    if not 0 < count < len(cameras):
        return list(range(len(cameras)))
    grids = [camera.resized(6, 5) for camera in cameras]
    points = np.vstack(
        [(g.centre + d * g.world_rays()).reshape(-1, 3) for g in grids for d in _TRIAL_DEPTHS]
    )
    points = np.random.default_rng(0).permutation(points)[:_MOST_POINTS]
    seen = np.array([camera.sees(points) for camera in cameras], np.float32)
    # What many views show is no more important than a corner that one shows.
    worth = 1 / np.maximum(seen.sum(axis=0), 1)
    chosen: list[int] = []
    for _ in range(count):
        gains = seen @ worth
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        worth *= np.where(seen[chosen[-1]], _WORTH_OF_ANOTHER_LOOK, 1)
    return sorted(chosen)
