"""The last word on the poses: points measured anew by their patches, and a freer camera model."""

from dataclasses import replace

import numpy as np

from planargs.capture.sfm.bundle import Bundle, Freedom, settle_points
from planargs.capture.sfm.cameras import unit
from planargs.capture.sfm.model import TOLERANCE, Model
from planargs.capture.sfm.patches import cut_patches, find_patches
from planargs.capture.sfm.sightings import Sightings, ranks_within
from planargs.core.parallel import parallel_map
from planargs.core.progress import track

_POINTS_PER_CELL = 8
_SEARCHES_PER_CELL = 40
_WIDEST_ANGLE = np.radians(35)
_SHUTTER = np.radians(1.0)
FINE = Freedom(lens=(200.0, 5.0, 5.0, 0.1, 0.02), shutter=_SHUTTER)
_UNCONFIRMED = 0.5
"""The weight of a feature whose patch was not found again."""


def measure(model: Model) -> Sightings:
    """A well-spread choice of the points, sought in every nearby view that should see them."""
    cameras, graph = model.cameras, model.graph
    known = model.sightings(model.views)[0].thinned(_POINTS_PER_CELL)
    rays = unit(model.positions[known.point] - cameras.centres[known.view])
    central = (rays * known.per_sighting(known.sums(rays))).sum(axis=1)
    source = np.lexsort((-central, known.point))[known.starts[:-1]]
    source = source[np.argsort(known.view[source], kind="stable")]
    sources, source_rays = known[source], rays[source]
    owned = np.split(np.arange(len(source)), np.searchsorted(sources.view, range(1, len(graph))))
    cutting = track("Cutting patches", sorted(model.views), len(model.views))
    patches = np.vstack([cut_patches(model, v, sources.place[owned[v]]) for v in cutting])

    def search(view: int) -> Sightings:
        near = {
            far for other in model.neighbours(view) for far in [other, *model.neighbours(other)]
        }
        chosen = np.concatenate([owned[other] for other in sorted(near | {view})])
        positions = model.positions[sources.point[chosen]]
        places = cameras.project(np.full(len(chosen), view), positions)
        cosine = (unit(positions - cameras.centres[view]) * source_rays[chosen]).sum(axis=1)
        half = -graph.photos[view].to_places(np.zeros(2))
        visible = (np.abs(places) < half).all(axis=1) & (cosine > np.cos(_WIDEST_ANGLE))
        chosen, places = chosen[visible], places[visible]
        # Every view prefers the same points, so that those are seen often.
        rank = ranks_within(np.zeros(len(chosen), int), places, sources.point[chosen] * 7919 % 256)
        chosen = chosen[(rank < _SEARCHES_PER_CELL) | (sources.view[chosen] == view)]
        points = sources.point[chosen]
        found = find_patches(
            model, view, patches[chosen], sources.view[chosen], model.positions[points]
        )
        return Sightings(np.full(len(points), view), points, found.places, found.sharpness)[
            found.alike
        ]

    parts = parallel_map(search, model.views, "Measuring points")
    return Sightings.joined([*parts, replace(known, sharpness=known.sharpness * _UNCONFIRMED)])


def polish(
    model: Model, sightings: Sightings, freedom: Freedom, rounds: int = 3
) -> tuple[Sightings, Freedom]:
    """Adjust the model to the sightings. Returns those that fit, in units of their real noise."""
    cameras, positions, views = model.cameras, model.positions, np.array(model.views)
    sightings = sightings[sightings.sound(cameras, positions, np.ones(len(sightings), bool))]
    settle_points(cameras, positions, sightings, 2)
    for _ in track("Refining poses", range(rounds), rounds):
        if not len(sightings):
            break
        Bundle(cameras, positions, sightings, views, freedom).adjust(4)
        settle_points(cameras, positions, sightings, 1)
        misfits = sightings.misfits(cameras, positions)
        noise = max(float(np.median(misfits)), 0.1)
        fits = (misfits < 6 * noise) & (sightings.misses(cameras, positions) < TOLERANCE)
        sightings = replace(sightings, sharpness=sightings.sharpness / noise)
        sightings = sightings[sightings.sound(cameras, positions, fits)]
        # Where the shutter is global its terms come out small, and the prior then pins them.
        turn = float(np.sqrt(np.median(cameras.shutters[views] ** 2)))
        freedom = replace(freedom, shutter=float(np.clip(1.5 * turn, 1e-5, 2 * _SHUTTER)))
    return sightings, freedom
