"""Which form a capture has, and which files are its input. Imports nothing heavy."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from planargs.capture.companions import companion_files
from planargs.capture.files import (
    PHOTO_FOLDERS,
    PHOTO_SUFFIXES,
    colmap_models,
    files_under,
    find_photo,
    folders_in,
    natural_order,
    photos_under,
    read_frames,
    transforms_files,
)
from planargs.capture.mask_files import MASK_FOLDERS, mask_files
from planargs.capture.scans.layouts import Scan, find_scan, scan_files
from planargs.core.errors import PlanargsError
from planargs.core.limits import MIN_VIEWS, MOST_VIEWS, require_few_enough

ARCHIVE_SUFFIXES = (".zip", ".r3d")
VIDEO_SUFFIXES = (".mov", ".mp4", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".3gp")
_PART_SUFFIXES = (*PHOTO_SUFFIXES, ".json", ".bin", ".txt", ".csv")
_RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
_MAP_FOLDERS = re.compile(r"(depths?|confidence|normals?)(_\d)?|geomprior|planarprior")


@dataclass(frozen=True)
class Form:
    kind: Literal["transforms", "colmap", "scan", "photos", "video"]
    place: Path
    """The folder that holds it, or a lone video."""
    media: tuple[Path, ...] = ()
    """The photos that have no poses, or the videos."""
    scan: Scan | None = None
    unused: tuple[Path, ...] = ()
    """Videos that lost to photos, such as those of live photos."""

    @property
    def has_poses(self) -> bool:
        return self.kind not in ("photos", "video")

    @property
    def has_video(self) -> bool:
        return self.kind == "video" or bool(self.scan and self.scan.video)

    @property
    def has_depth(self) -> bool:
        if self.kind == "transforms":
            return any(companion_files(self.place, frame)[1] for frame in _frames(self.place))
        return bool(self.scan and self.scan.has_depth)

    def without_maps_in(self, folder: Path) -> "Form":
        """Depth maps saved as PNG would pass for photos."""
        photos = [p for p in self.media if p.suffix.lower() != ".png" or folder not in p.parents]
        return replace(self, media=tuple(photos))


def is_archive(scene: Path) -> bool:
    return scene.suffix.lower() in ARCHIVE_SUFFIXES and scene.is_file()


def recognise(scene: Path) -> Form | None:
    """The capture in a folder, if it has one, or a video. An archive must be unpacked first."""
    if not scene.exists():
        raise PlanargsError(f"{scene} does not exist. Give a folder of photos, a video or a scan.")
    if not scene.is_dir():
        if scene.suffix.lower() in _PART_SUFFIXES or not scene.is_file():
            raise PlanargsError(f"{scene} is only a part of a capture. Give its folder.")
        return Form("video", scene, (scene,))
    return _with_poses(scene) or _without_poses(scene)


def no_capture(folder: Path) -> PlanargsError:
    """For a folder in which nothing was recognised."""
    remedy = "Give a folder of photos, a video, or the export of a scanning app."
    for path in files_under(folder):
        if is_archive(path):
            remedy = f"If {path.name} is one, give that file."
        elif path.suffix.lower() in _RAW_SUFFIXES:
            remedy = f"RAW files such as {path.name} are not read: export them as JPEG or TIFF."
    return PlanargsError(f"{folder} holds no capture. {remedy}")


def input_files(form: Form) -> list[Path]:
    """Every file that can affect the scene, in a fixed order."""
    folder = form.place
    if form.scan:
        files = scan_files(form.scan)
    elif form.kind == "transforms":
        frames = _frames(folder)
        named = [find_photo(folder, frame["file_path"]) for frame in frames]
        named += [path for frame in frames for path in companion_files(folder, frame)]
        files = [*transforms_files(folder), *filter(None, named)]
    else:
        files = _model_and_photos(folder) if form.kind == "colmap" else list(form.media)
    return files + mask_files(folder)


def photo_root(folder: Path) -> Path:
    """What the names of photos without poses start from."""
    for root in (folder / name for name in PHOTO_FOLDERS):
        if len(list(islice(photos_under(root), MIN_VIEWS))) == MIN_VIEWS:
            return root
    return folder


def _with_poses(folder: Path) -> Form | None:
    scan = find_scan(folder)
    if not (scan and scan.beats_model):
        if transforms_files(folder):
            return Form("transforms", folder)
        if colmap_models(folder):
            return Form("colmap", folder)
    if scan and scan.video and not scan.has_poses:
        return Form("video", scan.root, (scan.video,))
    return Form("scan", folder, scan=scan) if scan else None


def _without_poses(folder: Path) -> Form | None:
    # Finding poses anew would mix several rooms, or throw away a sensor's depth.
    if inner := next((path for path in folders_in(folder) if _with_poses(path)), None):
        raise PlanargsError(f"{folder} has a capture with poses in {inner.name}. Give that folder.")
    root = photo_root(folder)
    found = (path for path in photos_under(root) if not _is_map(path.relative_to(root)))
    # Each may have a mask beside it. The walk ends early, since this may be a whole home folder.
    photos = list(islice(found, 2 * MOST_VIEWS + 1))
    if len(photos) <= 2 * MOST_VIEWS:
        photos = list(set(photos) - set(mask_files(folder)))
    require_few_enough(folder, len(photos))
    videos = _sorted(path for path in files_under(folder) if path.suffix.lower() in VIDEO_SUFFIXES)
    if videos and len(photos) < MIN_VIEWS:
        return Form("video", folder, videos)
    return Form("photos", folder, _sorted(photos), unused=videos) if photos else None


def _is_map(name: Path) -> bool:
    folders = (part.lower() for part in name.parts[:-1])
    return any(part in MASK_FOLDERS or _MAP_FOLDERS.fullmatch(part) for part in folders)


def _sorted(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(sorted(paths, key=lambda path: natural_order(path.as_posix())))


def _frames(folder: Path) -> list[dict]:
    return [frame for path in transforms_files(folder) for frame in read_frames(path)]


def _model_and_photos(folder: Path) -> list[Path]:
    models = [path for model in colmap_models(folder) for path in model if path.is_file()]
    # The model is not parsed here. A stray picture is one whose name it does not even contain.
    listed = b"".join(path.read_bytes() for path in models if path.stem == "images")
    roots = [folder / name for name in PHOTO_FOLDERS if (folder / name).is_dir()]
    photos = [
        path
        for path in files_under(folder)
        if any(map(path.is_relative_to, roots)) or os.fsencode(path.name) in listed
    ]
    return [*models, *photos]
