"""Which form a capture has, and which files are its input. Imports nothing heavy."""

import os
import re
from dataclasses import dataclass, replace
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
    photos_under,
    read_frames,
    transforms_files,
)
from planargs.capture.loose import UNREAD_SUFFIXES, loose_media
from planargs.capture.mask_files import mask_files
from planargs.capture.scans.layouts import Scan, find_scan, scan_files
from planargs.core.errors import PlanargsError

ARCHIVE_SUFFIXES = (".zip", ".r3d")
_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_POSES_BESIDE = {
    **dict.fromkeys(PHOTO_FOLDERS, ("sparse", "colmap", "transforms.json", "cameras")),
    "corrected_images": ("corrected_cameras",),
    "color": ("pose",),
    "rgb": ("metadata.json", "colmap"),
    "rgb.mp4": ("odometry.csv",),
}
_PART_SUFFIXES = (*PHOTO_SUFFIXES, ".json", ".bin", ".txt", ".csv")


@dataclass(frozen=True)
class Form:
    kind: Literal["transforms", "colmap", "scan", "photos", "video"]
    place: Path
    """The folder that holds it, or a lone video."""
    media: tuple[Path, ...] = ()
    """The photos that have no poses, or the videos."""
    scan: Scan | None = None
    unused: tuple[str, ...] = ()
    """A line for each picture or video that is not among the `media`."""
    root: Path | None = None
    """What the names of the `media` start from, if not from `place`."""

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
        if scene.suffix.lower() in _OTHER_ARCHIVES:
            raise PlanargsError(f"{scene} is not a zip archive. Unpack it, and give the folder.")
        return Form("video", scene, (scene,))
    return _with_poses(scene) or _without_poses(scene)


def no_capture(folder: Path) -> PlanargsError:
    """For a folder in which nothing was recognised."""
    remedy = "Give a folder of photos, a video, or the export of a scanning app."
    for path in files_under(folder):
        if is_archive(path):
            remedy = f"If {path.name} is one, give that file."
        elif path.suffix.lower() in UNREAD_SUFFIXES:
            remedy = f"Files such as {path.name} are not read: export them as JPEG or TIFF."
    return PlanargsError(f"{folder} holds no capture. {remedy}")


def overlooked_poses(scene: Path) -> list[str]:
    """A warning if only the photos or the video of a posed capture were given."""
    beside = (scene.absolute().parent / name for name in _POSES_BESIDE.get(scene.name, ()))
    return [
        f"{path} lies beside it. Give their folder to use those poses, and any depth."
        for path in beside
        if path.exists()
    ][:1]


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
    for inner in folders_in(folder):
        if _with_poses(inner) and any(photos_under(inner)):
            raise PlanargsError(
                f"{folder} has a capture with poses in {inner.name}. Give that folder or, to "
                "compute poses afresh, the folder of the photos alone."
            )
    found = loose_media(folder)
    if found.videos:
        return Form("video", folder, found.videos, unused=found.unused)
    if found.photos:
        return Form("photos", folder, found.photos, unused=found.unused, root=found.root)
    return None


def _frames(folder: Path) -> list[dict]:
    return [frame for path in transforms_files(folder) for frame in read_frames(path)]


def _model_and_photos(folder: Path) -> list[Path]:
    models = [path for model in colmap_models(folder) for path in model if path.is_file()]
    # The model is not parsed here. A stray picture is one whose name it does not even contain.
    listed = b"".join(path.read_bytes() for path in models if path.stem == "images")
    roots = [folder / name for name in PHOTO_FOLDERS if (folder / name).is_dir()]
    files = list(files_under(folder))
    in_roots = {path for path in files if any(map(path.is_relative_to, roots))}
    named = _contained({os.fsencode(p.name) for p in files if p not in in_roots}, listed)
    return [*models, *(p for p in files if p in in_roots or os.fsencode(p.name) in named)]


def _contained(names: set[bytes], text: bytes) -> set[bytes]:
    """With one search for each ending, since one for each name would take quadratic time."""
    endings = {name[-4:] for name in names}
    ends = {last: [m.end() for m in re.finditer(re.escape(last), text)] for last in endings}
    shapes = {(name[-4:], len(name)) for name in names}
    return names & {text[end - length : end] for last, length in shapes for end in ends[last]}
