"""Recognise a scene folder, and check its poses against its photos. No pixels are decoded."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from planargs.capture.colmap import read_colmap
from planargs.capture.data import Capture, Photo, require_enough_views
from planargs.capture.files import (
    PHOTO_FOLDERS,
    colmap_models,
    natural_order,
    photos_under,
    require_folder,
    transforms_files,
)
from planargs.capture.images import UNREADABLE, image_size
from planargs.capture.transforms import read_transforms
from planargs.core.errors import PlanargsError

__all__ = ["Capture", "read_capture"]

_LEAST_SIDE = 16


def read_capture(folder: Path) -> Capture:
    """The posed photos of `folder` in natural name order, with lenses that fit their files."""
    capture = _read_poses(folder)
    for name, count in Counter(photo.name for photo in capture.photos).items():
        if count > 1:
            raise PlanargsError(
                f"{folder}: {name} has {count} poses in {capture.source}. Keep one of them."
            )
    photos, skipped = [], list(capture.skipped)
    for photo in sorted(capture.photos, key=lambda photo: natural_order(photo.name)):
        try:
            if min(size := image_size(photo.path)) < _LEAST_SIDE:
                skipped.append(f"{photo.name}: only {size[0]}×{size[1]} pixels")
            else:
                photos.append(_fitted_to_file(photo, *size))
        except FileNotFoundError:
            skipped.append(f"{photo.name}: the file is missing")
        except UNREADABLE:
            skipped.append(f"{photo.name}: not a readable image")
    skipped += _without_pose(capture)
    require_enough_views(capture, len(photos), skipped)
    return replace(capture, photos=photos, skipped=skipped)


def _read_poses(folder: Path) -> Capture:
    require_folder(folder)
    models = colmap_models(folder)
    if paths := transforms_files(folder):
        capture = read_transforms(folder, paths)
        if models:
            return replace(capture, source=f"{capture.source}, not the COLMAP model beside it")
        return capture
    if models:
        return read_colmap(folder, models)
    if folder.name in PHOTO_FOLDERS:
        raise PlanargsError(f"{folder} has no poses. Give the folder above it, if they are there.")
    if any(photos_under(folder)):
        raise PlanargsError(
            f"{folder} has photos but no poses. Compute them with COLMAP, and put its model in "
            f"{folder / 'sparse'}, or add a transforms.json."
        )
    raise PlanargsError(
        f"{folder} holds no capture. Give a folder with photos in images/ and their poses in "
        "sparse/ (a COLMAP model) or transforms.json."
    )


def _fitted_to_file(photo: Photo, width: int, height: int) -> Photo:
    """The photo with its lens scaled to the file, which may be a shrunk copy."""
    lens = photo.lens
    if (width, height) == (lens.width, lens.height):
        return photo
    # Shrinking rounds each side, by up to a pixel of the smaller image.
    slack = max(width + height, lens.width + lens.height)
    if abs(width * lens.height - height * lens.width) > slack:
        raise PlanargsError(
            f"{photo.path} is {width}×{height}, but its camera is {lens.width}×{lens.height}: it "
            "was cropped or turned. Use the photos that the poses were computed from."
        )
    return replace(photo, lens=lens.resized(width, height))


def _without_pose(capture: Capture) -> list[str]:
    posed = {photo.path for photo in capture.photos}
    return [
        f"{path.relative_to(root).as_posix()}: no pose"
        for root in (capture.folder / name for name in PHOTO_FOLDERS)
        if any(path.is_relative_to(root) for path in posed)
        for path in photos_under(root)
        if path not in posed
    ]
