"""What every reader produces: posed photos in the input's own frame, with no pixels yet."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from planargs.capture.lens import Lens
from planargs.core.errors import PlanargsError
from planargs.core.limits import MIN_VIEWS


@dataclass(frozen=True, eq=False)
class SensorDepth:
    """A depth map that came with a photo, taken from the photo's pose."""

    path: Path
    read: Callable[[], Float[np.ndarray, "height width"]]
    """Float32 metres along the camera's axis, and 0 where it is unknown or doubtful."""
    lens: Lens | None = None
    """Its own, where it does not show just what the photo shows."""


@dataclass(frozen=True, eq=False)
class Picture:
    """A photo, with or without a pose."""

    name: str
    """The user's name for it: the path below the folder of photos."""
    path: Path
    _: KW_ONLY
    mask: Path | None = None
    """Black where the photo is to be ignored."""
    orientation: int = 1
    """The EXIF orientation to apply to the file. 1 takes the pixels as they are stored."""
    black_border: bool = False
    """Whether black at its edge was left by undistortion, and is to be ignored."""


@dataclass(frozen=True, eq=False)
class Photo(Picture):
    lens: Lens
    camera_from_world: Float[np.ndarray, "4 4"]
    """Rigid, float64, with the axes of `Camera`."""
    held_out: bool = False
    """Whether the capture itself keeps this photo for testing."""
    depth: SensorDepth | None = None
    frame: int | None = None
    """Its place in the video at `path`, from 0, while it is not yet a file of its own."""
    turns: int | None = None
    """As in `View`, where gravity tells it. Otherwise its EXIF orientation does."""


@dataclass(frozen=True, eq=False)
class Points:
    """Sparse surface points, and the photos that saw them."""

    positions: Float[np.ndarray, "point 3"] = field(default_factory=lambda: np.empty((0, 3)))
    seen_in: dict[str, Int[np.ndarray, " seen"]] = field(default_factory=dict)
    """By photo name, distinct indices into `positions`."""

    def confirmed_by(self, names: Sequence[str]) -> "Points":
        """The points that at least two of these photos saw."""
        seen_in = {name: self.seen_in[name] for name in names if name in self.seen_in}
        observers = np.zeros(len(self.positions), int)
        for seen in seen_in.values():
            observers[seen] += 1
        keep = observers >= 2
        renumbered = np.cumsum(keep) - 1
        return Points(
            self.positions[keep],
            {name: renumbered[seen[keep[seen]]] for name, seen in seen_in.items()},
        )


@dataclass(frozen=True, eq=False)
class Capture:
    folder: Path
    source: str
    """Where the poses came from, in words."""
    photos: list[Photo]
    points: Points
    """Empty if the capture has none."""
    skipped: list[str]
    """One line for each photo that was dropped: its name and the reason."""
    metric: bool = False
    """Whether the format promises poses in metres."""


def require_enough_views(capture: Capture, count: int, reasons: Sequence[str]) -> None:
    """Stop if too few views are left, quoting the first of the `reasons` for losing some."""
    if count >= MIN_VIEWS:
        return
    lost = f" Left out: {len(reasons)}, such as {reasons[0]}." if reasons else ""
    raise PlanargsError(
        f"{capture.folder} ({capture.source}) has too few usable views: {count}, where at least "
        f"{MIN_VIEWS} are needed.{lost} Supply more photos with poses."
    )
