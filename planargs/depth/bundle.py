"""Bundle adjustment of given poses, with a rolling shutter.

Each view has a small turn, a shift, and a further turn that grows along its `shutter_axis` (per
unit of a ray's slope). Each corner has a depth along its own view's ray. Priors hold all three near
zero, so the frame does not drift. Errors are angles, in radians.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from planargs.depth.tracking import Tracks
from planargs.geometry.camera import Camera

TURN, SHIFT, SHUTTER = slice(0, 3), slice(3, 6), slice(6, 9)
_PRIOR_SPREAD = np.repeat([np.radians(0.2), 0.003, np.radians(0.7)], 3)
_NOISE = 1e-3
_PORTRAIT = 1.1
_INVERSE_DEPTH_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class _Linearised:
    errors: Float[np.ndarray, "sighting 2"]
    by_depth: Float[np.ndarray, "sighting 2"]
    by_views: Float[np.ndarray, "sighting 2 18"]

    @property
    def weights(self) -> Float[np.ndarray, " sighting"]:
        """Cauchy's, over the noise's variance."""
        return 1 / (_NOISE**2 + (self.errors**2).sum(axis=1))


class Bundle:
    def __init__(self, cameras: Sequence[Camera], tracks: Sequence[Tracks]):
        self.corrections = np.zeros((len(cameras), 9))
        self._rotations = np.array([camera.rotation for camera in cameras])
        self._centres = np.array([camera.centre for camera in cameras])
        firsts = np.cumsum([0, *(len(track.depths) for track in tracks)])
        self._corner = np.concatenate(
            [t.corner + first for t, first in zip(tracks, firsts, strict=False)]
        )
        self._own = np.repeat([t.view for t in tracks], np.diff(firsts))[self._corner]
        self._other = np.concatenate([t.other for t in tracks])
        self._rays = np.vstack([t.rays for t in tracks])[self._corner]
        self._other_rays = np.vstack([t.other_rays for t in tracks])
        axes = np.array([shutter_axis(camera) for camera in cameras])
        self._times = np.take_along_axis(self._rays, axes[self._own, None], axis=1)
        self._other_times = np.take_along_axis(self._other_rays, axes[self._other, None], axis=1)
        self._inverse_depths = 1 / np.concatenate([t.depths for t in tracks]).astype(np.float64)

    def __len__(self) -> int:
        return len(self._corner)

    def median_error(self) -> float:
        return float(np.median(np.linalg.norm(self._linearise().errors, axis=1)))

    def step_depths(self) -> None:
        state = self._linearise()
        curvature, gradient = self._depth_terms(state)
        self._inverse_depths -= gradient / curvature

    def step_all(self) -> None:
        """One Gauss-Newton step, with the depths eliminated by their Schur complement."""
        state = self._linearise()
        curvature, depth_gradient = self._depth_terms(state)
        root = np.sqrt(state.weights)[:, None]
        columns = (np.column_stack([self._own, self._other])[..., None] * 9 + np.arange(9)).reshape(
            -1, 18
        )
        by_views = _rows(state.by_views * root[..., None], columns, self.corrections.size)
        by_depths = _rows((state.by_depth * root)[..., None], self._corner[:, None], len(curvature))
        stiffness = np.tile(_PRIOR_SPREAD**-2, len(self.corrections))
        coupling = by_views.T @ by_depths
        scaled = coupling @ sparse.diags_array(1 / curvature)
        system = by_views.T @ by_views + sparse.diags_array(stiffness) - scaled @ coupling.T
        gradient = by_views.T @ (state.errors * root).ravel() + stiffness * self.corrections.ravel()
        step = spsolve(system.tocsc(), scaled @ depth_gradient - gradient)
        self.corrections += step.reshape(-1, 9)
        self._inverse_depths -= (depth_gradient + coupling.T @ step) / curvature

    def _depth_terms(self, state: _Linearised) -> tuple[np.ndarray, np.ndarray]:
        curvature, gradient = (
            np.bincount(
                self._corner,
                state.weights * (state.by_depth * factor).sum(axis=1),
                len(self._inverse_depths),
            )
            for factor in (state.by_depth, state.errors)
        )
        return curvature + _INVERSE_DEPTH_SPREAD**-2, gradient

    def _linearise(self) -> _Linearised:
        own, other = self.corrections[self._own], self.corrections[self._other]
        rays = _corrected_rays(self._rays, self._times, own)
        other_rays = _corrected_rays(self._other_rays, self._other_times, other)
        baseline = (
            self._centres[self._own] + own[:, SHIFT] - self._centres[self._other] - other[:, SHIFT]
        )
        to_own, to_other = self._rotations[self._own], self._rotations[self._other]
        inverse_depth = self._inverse_depths[self._corner, None]
        # The corner as the other view should see it, times the inverse depth.
        seen = _apply(to_other, _apply(to_own.mT, rays) + inverse_depth * baseline)
        place, by_seen = _flatten(seen)
        other_place, by_other_ray = _flatten(other_rays)
        by_world = by_seen @ to_other
        by_turn = np.cross(rays[:, None], by_world @ to_own.mT)
        by_other_turn = -np.cross(other_rays[:, None], by_other_ray)
        by_shift = by_world * inverse_depth[..., None]
        by_views = [
            *(by_turn, by_shift, by_turn * self._times[..., None]),
            *(by_other_turn, -by_shift, by_other_turn * self._other_times[..., None]),
        ]
        return _Linearised(
            place - other_place, _apply(by_world, baseline), np.concatenate(by_views, axis=2)
        )


def shutter_axis(camera: Camera) -> int:
    """Sensors are read across their shorter side, which is x in a photo that was turned upright."""
    return 0 if camera.height > _PORTRAIT * camera.width else 1


def _corrected_rays(
    rays: Float[np.ndarray, "ray 3"], times: Float[np.ndarray, "ray 1"], corrections: np.ndarray
) -> Float[np.ndarray, "ray 3"]:
    """Where rays really pointed, in the frame of the given pose."""
    turns = corrections[..., TURN] + corrections[..., SHUTTER] * times
    return Rotation.from_rotvec(turns).apply(rays)


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)


def _flatten(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x/z and y/z, and their derivatives by the point."""
    z = np.maximum(points[:, 2:], 1e-3)
    place = points[:, :2] / z
    identity = np.broadcast_to(np.eye(2), (len(points), 2, 2))
    return place, np.concatenate([identity, -place[..., None]], axis=2) / z[..., None]


def _rows(
    values: Float[np.ndarray, "sighting 2 entry"], columns: np.ndarray, width: int
) -> sparse.csr_array:
    starts = np.arange(0, values.size + 1, values.shape[2])
    return sparse.csr_array(
        (values.ravel(), columns.repeat(2, axis=0).ravel(), starts), shape=(len(starts) - 1, width)
    )
