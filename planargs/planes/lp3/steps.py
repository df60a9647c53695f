"""Prompts to planar regions in every view: the steps of LP3 in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from planargs.core.parallel import parallel_map
from planargs.core.progress import note, track
from planargs.geometry.camera import Camera
from planargs.planes.completion import complete_with_planes
from planargs.planes.lp3.boxes import carried_boxes, filter_nested
from planargs.planes.lp3.carry import Sources
from planargs.planes.lp3.inspection import Guide, inspect_edges, inspect_normals
from planargs.planes.lp3.masks import Mask, clean_up, label_image, resampled
from planargs.scene.masked import without_masked
from planargs.scene.masks import mask_at
from planargs.scene.prior import MeasuredDepth
from planargs.scene.regions import Box, Regions
from planargs.scene.scene import Scene, View

_MOST_PIXELS = 60_000

Detect = Callable[[View], list[Box]]
Segment = Callable[[View, Sequence[Box], Camera], Bool[np.ndarray, "box height width"]]
"""Masks at the camera's size. Called with one box or more, and up to twice for a view."""


@dataclass(frozen=True)
class Steps:
    """Each can be left out, to measure what it adds."""

    cross_view_fusion: bool = True
    edge_inspection: bool = True
    normal_inspection: bool = True


ALL_STEPS = Steps()


def find_regions(
    scene: Scene,
    measured: Sequence[MeasuredDepth],
    keys: Sequence[int],
    detect: Detect,
    segment: Segment,
    geometric: bool = True,
    steps: Steps = ALL_STEPS,
) -> list[Regions]:
    """The networks see the views `keys`. Unless `geometric`, only their masks propose planes."""
    cameras = [view.camera.limited_to(_MOST_PIXELS) for view in scene.views]
    views = {i: _KeyView(scene.views[i], cameras[i], segment) for i in keys}
    for key in track("Segmenting views", views.values(), len(views)):
        key.add(detect(key.view))
    raw = [
        _regions(clean_up(views[i].masks() if i in views else []), camera)
        for i, camera in enumerate(cameras)
    ]
    if not any(regions.names for regions in raw):
        note("The prompts found nothing in the photos.")
        return [
            Regions(r.label, [], views[i].boxes if i in views else []) for i, r in enumerate(raw)
        ]
    # Stereo has no depth on blank walls, where the inspections matter most; planes supply it.
    prior = complete_with_planes(scene, measured, None if geometric else raw, geometric)
    guides = [
        Guide(c, *(resampled(a, (c.height, c.width)) for a in (view.depth, view.normal)))
        for c, view in zip(cameras, prior.views, strict=True)
    ]
    del prior

    def inspect_all() -> dict[int, Regions]:
        found = parallel_map(lambda i: views[i].inspected(guides[i], steps), keys)
        return dict(zip(keys, found, strict=True))

    found = inspect_all()
    if steps.cross_view_fusion:
        sources = Sources(found, guides)
        for i in track("Fusing boxes", keys, len(keys)):
            views[i].add(carried_boxes(sources.masks_in(i), found[i].label > 0))
        found = inspect_all()
    sources = Sources(found, guides)
    regions = parallel_map(
        lambda i: found[i] if i in found else _regions(clean_up(sources.masks_in(i)), cameras[i]),
        range(len(cameras)),
        "Carrying masks",
    )
    return without_masked(scene, regions)


class _KeyView:
    """A view's boxes, and the masks of those that passed the filter."""

    def __init__(self, view: View, camera: Camera, segment: Segment):
        self.view, self._camera, self._segment = view, camera, segment
        self.boxes: list[Box] = []
        self._bits: dict[int, np.ndarray] = {}

    def add(self, boxes: Sequence[Box]) -> None:
        self.boxes = filter_nested([*self.boxes, *boxes])
        new = [i for i, box in enumerate(self.boxes) if box.is_kept and i not in self._bits]
        if new:
            masks = self._segment(self.view, [self.boxes[i] for i in new], self._camera)
            masks = masks & mask_at(self.view, self._camera)
            self._bits.update(zip(new, np.packbits(masks, axis=-1), strict=True))

    def masks(self) -> list[Mask]:
        return [
            Mask(box.name, np.unpackbits(self._bits[i], axis=-1, count=self._camera.width) > 0)
            for i, box in enumerate(self.boxes)
            if box.is_kept
        ]

    def inspected(self, guide: Guide, steps: Steps) -> Regions:
        masks = self.masks()
        after = {"segmented": masks}
        if steps.edge_inspection:
            after["edge inspection"] = masks = inspect_edges(masks, guide)
        if steps.normal_inspection:
            after["normal inspection"] = masks = inspect_normals(masks, guide)
        regions = _regions(clean_up(masks), self._camera)
        pictures = {step: label_image(masks, self._camera) for step, masks in after.items()}
        return Regions(regions.label, regions.names, self.boxes, pictures)


def _regions(masks: Sequence[Mask], camera: Camera) -> Regions:
    return Regions(label_image(masks, camera), [mask.name for mask in masks])
