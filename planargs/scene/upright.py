"""Views turned upright for the networks, which have seen few rooms on their side, and back."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from planargs.scene.estimate import Estimate
from planargs.scene.prior import MeasuredDepth
from planargs.scene.regions import Box, Regions
from planargs.scene.scene import Scene, View

Maps = TypeVar("Maps", Estimate, MeasuredDepth, View, Regions)


def upright(scene: Scene) -> Scene:
    views = [
        replace(turned(view, view.turns), camera=view.camera.turned(view.turns), turns=0)
        for view in scene.views
    ]
    return replace(scene, views=views)


def turned(maps: Maps, turns: int) -> Maps:
    """By quarter turns anticlockwise. Not for normals, whose values would have to turn too."""

    def turn(array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(array, turns))

    parts: dict[str, Any] = {k: turn(a) for k, a in vars(maps).items() if isinstance(a, np.ndarray)}
    if isinstance(maps, Regions):
        parts["steps"] = {name: turn(label) for name, label in maps.steps.items()}
        parts["boxes"] = [_turned_box(box, turns) for box in maps.boxes]
    return replace(maps, **parts)


def _turned_box(box: Box, turns: int) -> Box:
    for _ in range(turns % 4):
        box = replace(box, left=box.top, top=1 - box.right, right=box.bottom, bottom=1 - box.left)
    return box
