"""The published start: a round Gaussian at each sparse point, and more on planes that have few."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int

from planargs.core.errors import PlanargsError
from planargs.geometry.camera import Camera
from planargs.render.harmonics import CONSTANT
from planargs.scene.gaussians import Gaussians
from planargs.scene.masks import mask_under
from planargs.scene.prior import Prior, ViewPrior
from planargs.scene.scene import Scene, View
from planargs.train.spacing import NEIGHBOURS, spacing_of

_OPACITY = 0.1
_LEAST_SCALE = 3e-4
_VIEWS = 50
_HIDDEN = 1.1
"""A point that is this many times as deep as the prior is behind the surface."""
_SPARSE_SPACING = 2.0
_REGION_POINTS = 20
_ADDED_SCALE = 0.2


class _Sighting(NamedTuple):
    """The points that one view sees, and where, as shares of its width and height."""

    rows: Int[np.ndarray, " row"]
    places: Float[np.ndarray, "row 2"]

    def read(self, image: np.ndarray) -> np.ndarray:
        x, y = (self.places * image.shape[1::-1]).astype(int).T
        return image[y, x]


def sparse_gaussians(
    scene: Scene, prior: Prior, budget: int, sh_degree: int, random: np.random.Generator
) -> Gaussians:
    if len(scene.points) <= NEIGHBOURS:
        raise PlanargsError(
            "The paper's recipe starts from sparse points, and this scene has almost none. "
            "Use --train.recipe surface."
        )
    points = scene.points[_some_of(len(scene.points), budget, random)]
    spacing = spacing_of(torch.from_numpy(points)).numpy().clip(_LEAST_SCALE)

    # Points that no chosen view sees stay grey.
    colours, sightings = np.full((len(points), 3), 0.5), np.zeros((len(points), 1))
    positions, parents = [points], [np.arange(len(points))]
    for index in _some_of(len(scene.views), _VIEWS, random):
        view, maps = scene.views[index], prior.views[index]
        seen = _sighting(points, view, maps)
        sightings[seen.rows] += 1
        change = seen.read(view.image) / 255 - colours[seen.rows]
        colours[seen.rows] += change / sightings[seen.rows]
        for added, kin in _plane_points(view.camera, maps, seen, spacing, random):
            distances = torch.cdist(torch.from_numpy(added), torch.from_numpy(points[kin]).double())
            positions.append(added)
            parents.append(kin[distances.argmin(dim=1).numpy()])

    parent = np.concatenate(parents)
    kept = _some_of(len(parent), budget, random)
    scales = spacing[parent[kept]] * np.where(kept < len(points), 1, _ADDED_SCALE)
    harmonics = np.zeros((len(kept), (sh_degree + 1) ** 2, 3))
    harmonics[:, 0] = (colours[parent[kept]] - 0.5) / CONSTANT
    fields = [
        np.concatenate(positions)[kept],
        np.log(scales)[:, None].repeat(3, axis=1),
        np.tile([1, 0, 0, 0], (len(kept), 1)),
        np.full(len(kept), math.log(_OPACITY / (1 - _OPACITY))),
        harmonics,
    ]
    return Gaussians(*(field.astype(np.float32) for field in fields))


def _some_of(count: int, most: int, random: np.random.Generator) -> Int[np.ndarray, " _"]:
    return np.sort(random.choice(count, min(count, most), replace=False))


def _sighting(points: Float[np.ndarray, "point 3"], view: View, maps: ViewPrior) -> _Sighting:
    camera = view.camera
    rows = np.flatnonzero(camera.sees(points))
    pixels, depth = camera.project(points[rows])
    places = (pixels / (camera.width, camera.height)).clip(0, 1 - 1e-9)
    surface = _Sighting(rows, places).read(maps.depth)
    visible = (surface <= 0) | (depth < _HIDDEN * surface)
    if view.mask is not None:
        visible &= mask_under(view.mask, pixels)
    return _Sighting(rows[visible], places[visible])


def _plane_points(
    camera: Camera,
    maps: ViewPrior,
    seen: _Sighting,
    spacing: Float[np.ndarray, " point"],
    random: np.random.Generator,
) -> Iterator[tuple[Float[np.ndarray, "added 3"], Int[np.ndarray, " kin"]]]:
    """For each sparse region: new points (eq. 1), and the old ones that they may take after."""
    known = (maps.label > 0) & (maps.depth > 0)
    surface, labels = camera.sized_like(maps.depth).unproject(maps.depth)[known], maps.label[known]
    homes, usual = seen.read(maps.label), spacing.mean()
    for label in np.flatnonzero(np.bincount(labels)):
        own = seen.rows[homes == label]
        if len(own) <= 1 or spacing[own].mean() >= _SPARSE_SPACING * usual:
            region = surface[labels == label]
            kin = own if len(own) > 1 else np.arange(len(spacing))
            yield region[_some_of(len(region), _REGION_POINTS, random)], kin
