"""Surfaces as grids of points, and the few solids that all furniture is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from planargs.scene.mesh import Mesh
from planargs.synthetic.materials import Material


@dataclass(frozen=True, eq=False)
class Patch:
    """One piece of surface with one texture. It faces along (across × down)."""

    points: Float[np.ndarray, "row column 3"]
    normals: Float[np.ndarray, "row column 3"]
    across: Float[np.ndarray, " column"]
    """Each column's distance from the first, along the surface."""
    down: Float[np.ndarray, " row"]
    material: Material
    label: str
    holes: Bool[np.ndarray, "row-1 column-1"] | None = None

    @property
    def size(self) -> Float[np.ndarray, " 2"]:
        return np.array([self.across[-1], self.down[-1]])

    def faces(self) -> Int[np.ndarray, "face 3"]:
        index = np.arange(self.points[..., 0].size).reshape(self.points.shape[:2])
        cells = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
        cells = cells.reshape(-1, 4) if self.holes is None else cells[~self.holes]
        return cells[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)

    def samples(self, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        """Points and unit normals at the centres of an even grid over the patch, holes included."""
        down, across = (_blend_weights(knots, spacing) for knots in (self.down, self.across))
        points, normals = (
            across @ np.tensordot(down, grid, axes=1) for grid in (self.points, self.normals)
        )
        return points, unit(normals)


@dataclass(frozen=True, eq=False)
class Builder:
    """Adds solids to `patches`, given in a local frame of its own whose z is up."""

    patches: list[Patch] = field(default_factory=list)
    rotation: Float[np.ndarray, "3 3"] = field(default_factory=lambda: np.eye(3))
    origin: Float[np.ndarray, " 3"] = field(default_factory=lambda: np.zeros(3))

    def at(self, x: float, y: float, z: float = 0, turn: float = 0, tilt: float = 0) -> "Builder":
        """A builder moved there, turned about z and then tilted about its own x."""
        rotation = self.rotation @ Rotation.from_euler("ZX", (turn, tilt)).as_matrix()
        return replace(self, rotation=rotation, origin=self.to_world((x, y, z)))

    def to_world(self, points: ArrayLike) -> np.ndarray:
        return np.asarray(points) @ self.rotation.T + self.origin

    def to_local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.rotation

    def sheet(
        self,
        points: ArrayLike,
        material: Material,
        label: str = "other",
        holes: np.ndarray | None = None,
        normals: np.ndarray | None = None,
    ) -> None:
        """A grid of points. Without `normals`, it is shaded as a smooth surface."""
        grid = np.asarray(points, float)
        if normals is None:
            normals = np.cross(np.gradient(grid, axis=1), np.gradient(grid, axis=0))
        steps = (np.linalg.norm(np.diff(grid, axis=a), axis=-1).max(axis=1 - a) for a in (1, 0))
        across, down = (np.cumsum([0, *step]) for step in steps)
        normals = unit(normals) @ self.rotation.T
        self.patches.append(
            Patch(self.to_world(grid), normals, across, down, material, label, holes)
        )

    def box(
        self,
        low: ArrayLike,
        high: ArrayLike,
        material: Material,
        rounding: float = 0.0,
        label: str = "other",
    ) -> None:
        """The box between two opposite corners, with edges rounded to the given radius."""
        low, high = np.sort([low, high], axis=0)
        inset = np.array([0, rounding / 2, rounding] if rounding else [0])
        knots = [np.concatenate([a + inset, b - inset[::-1]]) for a, b in np.c_[low, high]]
        for (axis, first, second), side in product(((0, 1, 2), (1, 0, 2), (2, 0, 1)), (-1, 1)):
            way = -side if axis == 1 else side
            points = np.empty((len(knots[0]), len(knots[0]), 3))
            points[..., axis] = (low if side < 0 else high)[axis]
            points[..., first], points[..., second] = knots[first][::way], knots[second][:, None]
            normals = None
            if rounding:
                core = np.clip(points, low + rounding, high - rounding)
                normals = unit(points - core)
                points = core + rounding * normals
            self.sheet(points, material, label, normals=normals)

    def lathe(
        self, profile: Sequence[tuple[float, float]], material: Material, label: str = "other"
    ) -> None:
        """A (radius, z) profile turned about z. It faces outwards where it rises."""
        radius, z = np.array(profile).T[..., None]
        angle = np.linspace(0, 2 * np.pi, 9 if radius.max() < 0.03 else 33)
        cos, sin = np.cos(angle), np.sin(angle)
        # A radius of zero would leave faces without area.
        radius = np.maximum(radius, 1e-4)
        rise, flare = np.gradient(z, axis=0), np.gradient(radius, axis=0)
        points = np.stack(np.broadcast_arrays(radius * cos, radius * sin, z), axis=-1)
        normals = np.stack(np.broadcast_arrays(rise * cos, rise * sin, -flare), axis=-1)
        self.sheet(points, material, label, normals=normals)

    def cylinder(self, radius: float, bottom: float, top: float, material: Material) -> None:
        self.lathe([(0, bottom), (radius, bottom)], material)
        self.lathe([(radius, bottom), (radius, top)], material)
        self.lathe([(radius, top), (0, top)], material)

    def ball(self, radius: float, material: Material) -> None:
        angles = np.linspace(0, np.pi, 13)
        self.lathe([(radius * np.sin(a), -radius * np.cos(a)) for a in angles], material)


def join(patches: Sequence[Patch]) -> tuple[Mesh, Int[np.ndarray, " face"]]:
    """One mesh with the patches' points in order, and the patch of each face."""
    vertices = [patch.points.reshape(-1, 3) for patch in patches]
    starts = np.cumsum([0, *map(len, vertices)])
    faces = [patch.faces() + starts[index] for index, patch in enumerate(patches)]
    owner = np.repeat(np.arange(len(patches)), list(map(len, faces)))
    return Mesh(np.concatenate(vertices).astype(np.float32), np.concatenate(faces)), owner


def unit(vectors: Float[np.ndarray, "*vector 3"]) -> Float[np.ndarray, "*vector 3"]:
    return vectors / np.sqrt(dot(vectors, vectors))[..., None]


def dot(a: Float[np.ndarray, "*vector 3"], b: np.ndarray) -> Float[np.ndarray, "*vector"]:
    return np.einsum("...i,...i->...", a, b)


def _blend_weights(knots: np.ndarray, spacing: float) -> Float[np.ndarray, "sample knot"]:
    """The matrix that interpolates values at `knots` to evenly spaced samples between them."""
    count = int(np.ceil(knots[-1] / spacing))
    places = (np.arange(count) + 0.5) * knots[-1] / count
    index = np.interp(places, knots, np.arange(len(knots)))
    return np.maximum(0, 1 - np.abs(index[:, None] - np.arange(len(knots))))
