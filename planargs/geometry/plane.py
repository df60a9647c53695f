"""Infinite planes."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True, eq=False)
class Plane:
    """The points with normal · x = offset. The unit normal faces the room."""

    normal: Float[np.ndarray, " 3"]
    offset: float
    area: float = 0.0
    """How much of the plane is surface."""
    label: str = "other"

    def height_of(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point"]:
        """Signed distance, positive on the room's side."""
        return points @ self.normal - self.offset


def fit_plane(
    points: Float[np.ndarray, "point 3"],
    weights: Float[np.ndarray, " point"],
    facing: Float[np.ndarray, " 3"],
) -> Plane:
    """The weighted least-squares plane, with its normal on the side of `facing`."""
    centre = np.average(points, axis=0, weights=weights)
    spread = points - centre
    normal = np.linalg.eigh((spread * weights[:, None]).T @ spread)[1][:, 0]
    normal = normal if normal @ facing >= 0 else -normal
    return Plane(normal, float(normal @ centre))


def tangents(normal: Float[np.ndarray, " 3"]) -> Float[np.ndarray, "2 3"]:
    """Two unit vectors that form a right-handed frame with `normal`."""
    first = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    first /= np.linalg.norm(first)
    return np.stack([first, np.cross(normal, first)])
