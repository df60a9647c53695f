"""A scene: undistorted photos with their cameras, in the working frame."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8

from planargs.core.files import read_arrays, write_arrays
from planargs.geometry.camera import Camera
from planargs.geometry.frame import Frame

FORMAT = 1


@dataclass(frozen=True, eq=False)
class View:
    name: str
    """The user's name for the photo."""
    camera: Camera
    image: UInt8[np.ndarray, "height width 3"]
    """RGB, at the camera's size."""


@dataclass(frozen=True, eq=False)
class Scene:
    views: list[View]
    """The views that the reconstruction may use."""
    held_out: list[View]
    """Views kept for scoring. Nothing is computed from them."""
    frame: Frame
    points: Float[np.ndarray, "point 3"]
    """Sparse surface points, which bound the depth search."""


def save_scene(path: Path, scene: Scene) -> None:
    views = scene.views + scene.held_out
    header = {
        "origin": scene.frame.origin.tolist(),
        "unit": scene.frame.unit,
        "used": len(scene.views),
        "names": [view.name for view in views],
        "cameras": [
            asdict(view.camera) | {"camera_from_world": view.camera.camera_from_world.tolist()}
            for view in views
        ],
    }
    images = {f"image_{index}": view.image for index, view in enumerate(views)}
    write_arrays(path, FORMAT, header, {"points": scene.points, **images})


def load_scene(path: Path) -> Scene:
    header, arrays = read_arrays(path, FORMAT)
    views = []
    for index, (name, fields) in enumerate(zip(header["names"], header["cameras"], strict=True)):
        fields["camera_from_world"] = np.array(fields["camera_from_world"])
        views.append(View(name, Camera(**fields), arrays[f"image_{index}"]))
    frame = Frame(np.array(header["origin"]), header["unit"])
    return Scene(views[: header["used"]], views[header["used"] :], frame, arrays["points"])
