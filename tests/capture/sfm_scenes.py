"""Small captures with exact poses, for the tests of structure from motion."""

from functools import cache

import cv2
import numpy as np
import pycolmap
from PIL import Image
from scipy.spatial.transform import Rotation

from planargs.capture.data import Picture

_SIDE = 1024
_POSTER = np.s_[5 * _SIDE + 380 : 5 * _SIDE + 640, 700:960]


@cache
def _papers(seed):
    """Six different wallpapers, with detail at several scales."""
    random = np.random.default_rng(seed)
    layers = (
        cv2.resize(random.normal(size=(n, n, 6)), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)
        for n in (12, 30, 70)
    )
    return np.moveaxis(128 + 26 * sum(layers), 2, 0).reshape(-1, _SIDE).astype(np.float32)


def pose(centre, pan, tilt=0.0):
    """Camera from world, with y down. Angles are in degrees."""
    result = np.eye(4)
    result[:3, :3] = Rotation.from_euler("YX", [pan, tilt], degrees=True).as_matrix().T
    result[:3, 3] = -result[:3, :3] @ centre
    return result


def stroll(count, first=0):
    """Poses that pass a corner of the box and keep it in view."""
    steps = np.arange(first, first + count)
    centres = np.column_stack([-0.9 + 0.13 * steps, 0.15 * np.sin(steps), -0.05 * steps])
    return [pose(c, 50 - 2.5 * s, 8 * np.cos(1.3 * s)) for c, s in zip(centres, steps, strict=True)]


def lens(model="SIMPLE_PINHOLE", focal=230.0, size=(280, 210)):
    return pycolmap.Camera.create_from_model_name(0, model, focal, *size)


def photograph(camera, camera_from_world, seed=0):
    """The inside of a papered box, 4 wide and 2.4 high. All seeds have the same poster."""
    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    flat = camera.cam_from_img(np.column_stack([x.ravel(), y.ravel()]))
    rays = np.column_stack([flat, np.ones(len(flat))]) @ camera_from_world[:3, :3]
    centre = np.linalg.inv(camera_from_world)[:3, 3]
    reach = (np.copysign((2, 1.2, 2), rays) - centre) / (rays + 1e-12)
    axis, rows = reach.argmin(axis=1), np.arange(len(rays))
    hits = (centre + reach.min(axis=1)[:, None] * rays + 2.05) / 4.1 * _SIDE
    wall = 2 * axis + (rays[rows, axis] > 0)
    u, v = hits[rows, (axis + 1) % 3], hits[rows, (axis + 2) % 3] + _SIDE * wall
    maps = (m.reshape(x.shape).astype(np.float32) for m in (u, v))
    papers = _papers(seed).copy()
    papers[_POSTER] = _papers(0)[_POSTER]
    return cv2.remap(papers, *maps, cv2.INTER_LINEAR).clip(0, 255).astype(np.uint8)


def save(folder, images, prefix="", **options):
    pictures = []
    for number, image in enumerate(images):
        path = folder / f"{prefix}{number:03d}.jpg"
        Image.fromarray(image).save(path, quality=92, **options)
        pictures.append(Picture(path.name, path))
    return pictures


def errors(photos, true_poses):
    """The worst error of a centre and of a direction, in degrees, after a similarity fit."""
    found = np.linalg.inv([photo.camera_from_world for photo in photos])
    true = np.linalg.inv([true_poses[photo.name] for photo in photos])
    fit = pycolmap.estimate_sim3d(found[:, :3, 3], true[:, :3, 3])
    gaps = np.linalg.norm(fit * found[:, :3, 3] - true[:, :3, 3], axis=1)
    turns = Rotation.from_matrix(fit.rotation.matrix() @ found[:, :3, :3] @ true[:, :3, :3].mT)
    return gaps.max(), np.degrees(turns.magnitude().max())
