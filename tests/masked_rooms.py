"""A generated room with something in it that is to be ignored, and the masks that say so."""

import json
from dataclasses import replace

import numpy as np
from PIL import Image

from planargs.evaluate.mesh_file import read_mesh
from planargs.geometry.raycast import Raycaster


def with_passer_by(capture, folder, seed=0):
    """A patterned figure, a sixth of the picture, crosses the photos. `seed` picks its pattern."""
    pattern = np.random.default_rng(seed).integers(0, 256, (24, 32, 3), np.uint8)

    def paint(index, photo):
        image = Image.open(photo.path)
        y, x = np.mgrid[0 : 1 : image.height * 1j, 0 : 1 : image.width * 1j]
        hidden = np.hypot((x - 0.5 - 0.35 * np.sin(0.4 * index)) / 0.14, (y - 0.65) / 0.45) < 1
        figure = Image.fromarray(pattern).resize(image.size, Image.Resampling.NEAREST)
        return np.where(hidden[..., None], figure, image), hidden

    return _rewritten(capture, folder, paint)


def with_masked_table(capture, folder):
    """Also gives a test of whether points lie on the table or just above it."""
    truth = read_mesh(capture.folder / "truth/mesh.ply")
    planes = json.loads((capture.folder / "truth/planes.json").read_text())
    height = next(p["offset"] for p in planes if p["label"] == "table" and p["normal"][2] > 0.99)
    corners = truth.vertices[truth.faces]
    tops = corners[(np.abs(corners[..., 2] - height) < 1e-4).all(axis=1)].reshape(-1, 3)
    caster = Raycaster(truth.vertices, truth.faces)
    middle = np.median(tops, axis=0)
    reach = np.linalg.norm(tops - middle, axis=1).max() + 0.02

    def is_table(points):
        near = np.linalg.norm((points - middle)[..., :2], axis=-1) < reach
        return near & (points[..., 2] > 0.1) & (points[..., 2] < height + 0.1)

    def paint(_, photo):
        camera = replace(photo.lens.ideal(), camera_from_world=photo.camera_from_world)
        hidden = is_table(camera.unproject(caster.view(camera).distance))
        return np.array(Image.open(photo.path)), hidden

    return _rewritten(capture, folder, paint), is_table


def _rewritten(capture, folder, paint):
    """`paint` gives each photo's new pixels, and those to hide."""
    folder.mkdir(parents=True, exist_ok=True)
    photos = []
    for index, photo in enumerate(capture.photos):
        path, mask = folder / f"{index}.bmp", folder / f"{index}.bmp.png"
        pixels, hidden = paint(index, photo)
        Image.fromarray(pixels).save(path)
        Image.fromarray(~hidden).save(mask)
        photos.append(replace(photo, path=path, mask=mask))
    return replace(capture, photos=photos)
