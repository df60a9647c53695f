"""The photos and videos of a folder that has no poses. Imports nothing heavy."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from planargs.capture.files import (
    PHOTO_FOLDERS,
    PHOTO_SUFFIXES,
    files_under,
    natural_order,
    photos_under,
)
from planargs.capture.mask_files import MASK_FOLDERS, mask_files
from planargs.core.limits import MIN_VIEWS, MOST_VIEWS, require_few_enough

VIDEO_SUFFIXES = (
    *(".mov", ".mp4", ".m4v", ".mkv", ".webm", ".avi", ".3gp", ".mts", ".m2ts", ".ts"),
    *(".mpg", ".mpeg", ".wmv", ".flv", ".ogv", ".mxf", ".dv", ".h264", ".hevc"),
)
UNREAD_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".avif", ".jxl")
_MAP_FOLDERS = re.compile(r"(depths?|confidence|normals?)(_\d)?|geomprior|planarprior")
_MOST_STILLS = 9
"""So few photos beside a video are snapshots, and not the capture."""


@dataclass(frozen=True)
class Loose:
    root: Path
    """What the photos' names start from."""
    photos: tuple[Path, ...]
    videos: tuple[Path, ...]
    """Only if there are no `photos`."""
    unused: tuple[str, ...]
    """A line for each other picture or video."""


def loose_media(folder: Path) -> Loose:
    # Each photo may have a mask and a film. The walk ends early: this may be a whole home folder.
    files = list(islice(_media(folder), 3 * MOST_VIEWS + 1))
    require_few_enough(folder, -(-len(files) // 3))
    masks = set(mask_files(folder))
    photos = _of_kind((path for path in files if path not in masks), PHOTO_SUFFIXES)
    videos = _of_kind(files, VIDEO_SUFFIXES)
    reasons = dict.fromkeys(_of_kind(files, UNREAD_SUFFIXES), "not read; export it as JPEG")
    stems = {path.with_suffix("") for path in photos}
    # A live photo has a short film of its own name.
    has_walk = any(video.with_suffix("") not in stems for video in videos)
    if videos and len(photos) <= (_MOST_STILLS if has_walk else MIN_VIEWS - 1):
        reasons |= dict.fromkeys(photos, "a photo, where the video is used")
        return Loose(folder, (), videos, _lines(folder, reasons))
    reasons |= dict.fromkeys(videos, "a video, where the photos are used")
    root = _photo_folder(folder)
    if root is None or 2 * sum(root in path.parents for path in photos) < len(photos):
        root = folder
    reasons |= {p: f"outside {root.name}/" for p in photos if not p.is_relative_to(root)}
    photos = tuple(path for path in photos if path not in reasons)
    require_few_enough(folder, len(photos))
    return Loose(root, photos, (), _lines(folder, reasons))


def _media(folder: Path) -> Iterator[Path]:
    suffixes = {*PHOTO_SUFFIXES, *VIDEO_SUFFIXES, *UNREAD_SUFFIXES}
    largest = _photo_folder(folder)
    copies = {name for name in PHOTO_FOLDERS if folder / name != largest}
    for path in files_under(folder):
        parts = path.relative_to(folder).parts
        if path.suffix.lower() in suffixes and not (largest and parts[0] in copies):
            folders = (part.lower() for part in parts[:-1])
            if not any(name in MASK_FOLDERS or _MAP_FOLDERS.fullmatch(name) for name in folders):
                yield path


def _photo_folder(folder: Path) -> Path | None:
    return next((folder / name for name in PHOTO_FOLDERS if any(photos_under(folder / name))), None)


def _of_kind(paths: Iterable[Path], suffixes: tuple[str, ...]) -> tuple[Path, ...]:
    chosen = (path for path in paths if path.suffix.lower() in suffixes)
    return tuple(sorted(chosen, key=lambda path: natural_order(path.as_posix())))


def _lines(folder: Path, reasons: dict[Path, str]) -> tuple[str, ...]:
    return tuple(f"{path.relative_to(folder).as_posix()}: {why}" for path, why in reasons.items())
