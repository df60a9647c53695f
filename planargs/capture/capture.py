"""Read a capture's poses, and check them against its photos. No pixels are decoded."""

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
    transforms_files,
)
from planargs.capture.forms import Form, no_capture, recognise
from planargs.capture.images import UNREADABLE, exif_orientation, image_size, sensor_orientation
from planargs.capture.mask_files import find_masks, mask_files, unused_masks
from planargs.capture.masks import mask_orientation
from planargs.capture.pixels import picture_size
from planargs.capture.scans.read import read_scan
from planargs.capture.transforms import read_transforms
from planargs.core.errors import PlanargsError
from planargs.core.limits import require_few_enough

__all__ = ["Capture", "checked", "header_fault", "read_capture", "read_poses"]

_LEAST_SIDE = 16


def read_capture(folder: Path) -> Capture:
    """The posed photos of `folder` in natural name order, with lenses that fit their files."""
    if (form := recognise(folder)) is None:
        raise no_capture(folder)
    return checked(read_poses(form))


def read_poses(form: Form) -> Capture:
    """What the files of poses say, before any photo is opened."""
    folder = form.place
    if form.scan:
        capture = read_scan(form.scan)
    elif form.kind == "transforms":
        capture = read_transforms(folder, transforms_files(folder))
        if colmap_models(folder):
            capture = replace(capture, source=f"{capture.source}, not the COLMAP model beside it")
    elif form.kind == "colmap":
        capture = read_colmap(folder, colmap_models(folder))
    else:
        raise PlanargsError(f"{folder} has no poses.")
    require_few_enough(folder, len(capture.photos))
    for name, count in Counter(photo.name for photo in capture.photos).items():
        if count > 1:
            raise PlanargsError(
                f"{folder}: {name} has {count} poses in {capture.source}. Keep one of them."
            )
    masks = find_masks(folder, [photo.name for photo in capture.photos])
    photos = [replace(p, mask=p.mask or masks.get(p.name)) for p in capture.photos]
    unposed = [] if form.scan else _without_pose(capture)
    if not (form.scan and masks):  # A thinned scan leaves most of its masks unused.
        unposed += unused_masks(folder, (photo.mask for photo in photos))
    return replace(capture, photos=photos, skipped=capture.skipped + unposed)


def checked(capture: Capture) -> Capture:
    """In natural name order, less the photos that cannot be opened."""
    photos, skipped = [], []
    for photo in sorted(capture.photos, key=lambda photo: natural_order(photo.name)):
        if fault := header_fault(photo.path):
            skipped.append(f"{photo.name}: {fault}")
            continue
        if photo.mask:
            mask_orientation(photo.mask, photo.path)
        photos.append(_fitted_to_file(photo))
    skipped += capture.skipped
    require_enough_views(capture, len(photos), skipped)
    return replace(capture, photos=photos, skipped=skipped)


def header_fault(path: Path) -> str | None:
    """Why the file is no photo that we can use, as far as its header tells."""
    try:
        width, height = image_size(path)
    except FileNotFoundError:
        return "the file is missing"
    except UNREADABLE:
        return "not a readable image"
    return f"only {width}×{height} pixels" if min(width, height) < _LEAST_SIDE else None


def _fitted_to_file(photo: Photo) -> Photo:
    """The photo with its lens scaled to the file, which may be a shrunk copy."""
    if fitted := _fitted(photo):
        return fitted
    # A lens of the other shape shows that the tool that made the poses turned the photo.
    for turn in (exif_orientation(photo.path), sensor_orientation(photo.path)):
        if fitted := _fitted(replace(photo, orientation=turn)):
            return fitted
    (width, height), lens = picture_size(photo), photo.lens
    raise PlanargsError(
        f"{photo.path} is {width}×{height}, but its camera is {lens.width}×{lens.height}: it "
        "was cropped or turned. Use the photos that the poses were computed from."
    )


def _fitted(photo: Photo) -> Photo | None:
    (width, height), lens = picture_size(photo), photo.lens
    if (width, height) == (lens.width, lens.height):
        return photo
    # Shrinking rounds each side, by up to a pixel of the smaller image.
    slack = max(width + height, lens.width + lens.height)
    if abs(width * lens.height - height * lens.width) > slack:
        return None
    return replace(photo, lens=lens.resized(width, height))


def _without_pose(capture: Capture) -> list[str]:
    posed = {photo.path for photo in capture.photos}
    used = posed.union(mask_files(capture.folder))
    return [
        f"{path.relative_to(root).as_posix()}: no pose"
        for root in (capture.folder / name for name in PHOTO_FOLDERS)
        if any(path.is_relative_to(root) for path in posed)
        for path in photos_under(root)
        if path not in used
    ]
