"""A scene: undistorted photos with their cameras, in the working frame."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8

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
    mask: Bool[np.ndarray, "height width"] | None = None
    """False where the photo is to be ignored. None uses all of it."""
    turns: int = 0
    """The quarter turns anticlockwise that make the photo upright, as far as the capture tells."""


@dataclass(frozen=True, eq=False)
class Scene:
    views: list[View]
    """The views that the reconstruction may use."""
    held_out: list[View]
    """Views kept for scoring. Nothing is computed from them."""
    frame: Frame
    points: Float[np.ndarray, "point 3"]
    """Sparse surface points, which bound the depth search."""
    metric: bool = False
    """Whether the input's unit is known to be the metre."""


def save_scene(path: Path, scene: Scene) -> None:
    views = scene.views + scene.held_out
    header = {
        "origin": scene.frame.origin.tolist(),
        "unit": scene.frame.unit,
        "metric": scene.metric,
        "used": len(scene.views),
        "names": [view.name for view in views],
        "turns": [view.turns for view in views],
        "cameras": [
            asdict(view.camera) | {"camera_from_world": view.camera.camera_from_world.tolist()}
            for view in views
        ],
    }
    images = {f"image_{index}": view.image for index, view in enumerate(views)}
    masks = {f"mask_{i}": view.mask for i, view in enumerate(views) if view.mask is not None}
    write_arrays(path, FORMAT, header, {"points": scene.points, **images, **masks})


def load_scene(path: Path) -> Scene:
    header, arrays = read_arrays(path, FORMAT)
    views, turns = [], header.get("turns") or [0] * len(header["names"])
    for index, (name, fields) in enumerate(zip(header["names"], header["cameras"], strict=True)):
        fields["camera_from_world"] = np.array(fields["camera_from_world"])
        image, mask = arrays[f"image_{index}"], arrays.get(f"mask_{index}")
        views.append(View(name, Camera(**fields), image, mask, turns[index]))
    frame = Frame(np.array(header["origin"]), header["unit"])
    used, metric = header["used"], header.get("metric", False)
    return Scene(views[:used], views[used:], frame, arrays["points"], metric)
