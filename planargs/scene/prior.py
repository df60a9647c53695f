"""What is known of the geometry before training."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int16

from planargs.core.files import read_arrays, write_arrays
from planargs.geometry.plane import Plane

FORMAT = 1


@dataclass(frozen=True, eq=False)
class MeasuredDepth:
    """What any source of depth gives for one view, at a size of its own."""

    depth: Float[np.ndarray, "height width"]
    confidence: Float[np.ndarray, "height width"]
    """From 0 to 1."""


@dataclass(frozen=True, eq=False)
class ViewPrior:
    """Depth completed by planes for one view, at a size of its own (`Camera.sized_like`)."""

    depth: Float[np.ndarray, "height width"]
    """0 where the surface is unknown."""
    normal: Float[np.ndarray, "height width 3"]
    """Unit length, in the camera frame, facing the camera; 0 where depth is."""
    confidence: Float[np.ndarray, "height width"]
    """From 0 to 1; 0 where depth is."""
    label: Int16[np.ndarray, "height width"]
    """1 + an index into `Prior.planes`, or 0 for no plane."""
    low_texture: Bool[np.ndarray, "height width"]
    """Pixels away from the photo's edges (LT in PlanarGS)."""


@dataclass(frozen=True, eq=False)
class Prior:
    planes: list[Plane]
    views: list[ViewPrior]
    """One for each of `Scene.views`."""
    up: Float[np.ndarray, " 3"] | None = None
    """A unit vector against gravity, where the planes tell it."""


Maps = TypeVar("Maps", MeasuredDepth, ViewPrior)


def save_measured(path: Path, views: Sequence[MeasuredDepth]) -> None:
    write_arrays(path, FORMAT, {"views": len(views)}, _flatten(views))


def load_measured(path: Path) -> list[MeasuredDepth]:
    header, arrays = read_arrays(path, FORMAT)
    return _gather(MeasuredDepth, arrays, header["views"])


def save_prior(path: Path, prior: Prior) -> None:
    planes = [[p.normal.tolist(), p.offset, p.area, p.label] for p in prior.planes]
    up = None if prior.up is None else prior.up.tolist()
    header = {"views": len(prior.views), "planes": planes, "up": up}
    write_arrays(path, FORMAT, header, _flatten(prior.views))


def load_prior(path: Path) -> Prior:
    header, arrays = read_arrays(path, FORMAT)
    planes = [Plane(np.array(normal), *rest) for normal, *rest in header["planes"]]
    up = np.array(header["up"]) if header.get("up") else None
    return Prior(planes, _gather(ViewPrior, arrays, header["views"]), up)


def _flatten(views: Sequence[Maps]) -> dict[str, np.ndarray]:
    return {
        f"{name}_{index}": array
        for index, view in enumerate(views)
        for name, array in vars(view).items()
    }


def _gather(kind: type[Maps], arrays: dict[str, np.ndarray], count: int) -> list[Maps]:
    return [kind(*(arrays[f"{f.name}_{index}"] for f in fields(kind))) for index in range(count)]
