"""Photos and frames without poses: which of them to pose, and the file that keeps their poses."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from planargs.capture.capture import header_fault
from planargs.capture.data import Photo, Picture, Points
from planargs.capture.forms import Form
from planargs.capture.images import exif_orientation
from planargs.capture.lens import Lens
from planargs.capture.mask_files import find_masks, unused_masks
from planargs.capture.masks import mask_orientation
from planargs.core.errors import PlanargsError
from planargs.core.files import read_arrays, write_arrays
from planargs.core.limits import MIN_VIEWS

FORMAT = 1
_MIRRORED = (2, 4, 5, 7)


def photo_paths(form: Form) -> dict[str, Path]:
    root = form.root or form.place
    return {path.relative_to(root).as_posix(): path for path in form.media}


def usable_pictures(form: Form, paths: Mapping[str, Path]) -> tuple[list[Picture], list[str]]:
    """The pictures at `paths` with their masks, and a line for each file that is left out."""
    masks = find_masks(form.place, list(paths))
    pictures, skipped = [], list(form.unused)
    for name, path in paths.items():
        if fault := header_fault(path):
            skipped.append(f"{name}: {fault}")
            continue
        if name in masks:
            mask_orientation(masks[name], path)
        # As stored, a turned photo shares its camera with the others. A mirrored one fits none.
        turn = tag if (tag := exif_orientation(path)) in _MIRRORED else 1
        pictures.append(Picture(name, path, mask=masks.get(name), orientation=turn))
    if len(pictures) < MIN_VIEWS:
        lost = f" Left out: {len(skipped)}, such as {skipped[0]}." if skipped else ""
        what = "distinct frames" if form.kind == "video" else "usable photos"
        raise PlanargsError(
            f"{form.place} has too few {what}: {len(pictures)}, where at least {MIN_VIEWS} are "
            f"needed.{lost} Walk round the room, and take a photo at every step."
        )
    return pictures, skipped + unused_masks(form.place, masks.values())


def save_poses(path: Path, photos: Sequence[Photo], points: Points) -> None:
    header = {
        "names": [photo.name for photo in photos],
        "lenses": [astuple(photo.lens) for photo in photos],
    }
    nothing = np.empty(0, int)
    seen = {f"seen_{i}": points.seen_in.get(photo.name, nothing) for i, photo in enumerate(photos)}
    poses = np.array([photo.camera_from_world for photo in photos])
    write_arrays(path, FORMAT, header, {"poses": poses, "points": points.positions, **seen})


def load_poses(path: Path, pictures: Sequence[Picture]) -> tuple[list[Photo], Points]:
    """Those of the `pictures` that were posed."""
    header, arrays = read_arrays(path, FORMAT)
    places = {name: index for index, name in enumerate(header["names"])}
    photos = []
    for picture in pictures:
        if (index := places.get(picture.name)) is not None:
            model, width, height, params = header["lenses"][index]
            lens = Lens(model, width, height, tuple(params))
            photos.append(
                Photo(**vars(picture), lens=lens, camera_from_world=arrays["poses"][index])
            )
    seen_in = {name: arrays[f"seen_{index}"] for name, index in places.items()}
    return photos, Points(arrays["points"], seen_in)
