"""Finding photos and files of poses in a folder. Imports nothing heavy."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from planargs.core.errors import PlanargsError
from planargs.core.files import read_json

MARKER = ".planargs-output"
"""A folder that holds this file is our own output, and never an input."""

PHOTO_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".webp",
    ".tif",
    ".tiff",
    ".bmp",
    ".heic",
    ".heif",
    ".hif",
)
PHOTO_FOLDERS = ("images", "images_2", "images_4", "images_8")
"""In order of preference. Data sets often ship only the shrunk copies."""

TEST_SPLIT = "transforms_test.json"
_MODEL_FOLDERS = (".", "sparse", "sparse/*", "colmap", "colmap/sparse", "colmap/sparse/*")


def transforms_files(folder: Path) -> list[Path]:
    """transforms.json, or else the splits of a Blender data set, or nothing."""
    for names in (["transforms.json"], ["transforms_train.json", TEST_SPLIT]):
        if (folder / names[0]).is_file():
            return [folder / name for name in names if (folder / name).is_file()]
    return []


def read_frames(path: Path) -> list[dict[str, Any]]:
    """The frames of a transforms file, each completed by the file's global settings."""
    document = read_json(path)
    frames = document.pop("frames", None) if isinstance(document, dict) else None
    if not isinstance(frames, list):
        raise PlanargsError(f'{path} has no list of "frames". Export the poses again.')
    for index, frame in enumerate(frames):
        if not isinstance(frame, dict) or not isinstance(frame.get("file_path"), str):
            raise PlanargsError(f'{path}: frame {index} has no "file_path". Add it, or remove it.')
    return [document | frame for frame in frames]


def find_photo(folder: Path, file_path: str) -> Path | None:
    """The file that a frame names, allowing for a missing extension and for shrunk copies."""
    named = PurePosixPath(file_path.replace("\\", "/"))
    places = [folder / named]
    if named.parts[:1] == PHOTO_FOLDERS[:1]:
        places += [folder.joinpath(shrunk, *named.parts[1:]) for shrunk in PHOTO_FOLDERS[1:]]
    suffixes = ("", *PHOTO_SUFFIXES, *(suffix.upper() for suffix in PHOTO_SUFFIXES))
    paths = (Path(f"{place}{suffix}") for place in places for suffix in suffixes)
    return next((path for path in paths if path.is_file()), None)


def colmap_models(folder: Path) -> list[list[Path]]:
    """The cameras, images and points file of each model. Binary wins; some may not exist."""
    models = []
    for pattern in _MODEL_FOLDERS:
        for place in sorted(folder.glob(pattern)) if pattern != "." else [folder]:
            inner = place.relative_to(folder)
            if any(_is_ignored(folder / step) for step in [inner, *inner.parents][:-1]):
                continue
            forms = [
                [place / f"{part}{suffix}" for part in ("cameras", "images", "points3D")]
                for suffix in (".bin", ".txt")
            ]
            model = max(forms, key=_count_required)
            if _count_required(model):
                models.append(model)
    return models


def photos_under(folder: Path) -> Iterator[Path]:
    return (path for path in files_under(folder) if path.suffix.lower() in PHOTO_SUFFIXES)


def folders_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_dir() and not _is_ignored(path))


def files_under(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        # Linked folders are common in data sets, and a link may lead back up.
        visited.add(here.resolve())
        folders[:] = [
            name
            for name in sorted(folders)
            if not _is_ignored(here / name) and (here / name).resolve() not in visited
        ]
        for path in (here / name for name in sorted(names) if not name.startswith(".")):
            if path.is_file():
                yield path


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts 2.jpg before 10.jpg."""
    pieces = re.split(r"(\d+)", name)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def _count_required(model: list[Path]) -> int:
    return sum(path.is_file() for path in model[:2])


def _is_ignored(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in ("truth", "__MACOSX"):
        return True
    # A copy often loses its hidden files.
    return (folder / MARKER).exists() or (folder / "cache/scene.json").exists()
