"""The list of planes that the whole scene shares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from planargs.core.parallel import parallel_map
from planargs.depth.images import noise_level, texture
from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.planes.ransac import THICKNESS, surface_planes
from planargs.planes.rims import find_rims, rim_patches, rim_planes
from planargs.planes.support import Candidate
from planargs.planes.surfels import Surfels
from planargs.scene.masks import Mask
from planargs.scene.prior import MeasuredDepth

# Texture below which a pixel is blank, in grey levels and in the scene's noise. The first pair
# keeps a noisy wall in one piece; the second parts it from the ceiling at a faint edge.
_BLANK_LIMITS = ((0.8, 2.5), (0.6, 1.8))
_SHELL_THICKNESS = 0.1
_MOST_AREA_BEHIND_SHELL = 0.02


def blank_masks(
    greys: Sequence[np.ndarray], masks: Sequence[Mask]
) -> list[Bool[np.ndarray, "limit height width"]]:
    """Each view's unmasked pixels without texture, by a lenient limit and by a strict one."""
    textures = [texture(grey) for grey in greys]
    noise = noise_level(textures, masks)
    limits = np.array([max(level, factor * noise) for level, factor in _BLANK_LIMITS])
    return [(t < limits[:, None, None]) & mask for t, mask in zip(textures, masks, strict=True)]


def propose_planes(
    surfels: Surfels,
    axes: np.ndarray,
    cameras: Sequence[Camera],
    blanks: Sequence[Bool[np.ndarray, "limit height width"]],
    measured: Sequence[MeasuredDepth],
) -> list[Candidate]:
    """Planes of the anchor mesh's flat parts, and of the rims of the photos' blank regions."""
    found = parallel_map(
        lambda i: [rim for blank in blanks[i] for rim in find_rims(cameras[i], measured[i], blank)],
        range(len(cameras)),
        "Finding planes",
    )
    rims = [rim for view in found for rim in view]
    candidates = [
        replace(c, patches=rim_patches(rims, c.plane)) for c in surface_planes(surfels, axes)
    ]
    for normal in (*axes, *-axes):
        for plane in rim_planes(rims, normal):
            patches = rim_patches(rims, plane)
            if patches and not any(
                _coincide(c.plane, plane, np.vstack(patches)) for c in candidates
            ):
                candidates.append(Candidate(plane, patches, np.zeros((0, 3))))
    return candidates


def mark_shell(candidates: list[Candidate], surfels: Surfels, axes: np.ndarray) -> list[Candidate]:
    """The outermost plane in each direction bounds the scene, if next to nothing is behind it."""
    shell = []
    for normal in (*axes, *-axes):
        facing = [c for c in candidates if c.plane.normal @ normal > 0.999]
        if facing:
            outermost = min(facing, key=lambda c: c.plane.offset)
            behind = outermost.plane.height_of(surfels.points) < -_SHELL_THICKNESS
            if np.average(behind, weights=surfels.areas) < _MOST_AREA_BEHIND_SHELL:
                shell.append(outermost)
    return [replace(c, is_shell=c in shell) for c in candidates]


def _coincide(one: Plane, other: Plane, around: np.ndarray) -> bool:
    if one.normal @ other.normal < 0.99:
        return False
    return np.abs(one.height_of(around) - other.height_of(around)).mean() < 0.6 * THICKNESS
