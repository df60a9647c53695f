"""The light that reaches a camera in a generated room."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.synthetic.atlas import Atlas, interpolate, look_up
from planargs.synthetic.lighting import bake
from planargs.synthetic.materials import Random
from planargs.synthetic.model import Room
from planargs.synthetic.shapes import dot, join, unit

_EDGE_CONTRAST = 0.25
_SUBPIXELS = np.array([(-3, -1), (-1, 3), (1, -3), (3, 1), (0, 0)]) / 9
"""A turned grid, which resolves level and upright edges more finely than a square one."""


class Renderer:
    def __init__(self, room: Room, light_spacing: float, random: Random):
        self.mesh, owner = join(room.patches)
        self.caster = Raycaster(self.mesh.vertices, self.mesh.faces)
        faces, patches = self.mesh.faces, room.patches
        textures = [patch.material.texture(patch.size, random) for patch in patches]
        self._atlas = Atlas(patches, faces, [texture.shape for texture in textures])
        self._colours = self._atlas.pack(textures)
        normals = np.concatenate([patch.normals.reshape(-1, 3) for patch in patches])
        self._normals = normals.astype(np.float32)[faces]
        finishes = [(p.material.sheen, p.material.shininess, p.material.glow) for p in patches]
        self._finishes = np.array(finishes, np.float32)[owner].T.copy()
        face_colours = np.array([texture.mean(axis=(0, 1)) for texture in textures])[owner]
        self._lights = room.lights
        self._lighting = bake(room, faces, self.caster, face_colours, light_spacing, random)

    def render(self, camera: Camera) -> Float[np.ndarray, "height width 3"]:
        """Linear RGB: the mean of each pixel's corners, and of more rays where those differ."""
        width, height = camera.width + 1, camera.height + 1
        lattice = replace(
            camera, width=width, height=height, cx=camera.cx + 0.5, cy=camera.cy + 0.5
        )
        centre = camera.centre.astype(np.float32)
        light = self._trace(centre, lattice.world_rays().reshape(-1, 3)).reshape(height, width, 3)
        corners = np.stack([light[:-1, :-1], light[:-1, 1:], light[1:, :-1], light[1:, 1:]])
        image, green = corners.mean(axis=0), corners[..., 1]
        edge = np.ptp(green, axis=0) > _EDGE_CONTRAST * image[..., 1]
        if edge.any():
            offsets = (_SUBPIXELS / (camera.fx, camera.fy)) @ camera.rotation[:2]
            rays = camera.world_rays()[edge] + offsets.astype(np.float32)[:, None]
            inner = self._trace(centre, rays.reshape(-1, 3)).reshape(rays.shape)
            image[edge] = (inner.sum(axis=0) + 2 * image[edge]) / (len(inner) + 2)
        return image

    def _trace(self, origin: np.ndarray, rays: Float[np.ndarray, "ray 3"]) -> np.ndarray:
        hits = self.caster.cast(origin, rays)
        sheen, shininess, glow = self._finishes.take(hits.face, axis=1)
        places = self._lighting.atlas.locate(hits)
        colour = look_up(self._colours, self._atlas.locate(hits))
        radiance = colour * (look_up(self._lighting.irradiance, places) + glow[:, None])

        points = origin + hits.distance[:, None] * rays
        normals, backwards = unit(interpolate(self._normals, hits)), -unit(rays)
        for light, direct in zip(self._lights, self._lighting.direct, strict=True):
            halfway = unit(unit(light.position.astype(np.float32) - points) + backwards)
            # The floor on the cosine keeps the power out of the slow, denormal range.
            lobe = np.maximum(dot(normals, halfway), 0.6) ** shininess * (shininess + 8) / 8
            # Schlick's Fresnel term: paint shines most when seen at a grazing angle.
            grazing = np.clip(1 - dot(halfway, backwards), 0.01, 1) ** 5
            mirrored = look_up(direct, places)[:, 0] * lobe * sheen * (1 + 10 * grazing)
            radiance += mirrored[:, None] * light.power.astype(np.float32)
        return radiance
