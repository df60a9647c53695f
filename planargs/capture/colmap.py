"""A COLMAP model and its photos to a Capture."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from planargs.capture.colmap_files import ImageRecord, read_cameras, read_images, read_points
from planargs.capture.data import Capture, Photo, Points
from planargs.capture.files import PHOTO_FOLDERS
from planargs.core.errors import PlanargsError


def read_colmap(folder: Path, models: list[list[Path]]) -> Capture:
    """Read the one of `models` that has the most images."""
    images, (cameras_path, images_path, points_path) = max(
        ((read_images(model[1]), model) for model in models), key=lambda pair: len(pair[0])
    )
    lenses = read_cameras(cameras_path)
    root = max(
        (folder / name for name in (*PHOTO_FOLDERS, ".")),
        key=lambda place: sum((place / image.name).is_file() for image in images),
    )
    photos = []
    for image in images:
        if image.camera_id not in lenses:
            raise PlanargsError(
                f"{images_path}: {image.name} uses camera {image.camera_id}, which "
                f"{cameras_path.name} lacks. Export the model from COLMAP again."
            )
        lens = lenses[image.camera_id]
        photos.append(Photo(image.name, root / image.name, lens, image.camera_from_world))

    form = "binary" if images_path.suffix == ".bin" else "text"
    source = f"COLMAP {form} model in {images_path.parent.relative_to(folder).as_posix()}"
    if len(models) > 1:
        source += f", the largest of {len(models)}"
    points = _points(points_path, images) if points_path.is_file() else Points()
    return Capture(folder, source, photos, points, [])


def _points(path: Path, images: list[ImageRecord]) -> Points:
    records = read_points(path)
    positions = np.array([record.position for record in records]).reshape(-1, 3)
    seen_by_id = defaultdict(list)
    for index in np.flatnonzero(np.isfinite(positions).all(axis=1)).tolist():
        for image_id in set(records[index].image_ids):
            seen_by_id[image_id].append(index)
    return Points(positions, {i.name: np.array(seen_by_id[i.image_id], int) for i in images})
