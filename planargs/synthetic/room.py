"""A furnished room from a seed: photos, poses and exact truth."""

from pathlib import Path

import numpy as np
from PIL import Image

from planargs.core.errors import PlanargsError
from planargs.core.files import atomic_path, write_json
from planargs.core.parallel import parallel_map
from planargs.geometry.camera import Camera
from planargs.synthetic.layout import rectangular_room
from planargs.synthetic.renderer import Renderer
from planargs.synthetic.sensor import JPEG_QUALITY, develop, meter
from planargs.synthetic.truth import write_truth
from planargs.synthetic.walk import walk

KINDS = {"rectangular": rectangular_room}
_LIGHT_SPACING = 0.055


def generate_room(
    folder: Path,
    seed: int,
    views: int = 60,
    width: int = 480,
    height: int = 360,
    kind: str = "rectangular",
) -> None:
    """Write images/, truth/ and, last of all, transforms.json.

    The room depends on `seed` and `kind` alone, whatever the number and size of the views.
    """
    if kind not in KINDS:
        raise PlanargsError(f"There is no kind of room {kind!r}. Choose from {', '.join(KINDS)}.")
    if seed < 0 or min(views, width, height) < 1:
        raise PlanargsError("A room needs a seed of 0 or more, and at least one view and pixel.")
    layout, path, surfaces, noise = np.random.default_rng(seed).spawn(4)
    room = KINDS[kind](layout)
    cameras = walk(room, views, width, height, path)
    # Small photos cannot show fine shadows, and the tests should not wait for them.
    renderer = Renderer(room, _LIGHT_SPACING * float(np.clip(480 / width, 1, 3)), surfaces)
    room_colour = np.mean([meter(renderer.render(c.resized(16, 12))) for c in cameras], axis=0)
    names = [f"images/{index:03d}.jpg" for index in range(views)]
    noises = noise.spawn(views)

    def photograph(index: int) -> None:
        photo = develop(renderer.render(cameras[index]), room_colour, noises[index])
        with atomic_path(folder / names[index]) as partial:
            Image.fromarray(photo).save(partial, quality=JPEG_QUALITY)

    parallel_map(photograph, range(views), "Photographing a room")
    write_truth(folder / "truth", room, renderer.mesh, renderer.caster, cameras)
    _write_transforms(folder / "transforms.json", names, cameras)


def _write_transforms(path: Path, names: list[str], cameras: list[Camera]) -> None:
    to_opengl = np.diag([1.0, -1, -1, 1])
    poses = [np.linalg.inv(camera.camera_from_world) @ to_opengl for camera in cameras]
    frames = [
        {"file_path": name, "transform_matrix": pose.tolist()}
        for name, pose in zip(names, poses, strict=True)
    ]
    lens = cameras[0]
    settings = {"fl_x": lens.fx, "fl_y": lens.fy, "cx": lens.cx, "cy": lens.cy}
    size = {"w": lens.width, "h": lens.height}
    write_json(path, {"camera_model": "OPENCV", **settings, **size, "frames": frames})
