"""Choose the frames of a capture at video rate by how far the camera moved, in metres."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.capture.data import Photo

ALL_KEPT_UP_TO = 300
_STEP_METRES = 0.1
_STEP_RADIANS = np.radians(10)
_SLACK = 0.25
"""How much of a step a frame may lie early or late, if it is sharper for that."""
_ENOUGH = 100
_STEP_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)
"""Shorter steps are tried while a capture of a small space gives fewer than enough frames."""
_FEWEST = 10


def thinned(photos: Sequence[Photo]) -> list[Photo]:
    """Frames about a step apart, from `photos` in the order of recording."""
    if len(photos) <= ALL_KEPT_UP_TO:
        return list(photos)
    poses = np.array([photo.camera_from_world for photo in photos])
    rotations = poses[:, :3, :3]
    centres = -np.einsum("nji,nj->ni", rotations, poses[:, :3, 3])
    # Two rotations a small angle apart differ by that angle times √2, taken as vectors.
    places = np.hstack(
        [centres / _STEP_METRES, rotations.reshape(-1, 9) / (2**0.5 * _STEP_RADIANS)]
    )
    moves = np.linalg.norm(np.diff(places, axis=0), axis=1)
    speeds = np.append(moves[0], moves) + np.append(moves, moves[-1])
    for share in _STEP_SHARES:
        if len(chosen := _spaced(places / share, speeds)) >= _ENOUGH:
            break
    if len(chosen) < _FEWEST:
        # The camera stood still, which later checks can say only if they have views to look at.
        chosen = np.linspace(0, len(photos) - 1, _FEWEST).astype(int).tolist()
    return [photos[index] for index in chosen]


def _spaced(
    places: Float[np.ndarray, "frame 12"], speeds: Float[np.ndarray, " frame"]
) -> list[int]:
    """The slowest of the frames about 1 from the last one chosen, again and again."""
    chosen, best, index = [0], None, 1
    while index < len(places):
        distance = float(np.linalg.norm(places[index] - places[chosen[-1]]))
        if distance > 1 + _SLACK and best is not None:
            # This frame is looked at again, from the new choice.
            chosen.append(best[1])
            best = None
            continue
        if distance >= 1 - _SLACK:
            # At an even pace, the frame that is nearest to a whole step wins.
            cost = speeds[index] * (1 + abs(distance - 1))
            best = min(best or (cost, index), (cost, index))
        index += 1
    return chosen if best is None else [*chosen, best[1]]
