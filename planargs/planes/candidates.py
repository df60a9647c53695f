"""The list of planes that the whole scene shares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planargs.core.parallel import parallel_map
from planargs.depth.images import noise_level, texture
from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.planes.ransac import THICKNESS, surface_planes
from planargs.planes.rims import find_rims, rim_patches, rim_planes
from planargs.planes.support import Candidate
from planargs.planes.surfels import room_axes, surfels_of
from planargs.scene.mesh import Mesh
from planargs.scene.prior import MeasuredDepth


def propose_planes(
    anchor: Mesh, cameras: Sequence[Camera], greys: Sequence[np.ndarray], measured: Sequence[MeasuredDepth]
) -> list[Candidate]:
    """Planes of the anchor mesh's flat parts, and of the rims of the photos' blank regions."""
    surfels = surfels_of(anchor)
    if len(surfels.areas) == 0:
        return []
    axes = room_axes(surfels)
    textures = [texture(grey) for grey in greys]
    blank_below = max(BL[0], BL[1] * noise_level(textures))
    found = parallel_map(
        lambda i: find_rims(cameras[i], measured[i], textures[i] < blank_below),
        range(len(cameras)),
        "Finding planes",
    )
    rims = [rim for view in found for rim in view]
    candidates = [replace(c, patches=rim_patches(rims, c.plane)) for c in surface_planes(surfels, axes)]
    for normal in (*axes, *-axes):
        for plane in rim_planes(rims, normal):
            patches = rim_patches(rims, plane)
            if patches and not any(_coincide(c.plane, plane, np.vstack(patches)) for c in candidates):
                candidates.append(Candidate(plane, patches, np.zeros((0, 3))))
    return candidates


BL = (0.8, 2.5)
def _coincide(one: Plane, other: Plane, around: np.ndarray) -> bool:
    if one.normal @ other.normal < 0.99:
        return False
    return np.abs(one.height_of(around) - other.height_of(around)).mean() < 0.6 * THICKNESS
