"""Regions of the photos that are meant to be planar, and how they were arrived at."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Int16

from planargs.core.files import read_arrays, write_arrays

FORMAT = 1


@dataclass(frozen=True)
class Box:
    """Its sides are shares of the view's width and height."""

    name: str
    left: float
    top: float
    right: float
    bottom: float
    is_carried: bool = False
    """Whether it came from another view, and not from the detector."""
    is_kept: bool = True
    """Whether it passed the nested-box filter."""


@dataclass(frozen=True, eq=False)
class Regions:
    """Those of one view, at a size of their own. Numbers mean nothing in other views."""

    label: Int16[np.ndarray, "height width"]
    """1 + an index into `names`, or 0 for no region."""
    names: list[str]
    """The prompt that found each region, or "" if it is not known."""
    boxes: list[Box] = field(default_factory=list)
    steps: dict[str, Int16[np.ndarray, "height width"]] = field(default_factory=dict)
    """The masks after each step, in order, as label images. Only pictures are made of them."""


def save_regions(path: Path, views: Sequence[Regions]) -> None:
    header = [
        {"names": view.names, "boxes": list(map(astuple, view.boxes)), "steps": list(view.steps)}
        for view in views
    ]
    arrays = {
        f"labels_{index}": np.stack([view.label, *view.steps.values()])
        for index, view in enumerate(views)
    }
    write_arrays(path, FORMAT, {"views": header}, arrays)


def load_regions(path: Path) -> list[Regions]:
    header, arrays = read_arrays(path, FORMAT)
    views = []
    for index, view in enumerate(header["views"]):
        label, *steps = arrays[f"labels_{index}"]
        boxes = [Box(*box) for box in view["boxes"]]
        named_steps = dict(zip(view["steps"], steps, strict=True))
        views.append(Regions(label, view["names"], boxes, named_steps))
    return views
