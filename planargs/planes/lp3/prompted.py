"""LP3 with the pretrained networks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from planargs.core.progress import note
from planargs.geometry.camera import Camera
from planargs.geometry.key_views import key_views as choose_key_views
from planargs.planes.lp3.steps import Detect, Segment, find_regions
from planargs.priors.grounded_sam import load_grounded_sam
from planargs.scene.prior import MeasuredDepth
from planargs.scene.regions import Box, Regions
from planargs.scene.scene import Scene, View

if TYPE_CHECKING:
    from planargs.priors.grounding_dino import Detector
    from planargs.priors.sam import Encoding, Segmenter


def prompted_regions(
    scene: Scene,
    measured: Sequence[MeasuredDepth],
    prompts: Sequence[str],
    detector: str,
    segmenter: str,
    key_views: int,
    device: str,
    geometric: bool = True,
) -> list[Regions]:
    """The models are hub ids or folders. On a CPU they see only `key_views` views (0 for all)."""
    boxer, masker = load_grounded_sam(detector, segmenter, prompts, device, note)
    from planargs.priors.speed import in_words

    cameras = [view.camera for view in scene.views]
    keys = choose_key_views(cameras, key_views if device == "cpu" else 0)
    seconds = len(keys) * (boxer.seconds_per_image() + masker.seconds_per_image())
    note(
        f"Looking for the prompts in {len(keys)} of {len(cameras)} views will take about "
        f"{in_words(seconds)}."
    )
    detect, segment = detect_with(boxer, prompts), segment_with(masker)
    return find_regions(scene, measured, keys, detect, segment, geometric)


def detect_with(detector: "Detector", prompts: Sequence[str]) -> Detect:
    def detect(view: View) -> list[Box]:
        boxes, found = detector.detect(view.image)
        return [Box(prompts[i], *sides) for sides, i in zip(boxes.tolist(), found, strict=True)]

    return detect


def segment_with(segmenter: "Segmenter") -> Segment:
    """Encodes each view once, when its first box comes."""
    encodings: dict[View, Encoding] = {}

    def segment(view: View, boxes: Sequence[Box], size: Camera) -> np.ndarray:
        if view not in encodings:
            encodings[view] = segmenter.encode(view.image)
        sides = np.array([(box.left, box.top, box.right, box.bottom) for box in boxes])
        return segmenter.masks(encodings[view], sides, size.height, size.width)

    return segment
