"""A recognised export, and where its parts lie. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from planargs.capture.files import PHOTO_SUFFIXES, natural_order
from planargs.core.errors import PlanargsError

POLYCAM, RECORD3D, STRAY = "Polycam", "Record3D", "Stray Scanner"
SCANNET, REPLICA, MUSHROOM = "ScanNet", "Replica", "MuSHRoom"
SCANNETPP_DSLR, SCANNETPP_IPHONE = "ScanNet++ DSLR", "ScanNet++ iPhone"


@dataclass(frozen=True)
class Scan:
    kind: str
    """The source's name, for users."""
    root: Path
    """The folder of the one capture that is read, at or below the one that was given."""
    has_depth: bool = True
    has_poses: bool = True
    video: Path | None = None
    """Where the photos are, if they are not files of their own."""
    beats_model: bool = False
    """Whether it wins over a transforms.json or a COLMAP model in the same folder."""


class IncompleteScan(PlanargsError):
    """An export that lacks a part, and is only photos without it."""


def files_in(folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> list[Path]:
    """Those directly in it, in the order of their numbers."""
    paths = (path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    return sorted(paths, key=lambda path: natural_order(path.name))


def first_file(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def scannet_intrinsics(folder: Path, camera: str) -> Path | None:
    return first_file(
        folder,
        f"intrinsic/intrinsic_{camera}.txt",
        f"intrinsic_{camera}.txt",
        f"intrinsics_{camera}.txt",
    )


def mushroom_transforms(folder: Path) -> Path | None:
    return first_file(folder, "transformations.json", "transformations_colmap.json")
