"""Depth from DUSt3R, on pairs of overlapping views, in the working frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from planargs.core.progress import note, track
from planargs.depth.dust3r_merge import Pair, Prediction, merge_pairs
from planargs.depth.dust3r_scales import ENOUGH_POINTS, solve_scales
from planargs.depth.pairs import Partners, choose_partners, in_groups, photos_of
from planargs.depth.sparse import sparse_depths
from planargs.geometry.key_views import key_views as choose_key_views
from planargs.priors.dust3r.checkpoint import LICENCE, load_dust3r
from planargs.priors.dust3r.head import PointMap
from planargs.priors.dust3r.inputs import Framing, framing, prepare
from planargs.priors.dust3r.network import Dust3r
from planargs.priors.speed import in_words, seconds_for
from planargs.priors.weights import locate
from planargs.scene.estimate import Estimate, Estimates
from planargs.scene.scene import Scene, View

_GROUP_PHOTOS = 64
"""So many encodings are held at once, of 3 MB each."""


def dust3r_estimates(scene: Scene, model: str, key_views: int, device: str) -> Estimates:
    """For `key_views` views and their partners; for all views if that is 0, or on a GPU."""
    network = load_dust3r(locate(model, packages=(), announce=note), device, model)
    cameras = [view.camera for view in scene.views]
    keys = choose_key_views(cameras, key_views if device == "cpu" else 0)
    sparse = sparse_depths(scene)
    partners = choose_partners(cameras, sparse, keys)
    groups = in_groups(partners, _GROUP_PHOTOS)
    # The second photo's points only serve to find the scale, so they are often not needed.
    unscaled = {view for view in partners if len(sparse[view].depth) < ENOUGH_POINTS}

    pairs = sum(map(len, partners.values()))
    flops = network.flops(
        patches=round(np.mean([_framing(scene.views[view]).patches for view in partners])),
        encodings=sum(len(photos_of(group, partners)) for group in groups),
        decodings=pairs,
        heads=pairs + sum(len(partners[view]) for view in unscaled),
    )
    note(
        f"DUSt3R on {pairs} ordered pairs, for {len(partners)} of {len(cameras)} views: about "
        f"{in_words(seconds_for(flops, device))}. Its weights are under {LICENCE}."
    )
    predictions = _predict(network, scene.views, partners, groups, unscaled)
    views = {
        view: merge_pairs(cameras[view].sized_like(found[0].first.points), found)
        for view, found in track("DUSt3R", predictions, len(partners))
    }
    for view, scale in solve_scales(views, sparse).items():
        views[view].depth[...] *= scale
    return {view: Estimate(views[view].depth, views[view].confidence) for view in partners}


def _predict(
    network: Dust3r,
    views: Sequence[View],
    partners: Partners,
    groups: list[list[int]],
    unscaled: set[int],
) -> Iterator[tuple[int, list[Pair]]]:
    """Each view with the pairs that have it first."""
    for group in groups:
        encodings = {}
        for view in group:
            for photo in photos_of([view], partners):
                if photo not in encodings:
                    encodings[photo] = network.encode(prepare(views[photo].image))
            pairs = []
            for other in partners[view]:
                first, second = network.decode(encodings[view], encodings[other], view in unscaled)
                seen = _uncropped(second, views[other]) if second else None
                pairs.append(Pair(other, _uncropped(first, views[view]), seen))
            yield view, pairs


def _uncropped(output: PointMap, view: View) -> Prediction:
    """The border that the network did not see gets its least confidence."""
    (width, height), (left, top, right, bottom) = _framing(view)
    border = (top, height - bottom), (left, width - right)
    return Prediction(
        np.pad(output.points.cpu().numpy(), (*border, (0, 0))),
        np.pad(output.confidence.cpu().numpy(), border, constant_values=1),
    )


def _framing(view: View) -> Framing:
    return framing(view.camera.width, view.camera.height)
