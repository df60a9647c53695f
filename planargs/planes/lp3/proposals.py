"""The planes that prompted regions propose, each fitted once to all the views that show it."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from planargs.geometry.plane import Plane
from planargs.planes.lp3.fitting import any_plane, refit_together
from planargs.planes.lp3.flatness import Samples, fits
from planargs.planes.rims import Rim, rim_patches, rim_planes
from planargs.planes.support import Candidate

_MARGIN = 0.1
_LEAST_GAIN = 0.2
_MOST_VOTERS = 2000
_UNEXPLAINED = 0.1
_MOST_SEEDS = 100


def propose(
    known: Sequence[Candidate],
    rims: Sequence[Rim],
    samples: Samples,
    axes: Float[np.ndarray, "axis 3"],
) -> list[Candidate]:
    """The `known` candidates, then each plane that some regions fit clearly better than those."""
    candidates, best = list(known), np.zeros(len(rims))
    for candidate in known:
        np.maximum(best, fits(samples, candidate.plane), out=best)

    def refit(planes: Sequence[Plane]) -> list[Plane]:
        clouds = {plane: samples.rim[fits(samples, plane) > 0].reshape(-1, 3) for plane in planes}
        planes = [plane for plane in planes if len(clouds[plane])]
        return refit_together(planes, [clouds[plane] for plane in planes])

    def offer(plane: Plane, fit: Float[np.ndarray, " region"]) -> None:
        if np.maximum(fit - best - _MARGIN, 0).sum() >= _LEAST_GAIN:
            members = np.flatnonzero(fit > np.maximum(best - _MARGIN, 0)).tolist()
            if patches := rim_patches([rims[i] for i in members], plane):
                candidates.append(Candidate(plane, patches, np.zeros((0, 3))))
                np.maximum(best, fit, out=best)

    voters = rims[:: 1 + len(rims) // _MOST_VOTERS]
    aligned = refit([plane for normal in (*axes, *-axes) for plane in rim_planes(voters, normal)])
    for plane in sorted(aligned, key=lambda plane: -fits(samples, plane).sum()):
        offer(plane, fits(samples, plane))
    seeds = np.flatnonzero(best < _UNEXPLAINED)
    for i in seeds[:: 1 + len(seeds) // _MOST_SEEDS]:
        if best[i] < _UNEXPLAINED and (guess := any_plane(samples.rim[i], samples.eye[i])):
            for plane in refit([guess]):
                offer(plane, fits(samples, plane) * (best < _UNEXPLAINED))
    return candidates
