"""Poses for photos that have none."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from planargs.capture.data import MIN_VIEWS, Photo, Picture, Points
from planargs.capture.images import UNREADABLE
from planargs.capture.lens import Lens
from planargs.capture.sfm import reasons
from planargs.capture.sfm.attempt import Attempt, attempt
from planargs.capture.sfm.cameras import DIAGONAL, FISHEYE, FOCAL, K1, K2, MIDDLE
from planargs.capture.sfm.features import Features, find_features, read_grey
from planargs.capture.sfm.graph import LEAST_MATCHES, Graph
from planargs.capture.sfm.model import Model
from planargs.capture.sfm.sightings import Sightings
from planargs.core.parallel import parallel_map
from planargs.core.progress import note

_ENOUGH = 0.9
"""With a smaller share of the photos posed, a more sensitive attempt follows."""
_PHOTOS_AT_ONCE = 8
"""Bounds the memory on many cores: SIFT takes up to 250 MB for a photo."""
_NO_DISTORTION = 0.5
"""In places. A lens that moves its corners by less is not worth resampling the photos for."""


@dataclass(frozen=True, eq=False)
class Solution:
    photos: list[Photo]
    """The pictures that were posed, in their order."""
    points: Points
    failed: dict[str, str]
    """Why each other picture has no pose, by name."""
    facts: dict[str, Any]
    """For the report."""


def find_poses(pictures: Sequence[Picture], in_sequence: bool, scratch: Path) -> Solution:
    """Pose as many of the pictures as the evidence allows, which may be none."""
    solutions, attempts = [], []
    # With one thread a matrix product adds in one order, whatever the number of cores.
    with threadpool_limits(1, "blas"):
        for sensitive in (False, True):
            solution = _solve(pictures, in_sequence, scratch, sensitive)
            solutions.append(solution)
            attempts.append({"sensitive": sensitive, "posed": len(solution.photos)})
            readable = len(pictures) - list(solution.failed.values()).count(reasons.DAMAGED)
            if sensitive or readable < MIN_VIEWS or len(solution.photos) >= _ENOUGH * readable:
                break
            note(f"Posed {len(solution.photos)} of {readable} photos. Trying again, more closely.")
    best = max(solutions, key=lambda solution: len(solution.photos))
    best.facts["attempts"] = attempts
    return best


def _solve(
    pictures: Sequence[Picture], in_sequence: bool, scratch: Path, sensitive: bool
) -> Solution:
    room = Semaphore(_PHOTOS_AT_ONCE)

    def features_of(index: int) -> Features | str:
        with room:
            try:
                shot = read_grey(pictures[index], sensitive)
            except UNREADABLE:
                return reasons.DAMAGED
            # Outside the `try`, since a full disk raises the same error as a damaged file.
            features = find_features(shot, scratch / str(index), sensitive)
        return features if len(features.keypoints) >= LEAST_MATCHES else reasons.BARE

    found = parallel_map(features_of, range(len(pictures)), "Finding features")
    views = [view for view in found if isinstance(view, Features)]
    result = Attempt()
    if len(views) >= MIN_VIEWS:
        graph = Graph(views, in_sequence)
        graph.connect(sensitive)
        result = attempt(graph)
    why = {views[view].picture.name: reason for view, reason in result.failed.items()}
    photos, points, facts = [], Points(), result.facts
    if result.model and result.sightings:
        photos = [_photo(result.model, view) for view in sorted(result.model.views)]
        points = _points(result.model, result.sightings)
        facts |= _facts(result.model, result.sightings)
    failed = {
        picture.name: view if isinstance(view, str) else why.get(picture.name, reasons.TOO_FEW)
        for picture, view in zip(pictures, found, strict=True)
        if picture.name not in points.seen_in
    }
    return Solution(photos, points, failed, facts)


def _photo(model: Model, view: int) -> Photo:
    picture, pose = model.graph.photos[view].picture, np.eye(4)
    pose[:3, :3] = model.cameras.rotations[view]
    pose[:3, 3] = -pose[:3, :3] @ model.cameras.centres[view]
    carried = {field.name: getattr(picture, field.name) for field in fields(Picture)}
    return Photo(**carried, lens=_lens(model, model.graph.device[view]), camera_from_world=pose)


def _lens(model: Model, device: int) -> Lens:
    lens, (width, height) = model.cameras.lenses[device], model.graph.devices[device].size
    scale = np.hypot(width, height) / DIAGONAL
    terms = [
        lens[FOCAL] * scale,
        *(lens[MIDDLE] * scale + (width / 2, height / 2)),
        *lens[[K1, K2]],
    ]
    params = tuple(map(float, terms))
    if lens[FISHEYE]:
        return Lens("RADIAL_FISHEYE", width, height, params)
    radii = np.linspace(0, DIAGONAL / 2, 8) / lens[FOCAL]
    if np.abs(lens[K1] * radii**3 + lens[K2] * radii**5).max() * lens[FOCAL] < _NO_DISTORTION:
        return Lens("SIMPLE_PINHOLE", width, height, params[:3])
    return Lens("RADIAL", width, height, params)


def _points(model: Model, sightings: Sightings) -> Points:
    points, number = np.unique(sightings.point, return_inverse=True)
    order = np.argsort(sightings.view, kind="stable")
    views, starts = np.unique(sightings.view[order], return_index=True)
    names = [model.graph.photos[view].picture.name for view in views]
    return Points(
        model.positions[points], dict(zip(names, np.split(number[order], starts[1:]), strict=True))
    )


def _facts(model: Model, sightings: Sightings) -> dict[str, Any]:
    graph = model.graph
    diagonals = np.array([np.hypot(*device.size) for device in graph.devices])[graph.device]
    misses = sightings.misses(model.cameras, model.positions) * diagonals[sightings.view] / DIAGONAL
    devices, counts = np.unique(graph.device[model.views], return_counts=True)
    cameras = [
        vars(_lens(model, device))
        | {"photos": int(count), "focal_in_exif": graph.devices[device].focal is not None}
        for device, count in zip(devices, counts, strict=True)
    ]
    return {
        "points": len(sightings.starts) - 1,
        "median_error_pixels": round(float(np.median(misses)), 3),
        "cameras": cameras,
    }
