"""When the published recipe does what, stretched to a run of any length."""

from dataclasses import dataclass
from typing import NamedTuple

from planargs.train.schedule import MIN_ROUND_STEPS

# All in steps of the published run.
_STEPS = 30_000
_DEPTH_FROM, _PLANES_FROM, _NORMALS_FROM = 7000, 14_000, 20_000
_DEGREE_EVERY = 1000
_DENSITY_FROM, _DENSITY_UNTIL, _DENSITY_EVERY = 500, 15_000, 100
_RESET_EVERY = 3000

# In real steps: opacity climbs back no faster because the run is short.
_RECOVERY_STEPS = 100
_MIN_RESET_STEPS = 3 * _RECOVERY_STEPS


class Terms(NamedTuple):
    """Which terms have started."""

    depth: bool
    """Prior depth, and depth-normal consistency."""
    planes: bool
    normals: bool


@dataclass(frozen=True)
class PaperSchedule:
    """`step` counts from 0, and `done` is the number of finished steps."""

    steps: int

    def terms_at(self, step: int) -> Terms:
        starts = _DEPTH_FROM, _PLANES_FROM, _NORMALS_FROM
        return Terms(*(self._published(step + 1) >= start for start in starts))

    def degree_at(self, step: int) -> int:
        """The highest degree of harmonics that may learn, if the Gaussians have it."""
        return int(self._published(step + 1) // _DEGREE_EVERY)

    def changes_density(self, done: int) -> bool:
        interval = max(MIN_ROUND_STEPS, self._own(_DENSITY_EVERY))
        resets, since_reset = divmod(done - 1, self._reset_interval)
        return (
            _DENSITY_FROM < self._published(done) < _DENSITY_UNTIL
            and done % interval == 0
            and (resets == 0 or since_reset + 1 >= _RECOVERY_STEPS)
        )

    def limits_size(self, done: int) -> bool:
        return done > self._reset_interval

    def resets_opacity(self, done: int) -> bool:
        return done % self._reset_interval == 0 and self._published(done) < _DENSITY_UNTIL

    @property
    def _reset_interval(self) -> int:
        return max(_MIN_RESET_STEPS, self._own(_RESET_EVERY))

    def _published(self, own: int) -> float:
        return own * _STEPS / self.steps

    def _own(self, published: int) -> int:
        return -(-published * self.steps // _STEPS)
