"""Small captures, written by pycolmap and by hand, with the answers that they should give."""

import json
from contextlib import contextmanager

import numpy as np
import pycolmap
from PIL import Image
from scipy.spatial.transform import Rotation

NAMES = ("1.png", "2.png", "3.png", "10.png")
SIZE = (64, 48)
PINHOLE = (60.0, 62.0, 30.5, 25.25)
POINTS = np.random.default_rng(0).uniform((-1, -1, 3), (1, 1, 5), (40, 3))


def pose(index):
    """camera_from_world of the sample view with this index."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(np.array([0.02, -0.05, 0.03]) * (index + 1)).as_matrix()
    matrix[:3, 3] = -matrix[:3, :3] @ (0.3 * index, 0.1 * index**2, 0)
    return matrix


def pixels(index, size=SIZE):
    return np.random.default_rng(index).integers(0, 256, (*size[::-1], 3), np.uint8)


def write_photos(folder, names=NAMES, size=SIZE):
    for index, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels(index, size)).save(folder / name)


def write_model(folder, names=NAMES, text=False, lens=("PINHOLE", PINHOLE), size=SIZE, tracks=None):
    """Ids run backwards and have gaps. `tracks` lists the views that see each point."""
    model = pycolmap.Reconstruction()
    model.add_camera_with_trivial_rig(
        pycolmap.Camera(model=lens[0], params=lens[1], width=size[0], height=size[1], camera_id=7)
    )
    for index, name in enumerate(names):
        keypoints = np.full((len(POINTS) + 1, 2), 1.5)
        image = pycolmap.Image(name, keypoints, camera_id=7, image_id=90 - 3 * index)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose(index)[:3]))
    tracks = [range(len(names))] * len(POINTS) if tracks is None else tracks
    for number, views in enumerate(tracks):
        track = pycolmap.Track([pycolmap.TrackElement(90 - 3 * view, number) for view in views])
        model.add_point3D(POINTS[number], track)
    folder.mkdir(parents=True, exist_ok=True)
    (model.write_text if text else model.write_binary)(folder)


def write_colmap_scene(folder, names=NAMES, **options):
    write_photos(folder / "images", names)
    write_model(folder / "sparse/0", names, **options)
    return folder


def write_transforms_scene(folder, names=NAMES, **settings):
    """A setting of None is left out."""
    write_photos(folder / "images", names)
    frames = [
        {
            "file_path": f"images/{name}",
            "transform_matrix": (np.linalg.inv(pose(index)) * (1, -1, -1, 1)).tolist(),
        }
        for index, name in enumerate(names)
    ]
    keys = ("fl_x", "fl_y", "cx", "cy", "w", "h")
    document = dict(zip(keys, (*PINHOLE, *SIZE), strict=True)) | settings | {"frames": frames[::-1]}
    document = {key: value for key, value in document.items() if value is not None}
    (folder / "transforms.json").write_text(json.dumps(document, indent=1))
    return folder


@contextmanager
def editing(path):
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


def assert_is_sample(capture, names=NAMES):
    assert [photo.name for photo in capture.photos] == list(names)
    for index, photo in enumerate(capture.photos):
        np.testing.assert_allclose(photo.camera_from_world, pose(index), atol=1e-9)
        assert (photo.lens.model, photo.lens.width, photo.lens.height) == ("PINHOLE", *SIZE)
        np.testing.assert_allclose(photo.lens.params, PINHOLE)
        assert photo.path.is_file()
