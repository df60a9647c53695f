"""A Capture to a Scene: decoded, undistorted, split and moved into the working frame."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from planargs.capture.data import Capture, Points, require_enough_views
from planargs.capture.masks import mask_doubts
from planargs.capture.sensor import frame_from_sensor
from planargs.capture.settings import PhotoSettings
from planargs.capture.triangulate import median_depth, triangulate, unmasked_points
from planargs.capture.views import load_view
from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.core.progress import note
from planargs.geometry.frame import MEDIAN_DEPTH, Frame
from planargs.scene.scene import Scene, View

_MIN_POINTS = 20
_MIN_SPREAD = 0.005
"""The least spread of the cameras, as a share of the median depth, that gives any depth."""


def build_scene(
    capture: Capture, max_pixels: int = PhotoSettings.max_pixels, holdout: int = 0
) -> Scene:
    """Photos are shrunk to about `max_pixels`, and every `holdout`-th is kept for scoring."""
    views, held_out = _load_views(capture, max_pixels, holdout)
    origin = np.mean([view.camera.centre for view in views], axis=0)
    try:
        frame, points = _frame_from_photos(capture, views, origin)
    except PlanargsError:
        # A sensor needs neither texture nor parallax.
        if not (sensed := frame_from_sensor(capture, views, origin)):
            raise
        frame, points = sensed
    return Scene(_moved(views, frame), _moved(held_out, frame), frame, points, capture.metric)


def _frame_from_photos(
    capture: Capture, views: list[View], origin: Float[np.ndarray, " 3"]
) -> tuple[Frame, Float[np.ndarray, "point 3"]]:
    """The working frame, and in it the points that the photos share."""
    spread = spread_of(capture, views)
    # The cameras' spread serves as the unit until the depth is known.
    draft = Frame(origin, spread)
    drafted = _moved(views, draft)
    points = capture.points.confirmed_by([view.name for view in views])
    points = Points(draft.to_working(points.positions), points.seen_in)
    points = unmasked_points(drafted, points)
    if len(points.positions) < _MIN_POINTS:
        points = triangulate(drafted)
    depth = median_depth(drafted, points)
    if len(points.positions) < _MIN_POINTS or depth <= 0:
        raise PlanargsError(
            f"{capture.folder}: the photos share almost no points at the poses in "
            f"{capture.source}. Either the poses are wrong (check their axes and direction), or "
            "there is no parallax, overlap or texture: walk between photos, and keep edges and "
            "furniture in view."
        )
    if depth * _MIN_SPREAD > 1:
        raise _no_parallax(capture)
    return Frame(origin, spread * depth / MEDIAN_DEPTH), points.positions * (MEDIAN_DEPTH / depth)


def spread_of(capture: Capture, views: list[View]) -> float:
    """Of the cameras' centres. Stops if they are all one."""
    centres = np.array([view.camera.centre for view in views])
    if (spread := float(np.linalg.norm(centres.std(axis=0)))) <= 1e-12 * np.abs(centres).max():
        raise _no_parallax(capture)
    return spread


def _load_views(capture: Capture, max_pixels: int, holdout: int) -> tuple[list[View], list[View]]:
    """The used and the held-out views, in the input's frame."""
    loaded = parallel_map(lambda p: load_view(p, max_pixels), capture.photos, "Reading photos")
    views, held_out, lost = [], [], []
    for index, (photo, view) in enumerate(zip(capture.photos, loaded, strict=True)):
        if view is None:
            lost.append(f"{photo.name}: the image is cut short or damaged")
            note(f"Skipped {lost[-1]}.")
        elif photo.held_out or (holdout and index % holdout == 0):
            lost.append(f"{photo.name}: held out")
            held_out.append(view)
        else:
            views.append(view)
    require_enough_views(capture, len(views), lost)
    for doubt in mask_doubts(views):
        note(f"Warning: {doubt}")
    return views, held_out


def _moved(views: list[View], frame: Frame) -> list[View]:
    return [replace(view, camera=frame.camera_to_working(view.camera)) for view in views]


def _no_parallax(capture: Capture) -> PlanargsError:
    return PlanargsError(
        f"{capture.folder}: all photos in {capture.source} were taken from one spot, so there is "
        "no parallax to give depth. Walk between photos."
    )
