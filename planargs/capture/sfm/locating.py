"""The pose of one view, from the points that its features match."""

import numpy as np
import pycolmap

from planargs.capture.sfm.cameras import FOCAL, Indices
from planargs.capture.sfm.model import TIGHT, TOLERANCE, Model

_LEAST_POINTS = 10
_WEAK = 300
"""A view with fewer points may have settled in a false minimum."""
_UNIT_CAMERA = pycolmap.Camera(model="SIMPLE_PINHOLE", width=1, height=1, params=[1, 0, 0])


def matched_points(model: Model, view: int, others: list[int]) -> np.ndarray:
    """Features of the view, and the points that their matches in the `others` see."""
    links = [model.graph.links[view][other] for other in others]
    seen = np.hstack([(link.own, model.point_of[link.other]) for link in links])
    return np.unique(seen[:, seen[1] >= 0], axis=1)


def locate(
    model: Model, view: int, features: Indices, points: Indices, tolerance: float = 1.5 * TOLERANCE
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The rotation and centre at which the view's `features` see `points`, and which of them do."""
    cameras = model.cameras
    rays = cameras.local_rays(np.full(len(features), view), model.graph.places[features])
    if len(features) < _LEAST_POINTS:
        return None
    options = pycolmap.AbsolutePoseEstimationOptions()
    options.ransac.max_error = tolerance / cameras.lenses[cameras.device[view], FOCAL]
    options.ransac.min_num_trials, options.ransac.max_num_trials = 30, 300
    options.ransac.random_seed = 0
    flat = rays[:, :2] / np.maximum(rays[:, 2:], 0.05)
    found = pycolmap.estimate_absolute_pose(flat, model.positions[points], _UNIT_CAMERA, options)
    if found is None:
        return None
    fits = found["inlier_mask"]
    if len(np.unique(features[fits])) < max(_LEAST_POINTS, 0.3 * len(np.unique(features))):
        return None
    return *rotation_and_centre(found["cam_from_world"]), fits


def rotation_and_centre(camera_from_world: pycolmap.Rigid3d) -> tuple[np.ndarray, np.ndarray]:
    return camera_from_world.rotation.matrix(), np.array(camera_from_world.inverse().translation)


def choose_focal(model: Model, view: int, features: Indices, points: Indices) -> None:
    """Give the first view of a device the focal length at which it sees the most points."""
    lens = model.cameras.lenses[model.graph.device[view]]
    most, best = 0, lens[FOCAL]
    for focal in best * 1.15 ** np.array(sorted(range(-6, 8), key=abs)):
        lens[FOCAL] = focal
        found = locate(model, view, features, points)
        if found and found[2].sum() > 1.05 * most:
            most, best = found[2].sum(), focal
    lens[FOCAL] = best


def relocate_weak_views(model: Model) -> None:
    """Pose them again, now that all their neighbours are known.

    One small, flat thing, such as a picture on a bare wall, fits two poses about equally well.
    """
    sightings = model.sightings(model.views)[0]
    observers = np.bincount(sightings.point, minlength=len(model.positions))
    counts = np.bincount(sightings.view, minlength=len(model.graph))
    for view in model.views:
        if counts[view] >= _WEAK or not (neighbours := model.neighbours(view)):
            continue
        features, points = matched_points(model, view, neighbours)
        # A point that only this view and one other see would fit either pose.
        firm = observers[points] - (model.point_of[features] == points) >= 2
        features, points = features[firm], points[firm]
        found = locate(model, view, features, points, TIGHT)
        before = (model.misses(features, model.positions[points]) < TIGHT).sum()
        if found and found[2].sum() > 1.05 * before + 2:
            model.cameras.rotations[view], model.cameras.centres[view], _ = found
