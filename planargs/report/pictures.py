"""Pictures of each view's depth, regions and prior, for seeing where a result came from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from PIL import Image

from planargs.core.files import atomic_path
from planargs.report.drawing import (
    draw_boxes,
    draw_depth,
    draw_labels,
    draw_normal,
    draw_share,
    hatch_masked,
)
from planargs.scene.masks import Mask
from planargs.scene.prior import MeasuredDepth, Prior
from planargs.scene.regions import Regions
from planargs.scene.scene import Scene

_MOST_PIXELS = 350_000


def picture_writers(
    scene: Scene,
    measured: Sequence[MeasuredDepth],
    regions: Sequence[Regions] | None,
    prior: Prior,
) -> dict[str, Callable[[Path], object]]:
    """By relative path, with a folder for each view. Each draws only when it is called."""
    plane_names = [plane.label for plane in prior.planes]
    writers: dict[str, Callable[[Path], object]] = {}
    for index, folder in enumerate(_folder_names([view.name for view in scene.views])):
        view, maps = scene.views[index], prior.views[index]
        drawings: dict[str, Callable[[Image.Image], Image.Image]] = {
            "measured-depth": partial(draw_depth, measured[index].depth),
            "measured-confidence": partial(draw_share, measured[index].confidence),
            "depth": partial(draw_depth, maps.depth),
            "normals": partial(draw_normal, maps.normal),
            "confidence": partial(draw_share, maps.confidence),
            "planes": partial(draw_labels, maps.label, plane_names),
        }
        if regions:
            own = regions[index]
            drawings["boxes"] = partial(draw_boxes, own.boxes)
            for number, (step, label) in enumerate(own.steps.items(), start=1):
                drawings[f"masks-{number}-{_plain(step)}"] = partial(draw_labels, label, [])
            drawings["regions"] = partial(draw_labels, own.label, own.names)
        camera = view.camera.limited_to(_MOST_PIXELS)

        for name, draw in drawings.items():
            photo = partial(_photo, scene, index, (camera.width, camera.height))
            writers[f"{folder}/{name}.jpg"] = partial(_write, draw, photo, view.mask)
    return writers


def _photo(scene: Scene, index: int, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(scene.views[index].image).resize(size)


def _write(
    draw: Callable[[Image.Image], Image.Image],
    photo: Callable[[], Image.Image],
    mask: Mask | None,
    path: Path,
) -> None:
    with atomic_path(path) as partial_path:
        hatch_masked(mask, draw(photo())).save(partial_path, quality=90, subsampling=0)


def _folder_names(names: Sequence[str]) -> list[str]:
    """The photos' stems, made distinct even where letter case does not count."""
    stems = [_plain(str(PurePosixPath(name).with_suffix("")))[-100:] for name in names]
    counts = Counter(stem.casefold() for stem in stems)
    return [
        stem if stem and counts[stem.casefold()] == 1 else f"{stem}~{index}"
        for index, stem in enumerate(stems)
    ]


def _plain(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")
