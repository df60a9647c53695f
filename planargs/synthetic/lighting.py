"""Light on every surface, worked out once per room: soft shadows and bounced light.

Irradiance is scaled so that a matte surface sends back its colour times that.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.geometry.raycast import Raycaster
from planargs.synthetic.atlas import Atlas, look_up
from planargs.synthetic.materials import Random
from planargs.synthetic.model import Light, Room
from planargs.synthetic.shapes import dot, unit

_SHADOW_RAYS = 12
_BOUNCE_RAYS = 40
_BOUNCES = 4
_LIFT = 0.004
"""How far off its surface a ray starts, so that it does not hit that surface."""
_AMBIENT = 0.03
"""Stands for the bounces that are not followed."""


@dataclass(frozen=True, eq=False)
class Lighting:
    atlas: Atlas
    irradiance: Float[np.ndarray, "height width 3"]
    direct: list[Float[np.ndarray, "height width 1"]]
    """For each light, the irradiance that comes straight from it, per unit of its power."""


def bake(
    room: Room,
    faces: Int[np.ndarray, "face 3"],
    caster: Raycaster,
    face_colours: Float[np.ndarray, "face 3"],
    spacing: float,
    random: Random,
) -> Lighting:
    """Light maps with texels `spacing` metres apart."""
    samples = [patch.samples(spacing) for patch in room.patches]
    shapes = [points.shape[:2] for points, _ in samples]
    points, normals = (
        np.concatenate([grid.reshape(-1, 3) for grid in grids]).astype(np.float32)
        for grids in zip(*samples, strict=True)
    )
    points += _LIFT * normals
    atlas = Atlas(room.patches, faces, shapes)
    ends = np.cumsum([rows * columns for rows, columns in shapes])

    def smoothed(values: np.ndarray, sigma: float) -> np.ndarray:
        """Blurred, or sampling noise would give plain walls a texture to match."""
        parts = np.split(values.astype(np.float32), ends[:-1])
        images = (part.reshape(*shape, -1) for part, shape in zip(parts, shapes, strict=True))
        return atlas.pack([np.atleast_3d(cv2.GaussianBlur(i, (0, 0), sigma)) for i in images])

    shares = np.column_stack([_direct(x, points, normals, caster, random) for x in room.lights])
    direct = smoothed(shares, 0.9)
    first = direct @ np.array([light.power for light in room.lights], np.float32) + _AMBIENT

    directions = _hemispheres(normals, random).reshape(-1, 3)
    hits = caster.cast(np.repeat(points, _BOUNCE_RAYS, axis=0), directions)
    lit_side = (hits.face >= 0) & (dot(hits.normal, directions) < 0)
    reflectance = face_colours.take(hits.face, axis=0) * lit_side[:, None]
    places, irradiance = atlas.locate(hits), first
    mean = np.full(_BOUNCE_RAYS, 1 / _BOUNCE_RAYS, np.float32)
    for _ in range(_BOUNCES):
        # The few rays that find a hot spot beside a lamp would speckle the room.
        arriving = np.minimum(look_up(irradiance, places), 1.5) * reflectance
        irradiance = first + smoothed(mean @ arriving.reshape(-1, _BOUNCE_RAYS, 3), 2.0)
    return Lighting(atlas, irradiance, [m.copy() for m in np.dsplit(direct, len(room.lights))])


def _direct(
    light: Light, points: np.ndarray, normals: np.ndarray, caster: Raycaster, random: Random
) -> Float[np.ndarray, " point"]:
    # Every texel uses one evenly spread set of spots, so that unshadowed light has no noise.
    axes = len(light.extent)
    strata = np.column_stack([random.permutation(_SHADOW_RAYS) for _ in range(axes)])
    spots = light.position + (2 * (strata + 0.5) / _SHADOW_RAYS - 1) @ light.extent
    total = np.zeros(len(points), np.float32)
    for spot in spots.astype(np.float32):
        distance = np.linalg.norm(spot - points, axis=1)
        towards = (spot - points) / distance[:, None]
        share = np.maximum(dot(normals, towards), 0) / (distance**2 + 0.15)
        if light.facing is not None:
            share *= np.maximum(-towards @ light.facing, 0)
        lit = np.flatnonzero(share)
        hits = caster.cast(points[lit], towards[lit])
        clear = (hits.face < 0) | (hits.distance > distance[lit] - light.housing)
        total[lit] += share[lit] * clear
    return total / _SHADOW_RAYS


def _hemispheres(normals: Float[np.ndarray, "point 3"], random: Random) -> np.ndarray:
    """Cosine-weighted directions round each normal: a spiral, turned at random for each point."""
    index = np.arange(_BOUNCE_RAYS, dtype=np.float32)
    lift, turn = random.random((2, len(normals), 1), np.float32)
    sine = np.sqrt((index + lift) / _BOUNCE_RAYS)
    angle = 2 * np.pi * (0.618034 * index + turn)
    local = np.stack([sine * np.cos(angle), sine * np.sin(angle), np.sqrt(1 - sine**2)], axis=-1)
    first = unit(np.cross(normals, np.eye(3, dtype=np.float32)[np.abs(normals).argmin(axis=1)]))
    return local @ np.stack([first, np.cross(normals, first), normals], axis=1)
