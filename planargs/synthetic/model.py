"""A generated room as plain data, in metres, with z up and the floor at zero."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from planargs.synthetic.shapes import Builder, Patch


@dataclass(frozen=True, eq=False)
class Light:
    position: Float[np.ndarray, " 3"]
    extent: Float[np.ndarray, "_ 3"]
    """Half-axes of the box that the light fills, which make its shadows soft."""
    power: Float[np.ndarray, " 3"]
    """The RGB irradiance at one metre."""
    housing: float = 0.0
    """Nothing this close to the light casts a shadow."""
    facing: Float[np.ndarray, " 3"] | None = None
    """A window shines to one side only."""


@dataclass(frozen=True, eq=False)
class Footprint:
    """The floor that one thing takes: `width` about its frame's x = 0, and `depth` along y."""

    frame: Builder
    width: float
    depth: float

    def distance(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point"]:
        """Distance on the floor plan; 0 inside."""
        local = self.frame.to_local(points)[..., :2] - (0, self.depth / 2)
        outside = np.maximum(np.abs(local) - (self.width / 2, self.depth / 2), 0)
        return np.linalg.norm(outside, axis=-1)

    def points(self) -> Float[np.ndarray, "point 3"]:
        """A grid over the footprint, fine enough to find overlaps."""
        x, y = np.mgrid[-0.5:0.5:17j, 0:1:17j].reshape(2, -1)
        return self.frame.to_world(np.column_stack([x * self.width, y * self.depth, 0 * x]))


@dataclass(frozen=True)
class Opening:
    """A door or a window, measured along its wall and from the floor."""

    kind: str
    left: float
    right: float
    bottom: float
    top: float


@dataclass(frozen=True, eq=False)
class Wall:
    frame: Builder
    """At the wall's first corner, with x along the wall and y into the room."""
    length: float
    openings: list[Opening] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Room:
    height: float
    walls: list[Wall]
    """Anticlockwise, seen from above."""
    patches: list[Patch]
    lights: list[Light] = field(default_factory=list)
    footprints: list[Footprint] = field(default_factory=list)

    @property
    def corners(self) -> Float[np.ndarray, "corner 3"]:
        return np.array([wall.frame.origin for wall in self.walls])

    def wall_distance(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point"]:
        """Distance to the nearest wall of a convex room; negative outside."""
        return np.min([wall.frame.to_local(points)[..., 1] for wall in self.walls], axis=0)

    def furniture_distance(self, points: np.ndarray) -> np.ndarray:
        distances = [footprint.distance(points) for footprint in self.footprints]
        return np.min(distances, axis=0) if distances else np.full(points.shape[:-1], np.inf)
