"""Bundle adjustment: Levenberg-Marquardt on the cameras, with the points re-solved at each step."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import bsr_array, csr_array, eye_array, triu
from scipy.spatial.transform import Rotation

from planargs.capture.sfm.cameras import FOCAL, LENS_TERMS, Cameras
from planargs.capture.sfm.normal_equations import accumulate, point_steps, solve, weigh
from planargs.capture.sfm.sightings import Sightings

_LONGEST_RUN = 20
_LEAST_DAMPING = 1e-10
_SOFTNESS = 2.0


@dataclass(frozen=True)
class Freedom:
    """What may change besides poses and points, as the spreads of priors."""

    lens: tuple[float, ...] | None = None
    """Of the focal length, the principal point's x and y, k1 and k2."""
    shutter: float | None = None
    softness: float = _SOFTNESS
    """The error, in units of noise, from which a sighting begins to count for less."""


def settle_points(
    cameras: Cameras,
    positions: np.ndarray,
    sightings: Sightings,
    steps: int,
    softness: float = _SOFTNESS,
) -> None:
    """Move the points to fit the cameras, in place."""
    for chunk in sightings.chunks:
        firsts = chunk.starts[:-1]
        points, centres = chunk.point[firsts], cameras.centres[chunk.view[firsts]]
        for _ in range(steps):
            errors, slopes = cameras.linearised(chunk.view, positions[chunk.point], chunk.place)
            weigh(errors, slopes, chunk.sharpness, softness)
            step = point_steps(errors, slopes, chunk.starts)
            # A point with little parallax would otherwise leap behind its cameras.
            reach = 0.5 * np.linalg.norm(positions[points] - centres, axis=1)
            step *= np.minimum(1, reach / (np.linalg.norm(step, axis=1) + 1e-30))[:, None]
            positions[points] += step


class Bundle:
    """Changes `cameras` and `positions` in place. Of the views, only those in `free` move."""

    def __init__(
        self,
        cameras: Cameras,
        positions: Float[np.ndarray, "point 3"],
        sightings: Sightings,
        free: Int[np.ndarray, " free"],
        freedom: Freedom,
    ):
        self._cameras, self._positions, self._free = cameras, positions, free
        self._freedom = freedom
        self._devices = np.unique(cameras.device[free]) if freedom.lens else np.empty(0, int)
        count = len(free) + len(self._devices)
        node, lens_node = np.full(len(cameras.device), -1), np.full(len(cameras.lenses), -1)
        node[free], lens_node[self._devices] = np.split(np.arange(count), [len(free)])
        self._nodes = np.column_stack([node, lens_node[cameras.device]])
        self._sightings, self._points = sightings.in_runs(node, _LONGEST_RUN)

        nodes = self._nodes[self._sightings.view]
        sighting, kind = np.nonzero(nodes >= 0)
        entries = self._sightings.point[sighting], nodes[sighting, kind]
        touches = csr_array((np.ones(len(kind), np.float32), entries), (len(self._points), count))
        self._pattern = triu(touches.T @ touches + eye_array(count), format="csr").sorted_indices()
        self._rows = self._pattern.indptr.astype(np.int64)
        self._columns = self._pattern.indices.astype(np.int64)

        self._stiffness = np.zeros((count, 9 if freedom.shutter else 6))
        self._stiffness[len(free) :] = 1
        if freedom.shutter:
            self._stiffness[: len(free), 6:] = freedom.shutter**-2
        if freedom.lens:
            self._stiffness[len(free) :, :LENS_TERMS] = np.power(freedom.lens, -2.0)

    def adjust(self, steps: int, least_gain: float = 2e-3) -> None:
        cameras, positions = self._cameras, self._positions[self._points]
        loss, damping = self._loss(cameras, positions), 1e-6
        for _ in range(steps):
            system, gradient = self._system(cameras, positions)
            while damping < 10:
                try:
                    step = solve(system, self._diagonal(system, damping), -gradient.ravel(), 1e-2)
                except np.linalg.LinAlgError:
                    step = np.zeros(gradient.size)
                moved, followed = (
                    self._moved(cameras, step.reshape(gradient.shape)),
                    positions.copy(),
                )
                settle_points(moved, followed, self._sightings, 2, self._freedom.softness)
                if (lower := self._loss(moved, followed)) < loss:
                    break
                damping *= 100
            else:
                break
            cameras, positions, loss, gain = moved, followed, lower, 1 - lower / loss
            if gain < least_gain:
                break
            damping = max(damping / 20, _LEAST_DAMPING)
        vars(self._cameras).update(vars(cameras))
        self._positions[self._points] = positions

    def wobble(
        self, random: np.random.Generator, damping: float = _LEAST_DAMPING
    ) -> Float[np.ndarray, "free 7"]:
        """A random turn, shift and zoom of each view, as large as the noise allows."""
        system, push = self._system(self._cameras, self._positions[self._points], random)
        diagonal = self._diagonal(system, damping)
        try:
            step = solve(system, diagonal, push.ravel() + random.normal(0, np.sqrt(diagonal)), 1e-6)
        except np.linalg.LinAlgError:
            # Rounding outweighed the damping. With more, what is free still wobbles visibly.
            return self.wobble(random, 10 * damping)
        step, (views, lenses) = step.reshape(push.shape), self._nodes[self._free].T
        focals = self._cameras.lenses[self._cameras.device[self._free], FOCAL]
        return np.column_stack([step[views, :6], (lenses >= 0) * step[lenses, FOCAL] / focals])

    def _diagonal(self, system: bsr_array, damping: float) -> np.ndarray:
        return self._stiffness.ravel() + damping * (system.diagonal() + 1e-3)

    def _offsets(self, cameras: Cameras) -> np.ndarray:
        """How far each unknown is from its prior."""
        offsets, views = np.zeros_like(self._stiffness), len(self._free)
        offsets[:views, 6:] = cameras.shutters[self._free, : offsets.shape[1] - 6]
        offsets[views:, :LENS_TERMS] = (cameras.lenses - cameras.expected)[
            self._devices, :LENS_TERMS
        ]
        return offsets

    def _loss(self, cameras: Cameras, positions: np.ndarray) -> float:
        loss = float((self._stiffness * self._offsets(cameras) ** 2).sum())
        for chunk in self._sightings.chunks:
            misfit = cameras.linearised(chunk.view, positions[chunk.point], chunk.place, False)
            loss += weigh(*misfit, chunk.sharpness, self._freedom.softness)
        return loss

    def _system(
        self, cameras: Cameras, positions: np.ndarray, noise: np.random.Generator | None = None
    ) -> tuple[bsr_array, np.ndarray]:
        """The upper blocks and the gradient, for the real errors or for `noise` in their place."""
        gradient = self._stiffness * (0 if noise else self._offsets(cameras))
        blocks = np.zeros((self._pattern.nnz, gradient.shape[1], gradient.shape[1]))
        for chunk in self._sightings.chunks:
            errors, slopes = cameras.linearised(chunk.view, positions[chunk.point], chunk.place)
            weigh(errors, slopes, chunk.sharpness, self._freedom.softness)
            if noise:
                errors = noise.normal(size=errors.shape)
            nodes = self._nodes[chunk.view]
            accumulate(
                errors, slopes, chunk.starts, nodes, self._rows, self._columns, blocks, gradient
            )
        return bsr_array((blocks, self._pattern.indices, self._pattern.indptr)), gradient

    def _moved(self, cameras: Cameras, step: np.ndarray) -> Cameras:
        free, of_views = self._free, step[: len(self._free)]
        changing = ("lenses", "rotations", "centres", "shutters")
        moved = replace(cameras, **{name: getattr(cameras, name).copy() for name in changing})
        moved.rotations[free] = (
            Rotation.from_rotvec(of_views[:, :3]).as_matrix() @ moved.rotations[free]
        )
        moved.centres[free] += of_views[:, 3:6]
        moved.shutters[free, : step.shape[1] - 6] += of_views[:, 6:]
        moved.lenses[self._devices, :LENS_TERMS] += step[len(free) :, :LENS_TERMS]
        return moved
