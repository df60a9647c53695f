"""Which way is up, whatever the input's axes and however the photos are stored.

No one cue holds for every capture, so each votes on the six directions along the room's axes.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera
from planargs.planes.surfels import Surfels, room_axes

_FACING = np.cos(np.radians(30))
_CLEAR_OF_SHELL = 0.15
# Less travel or furniture than this says little.
_LITTLE_TRAVEL = 0.15
_LITTLE_FURNITURE = 0.5
_ROLL_VOTE = 4.0
_TOPS_VOTE = 3.0
_UPRIGHT_VOTE = 0.3
# Without panning the roll says nothing, and a corner of a room little: only the habit is left.
_UNPANNED_UPRIGHT_VOTE = 4.0
_LITTLE_PANNING = 0.1


def find_up(
    surfels: Surfels, furniture: Surfels, cameras: Sequence[Camera]
) -> Float[np.ndarray, " 3"]:
    """`furniture` is the part of the `surfels` that lies on no large plane."""
    axes = room_axes(surfels)
    directions = np.vstack([axes, -axes])
    eyes = np.array([camera.centre for camera in cameras]) @ directions.T
    travel = eyes.std(axis=0) + _LITTLE_TRAVEL
    votes = _holding_votes(directions, cameras) - travel / travel.max()
    votes += _furniture_votes(directions, surfels, furniture, eyes.mean(axis=0))
    return directions[votes.argmax()]


def _holding_votes(directions: np.ndarray, cameras: Sequence[Camera]) -> np.ndarray:
    """People pan and nod but do not roll: one edge of the photos stays level, one stays upright."""
    edges = np.stack([camera.rotation[:2] for camera in cameras]) @ directions.T
    rolled, hanging = np.abs(edges).mean(axis=0), edges.mean(axis=0)
    either_way = (np.abs(hanging[::-1]) - _ROLL_VOTE * rolled).max(axis=0)
    panning = 1 - np.linalg.norm(np.mean([camera.rotation[2] for camera in cameras], axis=0))
    unpanned = _UNPANNED_UPRIGHT_VOTE * np.exp(-panning / _LITTLE_PANNING)
    return either_way - _UPRIGHT_VOTE * hanging[1] - unpanned * np.clip(1.5 * hanging[1], -1, 1)


def _furniture_votes(
    directions: np.ndarray, surfels: Surfels, furniture: Surfels, eye: np.ndarray
) -> np.ndarray:
    """Furniture stands below the eye, and shows its tops but not its undersides."""
    low, high = np.percentile(surfels.points @ directions.T, (2, 98), axis=0)
    heights = furniture.points @ directions.T
    clear = (heights > low + _CLEAR_OF_SHELL) & (heights < high - _CLEAR_OF_SHELL)
    rises = furniture.normals @ directions.T
    votes = _TOPS_VOTE * np.sign(rises) * (np.abs(rises) > _FACING) + np.sign(eye - heights)
    return furniture.areas @ (clear * votes) / (furniture.areas @ clear + _LITTLE_FURNITURE)
