"""The two views that a model starts from."""

import cv2
import numpy as np
import pycolmap

from planargs.capture.sfm.cameras import FOCAL
from planargs.capture.sfm.graph import Graph, Link, Pair
from planargs.capture.sfm.locating import rotation_and_centre
from planargs.capture.sfm.model import TOLERANCE, Model

_LEAST_SEED_POINTS = 30
_SEED_PARALLAX = np.radians(2.5)
_FOCALS = np.geomspace(250, 1600, 24)


def is_a_turn(graph: Graph, link: Link) -> bool:
    """Whether a turn on the spot explains the matches, with any lens.

    With a wrong focal length such a pair seems to have parallax, and maps to a flat, false scene.
    """
    step = len(link.own) // 100 + 1
    places = graph.places[np.stack([link.own[::step], link.other[::step]])]
    radii = np.linalg.norm(places, axis=-1, keepdims=True) + 1e-9
    focals = np.tile(_FOCALS, 2)[:, None, None, None]
    angles = np.concatenate(
        [np.arctan(radii / focals[: len(_FOCALS)]), radii / focals[len(_FOCALS) :]]
    )
    rays = np.concatenate([np.sin(angles) * places / radii, np.cos(angles)], axis=-1)
    first, second, weights = rays[:, 0], rays[:, 1], np.ones(1)
    for _ in range(3):
        left, _, right = np.linalg.svd((first * weights).mT @ second)
        misses = (
            np.linalg.norm(first @ (left @ right) - second, axis=-1, keepdims=True) * focals[:, 0]
        )
        weights = 1 / (TOLERANCE**2 + misses**2)
    return bool(np.quantile(misses, 0.75, axis=1).min() < TOLERANCE)


def _flat_share(graph: Graph, link: Link) -> float:
    """The share of matches that a homography explains."""
    ends = graph.places[link.own], graph.places[link.other]
    _, flat = cv2.findHomography(*ends, cv2.RANSAC, TOLERANCE, maxIters=50)
    return 0.0 if flat is None else float(flat.mean())


def seeds(graph: Graph, among: np.ndarray) -> list[Pair]:
    """Pairs to start from, by how many of their matches neither a plane nor a turn explains."""
    views = np.flatnonzero(among)
    scores = {}
    for view in views[:: len(views) // 40 + 1].tolist():
        for other, link in graph.links[view].items():
            if among[other] and len(link.own) >= _LEAST_SEED_POINTS:
                deep = len(link.own) * (1 - _flat_share(graph, link))
                scores[min(view, other), max(view, other)] = (deep + 1) * link.share**0.5
    return sorted(scores, key=lambda pair: -scores[pair])


def start(graph: Graph, lenses: np.ndarray, pair: Pair) -> Model | None:
    """A model of two views, if they have parallax."""
    link = graph.links[pair[0]][pair[1]]
    if is_a_turn(graph, link):
        return None
    model = Model(graph, lenses)
    rays = [
        model.cameras.local_rays(graph.view_of[ends], graph.places[ends])
        for ends in (link.own, link.other)
    ]
    options = pycolmap.RANSACOptions(
        max_error=0.4 * TOLERANCE / lenses[graph.device[pair[0]], FOCAL],
        min_num_trials=50,
        max_num_trials=300,
        random_seed=0,
    )
    found = pycolmap.estimate_relative_pose(*rays, options)
    if found is None:
        return None
    model.pose(pair[0], np.eye(3), np.zeros(3))
    model.pose(pair[1], *rotation_and_centre(found["cam2_from_cam1"]))
    _, angles, meets = model.meet(link.own, link.other)
    if (meets & (angles > _SEED_PARALLAX)).sum() < max(_LEAST_SEED_POINTS / 2, 0.3 * len(meets)):
        return None
    model.extend(pair[1])
    model.adjust(10)
    return model
