"""True depth spoiled the way a phone's sensor spoils it. For measurements and tests only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import open3d as o3d
from jaxtyping import Bool, Float
from PIL import Image

from planargs.core.files import atomic_path, read_json, write_json
from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.synthetic.materials import Random

_BLOB = 0.025
"""The blur that shapes the holes, as a share of the map's width."""
_EDGE = 0.05
_PLAIN_NOISE_DEPTH = 2.0
_BLIND_WAVES = 12


@dataclass(frozen=True)
class Flaws:
    """Lengths are in metres."""

    width: int = 256
    noise: float = 0.01
    """The standard deviation of each pixel."""
    growth: float = 0.0
    """Beyond 2 m the noise grows with this power of the depth."""
    grain: float = 0.0
    """The blur, in pixels, over which the noise is correlated."""
    holes: float = 0.1
    """The share of each map that is lost in blobs."""
    blind: float = 0.0
    """The share of the surface that no view measures, as if it were black or shiny."""
    grazing: float = 78.0
    """Nothing returns from a surface that is turned away by more degrees than this."""
    reach: float = 5.0
    flying: float = 0.5
    """The share of the pixels on edges that land somewhere between the two sides."""


HARSH = Flaws(noise=0.015, growth=1, grain=3, holes=0.15, blind=0.03, grazing=72, flying=1)


def add_phone_depth(folder: Path, flaws: Flaws = Flaws(), seed: int = 0) -> None:
    """Write depth/ for a scene of one pinhole camera with truth/mesh.ply and transforms.json."""
    mesh = o3d.io.read_triangle_mesh(str(folder / "truth/mesh.ply"))
    truth = Raycaster(np.asarray(mesh.vertices), np.asarray(mesh.triangles))
    document, random = read_json(folder / "transforms.json"), np.random.default_rng(seed)
    for index, frame in enumerate(document["frames"]):
        depth = phone_depth(truth, _camera(document | frame), flaws, random)
        frame["depth_file_path"] = f"depth/{index:03d}.png"
        with atomic_path(folder / frame["depth_file_path"]) as partial:
            Image.fromarray(np.round(1000 * depth).astype(np.uint16)).save(partial)
    write_json(folder / "transforms.json", document)


def phone_depth(
    truth: Raycaster, camera: Camera, flaws: Flaws, random: Random
) -> Float[np.ndarray, "height width"]:
    """What the sensor of `camera` records, with 0 in the holes."""
    camera = camera.scaled(flaws.width / camera.width)
    hits, rays = truth.view(camera), camera.world_rays()
    depth, shape = hits.distance, hits.distance.shape
    facing = np.abs((hits.normal * rays).sum(axis=2)) / np.linalg.norm(rays, axis=2)
    blobs = _noise(shape, _BLOB * camera.width, random)
    known = (depth > 0) & (depth < flaws.reach) & (facing > np.cos(np.radians(flaws.grazing)))
    known &= blobs >= np.quantile(blobs, flaws.holes)
    known &= ~_is_blind(camera.unproject(depth), flaws.blind)

    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    near, far = cv2.erode(depth, cross), cv2.dilate(depth, cross)
    flies = (near > 0) & (far > near * (1 + _EDGE)) & (random.random(shape) < flaws.flying)
    mixed = np.where(flies, near + (far - near) * random.random(shape), depth)
    deviation = flaws.noise * np.maximum(depth / _PLAIN_NOISE_DEPTH, 1) ** flaws.growth
    noisy = mixed + deviation * _noise(shape, flaws.grain, random)
    return (np.maximum(noisy, 0) * known).astype(np.float32)


def _noise(shape: tuple[int, ...], blur: float, random: Random) -> Float[np.ndarray, "_ _"]:
    """Of unit variance, however blurred."""
    noise = random.standard_normal(shape, np.float32)
    blurred = cv2.GaussianBlur(noise, (0, 0), blur) if blur else noise
    return blurred / blurred.std()


def _is_blind(points: Float[np.ndarray, "_ _ 3"], share: float) -> Bool[np.ndarray, "_ _"]:
    """Patches of some decimetres, the same from every view."""
    if share == 0:
        return np.zeros(points.shape[:2], bool)
    random = np.random.default_rng(0)
    waves = random.normal(0, 3, (3, _BLIND_WAVES))
    level = np.quantile(np.sin(random.uniform(-9, 9, (10_000, 3)) @ waves).sum(axis=1), share)
    return np.sin((points @ waves).astype(np.float32)).sum(axis=2) < level


def _camera(frame: dict[str, Any]) -> Camera:
    pose = np.linalg.inv(np.array(frame["transform_matrix"]) * (1, -1, -1, 1))
    width, height, fx, fy, cx, cy = (frame[key] for key in ("w", "h", "fl_x", "fl_y", "cx", "cy"))
    return Camera(width, height, fx, fy, cx, cy, pose)
