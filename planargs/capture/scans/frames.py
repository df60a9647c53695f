"""What the readers share: pairing a scan's files, and gathering its frames."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float

from planargs.capture.camera_values import inverted_pose
from planargs.capture.data import Capture, Photo, Points, SensorDepth
from planargs.capture.files import PHOTO_SUFFIXES
from planargs.capture.images import UNREADABLE, image_size
from planargs.capture.lens import Lens
from planargs.capture.scans.scan import Scan, files_in
from planargs.capture.scans.text import damaged

Key = TypeVar("Key", int, str)

MAP_SUFFIXES = (".png", ".npy")


@dataclass
class Frames:
    """The frames of a scan whose poses are camera to world, with these camera axes."""

    scan: Scan
    axes: tuple[float, ...]
    photos: list[Photo] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add(
        self,
        path: Path,
        lens: Lens,
        world_from_camera: Float[np.ndarray, "row 4"],
        depth: SensorDepth | None,
        name: str = "",
        **details: Any,
    ) -> None:
        """Skips a frame whose tracking was lost. Any other bad pose raises ValueError."""
        name = name or path.name
        if np.isfinite(world_from_camera).all():
            pose = inverted_pose(world_from_camera, self.axes)
            self.photos.append(Photo(name, path, lens, pose, depth=depth, **details))
        else:
            self.skipped.append(f"{name}: the pose is not finite")

    def paired(self, photos: dict[Key, Path], posed: Iterable[Key]) -> list[tuple[Key, Path]]:
        """The frames that have both a photo and a pose. The others are skipped."""
        known = set(posed)
        self.skipped += [f"{path.name}: no pose" for n, path in photos.items() if n not in known]
        self.skipped += [f"frame {n}: the file is missing" for n in sorted(known - photos.keys())]
        return [(n, path) for n, path in photos.items() if n in known]

    def capture(self, detail: str = "") -> Capture:
        source = f"{self.scan.kind} {detail}".strip()
        return Capture(self.scan.root, source, self.photos, Points(), self.skipped, metric=True)


def numbered(
    folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES, prefix: str = ""
) -> dict[int, Path]:
    """The files that are named by `prefix` and a number, by that number and in its order."""
    named = ((re.fullmatch(rf"{prefix}(\d+)", p.stem), p) for p in files_in(folder, suffixes))
    return {int(match[1]): path for match, path in named if match}


def by_stem(folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> dict[str, Path]:
    return {path.stem: path for path in files_in(folder, suffixes)}


def unposed(folder: Path, posed: Iterable[PurePath]) -> list[str]:
    stems = {path.stem for path in posed}
    return [f"{path.name}: no pose" for path in files_in(folder) if path.stem not in stems]


def first_size(paths: Iterable[Path]) -> tuple[int, int] | None:
    """The size of the first image that is readable."""
    for path in paths:
        try:
            return image_size(path)
        except UNREADABLE:
            continue
    return None


@contextmanager
def blaming(where: Path | str) -> Iterator[None]:
    """Turn a ValueError into a message that names the file."""
    try:
        yield
    except ValueError as error:
        raise damaged(where, error) from error
