"""The cameras while they are being solved for: radial or fisheye lenses, with a rolling shutter.

A *place* is a position in a photo, from its middle and in thousandths of its diagonal, so that no
tolerance depends on the resolution. Errors and focal lengths are in the same unit.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from planargs.simd.compiler import kernel

DIAGONAL = 1000.0
FOCAL, MIDDLE, K1, K2, FISHEYE, PORTRAIT = 0, slice(1, 3), 3, 4, 5, 6
"""The columns of a lens. The first five are those of COLMAP's RADIAL and RADIAL_FISHEYE."""
LENS_TERMS = 5
BY_POINT, BY_VIEW, BY_LENS, DERIVATIVES = 0, 3, 12, 17
"""Where each group of derivatives starts. A view's are turn, shift and shutter."""
BEHIND = 1e4
"""The error of a point that a camera cannot see."""

Places = Float[np.ndarray, "sighting 2"]
Vectors = Float[np.ndarray, "sighting 3"]
Indices = Int[np.ndarray, " sighting"]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


@dataclass(eq=False)
class Cameras:
    device: Int[np.ndarray, " view"]
    expected: Float[np.ndarray, "device 7"]
    """What each lens is taken to be without evidence."""
    lenses: Float[np.ndarray, "device 7"]
    rotations: Float[np.ndarray, "view 3 3"]
    """From the world to the camera, as the middle row was read."""
    centres: Float[np.ndarray, "view 3"]
    shutters: Float[np.ndarray, "view 3"]
    """The turn of the camera in the time it takes to read a diagonal's length of rows."""

    @staticmethod
    def unposed(device: np.ndarray, lenses: np.ndarray) -> "Cameras":
        rotations = np.tile(np.eye(3), (len(device), 1, 1))
        return Cameras(device, lenses, lenses.copy(), rotations, *np.zeros((2, len(device), 3)))

    def plausible(self, views: list[int]) -> np.ndarray:
        """Which of the views have a lens that could exist."""
        lenses = self.lenses[self.device[views]]
        focal, distortion = lenses[:, FOCAL] / DIAGONAL, np.abs(lenses[:, [K1, K2]]).max(axis=1)
        return (focal > 0.12) & (focal < 8) & (distortion < 1)

    def errors(self, views: Indices, positions: Vectors, places: Places) -> Places:
        """Where the points appear, less the `places` at which they were seen."""
        return self.linearised(views, positions, places, derivatives=False)[0]

    def misses(self, views: Indices, positions: Vectors, places: Places) -> np.ndarray:
        return np.hypot(*self.errors(views, positions, places).T)

    def project(self, views: Indices, positions: Vectors) -> Places:
        # When a row was read depends on the row, which a first round finds.
        rough = self.errors(views, positions, np.zeros((len(views), 2))).clip(-DIAGONAL, DIAGONAL)
        return rough + self.errors(views, positions, rough)

    def linearised(
        self, views: Indices, positions: Vectors, places: Places, derivatives: bool = True
    ) -> tuple[Places, Float[np.ndarray, "sighting 2 17"]]:
        errors = np.empty((len(views), 2))
        slopes = np.empty((len(views) if derivatives else 0, 2, DERIVATIVES))
        state = self.device, self.lenses, self.rotations, self.centres, self.shutters
        sightings = views.astype(np.int64), *map(np.ascontiguousarray, (positions, places))
        _project(*state, *sightings, errors, slopes)
        return errors, slopes

    def local_rays(self, views: Indices, places: Places) -> Vectors:
        """Unit rays in each camera's own frame."""
        rays = np.empty((len(views), 3))
        _unproject(self.lenses, self.device[views], np.ascontiguousarray(places), rays)
        return rays

    def rays(self, views: Indices, places: Places) -> Vectors:
        """Unit rays in the world, as if the shutter were global."""
        return np.einsum("ni,nij->nj", self.local_rays(views, places), self.rotations[views])


@kernel
def _project(
    device: np.ndarray,
    lenses: np.ndarray,
    rotations: np.ndarray,
    centres: np.ndarray,
    shutters: np.ndarray,
    views: np.ndarray,
    positions: np.ndarray,
    places: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for n in range(len(views)):
        v = views[n]
        d = device[v]
        focal, k1, k2 = lenses[d, FOCAL], lenses[d, K1], lenses[d, K2]
        a = positions[n, 0] - centres[v, 0]
        b = positions[n, 1] - centres[v, 1]
        c = positions[n, 2] - centres[v, 2]
        x = rotations[v, 0, 0] * a + rotations[v, 0, 1] * b + rotations[v, 0, 2] * c
        y = rotations[v, 1, 0] * a + rotations[v, 1, 1] * b + rotations[v, 1, 2] * c
        z = rotations[v, 2, 0] * a + rotations[v, 2, 1] * b + rotations[v, 2, 2] * c
        # A sensor's rows run along its long side.
        time = places[n, 0 if lenses[d, PORTRAIT] else 1] / DIAGONAL
        a, b, c = time * shutters[v, 0], time * shutters[v, 1], time * shutters[v, 2]
        x, y, z = x + b * z - c * y, y + c * x - a * z, z + a * y - b * x
        u, w = x / z, y / z
        square = u * u + w * w + 1e-10
        # The place is focal × gain × (u, w). Rates are by `square`.
        bend, bend_rate, angle_rate = 1.0, 0.0, 1.0
        if lenses[d, FISHEYE]:
            bend = np.arctan(np.sqrt(square)) / np.sqrt(square)
            bend_rate, angle_rate = (1 / (1 + square) - bend) / (2 * square), bend / (1 + square)
        radial = square * bend * bend
        stretch = 1 + radial * (k1 + k2 * radial)
        gain, rate = (
            bend * stretch,
            bend_rate * stretch + bend * (k1 + 2 * k2 * radial) * angle_rate,
        )
        # Far outside the photo the polynomial folds back into it.
        if not (z > 0 and square < 400 and gain > 0 and gain + 2 * rate * square > 0):
            errors[n, 0] = errors[n, 1] = BEHIND
            if len(slopes):
                slopes[n] = 0.0
            continue
        for axis in range(2):
            own = w if axis else u
            errors[n, axis] = focal * gain * own + lenses[d, 1 + axis] - places[n, axis]
            if not len(slopes):
                continue
            a = focal * (2 * rate * own * u + gain * (1 - axis)) / z
            b = focal * (2 * rate * own * w + gain * axis) / z
            c = -a * u - b * w
            by_turn = y * c - z * b, z * a - x * c, x * b - y * a
            for k in range(3):
                by_point = a * rotations[v, 0, k] + b * rotations[v, 1, k] + c * rotations[v, 2, k]
                slopes[n, axis, BY_POINT + k] = by_point
                slopes[n, axis, BY_VIEW + k] = by_turn[k]
                slopes[n, axis, BY_VIEW + 3 + k] = -by_point
                slopes[n, axis, BY_VIEW + 6 + k] = time * by_turn[k]
            by_k1 = focal * bend * radial * own
            by_lens = gain * own, 1.0 - axis, 1.0 * axis, by_k1, by_k1 * radial
            for k in range(LENS_TERMS):
                slopes[n, axis, BY_LENS + k] = by_lens[k]


@kernel
def _unproject(
    lenses: np.ndarray, device: np.ndarray, places: np.ndarray, rays: np.ndarray
) -> None:
    for n in range(len(places)):
        d = device[n]
        focal, k1, k2 = lenses[d, FOCAL], lenses[d, K1], lenses[d, K2]
        u, w = (places[n, 0] - lenses[d, 1]) / focal, (places[n, 1] - lenses[d, 2]) / focal
        radius = seen = np.sqrt(u * u + w * w) + 1e-12
        for _ in range(5):
            square = radius * radius
            slope = max(0.1, 1 + square * (3 * k1 + 5 * k2 * square))
            radius -= (radius * (1 + square * (k1 + k2 * square)) - seen) / slope
            radius = min(max(radius, 0.3 * seen), 3 * seen)
        angle = radius if lenses[d, FISHEYE] else np.arctan(radius)
        side = np.sin(angle) / seen
        rays[n, 0], rays[n, 1], rays[n, 2] = side * u, side * w, np.cos(angle)
