"""Named masks of one view, and their clean-up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Int16

from planargs.geometry.camera import Camera

LEAST_SHARE_OF_VIEW = 0.004
_SWALLOWED = 0.95


@dataclass(frozen=True, eq=False)
class Mask:
    name: str
    pixels: Bool[np.ndarray, "height width"]

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def is_large(self) -> bool:
        return self.area >= LEAST_SHARE_OF_VIEW * self.pixels.size

    def share_in(self, pixels: Bool[np.ndarray, "height width"]) -> float:
        return np.count_nonzero(self.pixels & pixels) / max(self.area, 1)

    def pieces(self) -> Iterator["Mask"]:
        """Its large connected parts."""
        _, piece, statistics, _ = cv2.connectedComponentsWithStats(self.pixels.view(np.uint8))
        large = statistics[1:, cv2.CC_STAT_AREA] >= LEAST_SHARE_OF_VIEW * piece.size
        return (Mask(self.name, piece == 1 + index) for index in np.flatnonzero(large))


def clean_up(masks: Sequence[Mask]) -> list[Mask]:
    """Large, connected and disjoint masks. Shared pixels go to the smaller one."""
    kept = unite(masks, _SWALLOWED)
    pieces: list[Mask] = []
    taken: np.ndarray = np.zeros((), bool)
    for mask in reversed(kept):
        pieces += Mask(mask.name, mask.pixels & ~taken).pieces()
        taken = taken | mask.pixels
    return pieces[::-1]


def unite(masks: Sequence[Mask], overlap: float) -> list[Mask]:
    """Largest first. A mask joins a larger one of its name that holds this share of it."""
    united: list[Mask] = []
    for mask in sorted((m for m in masks if m.is_large), key=lambda m: -m.area):
        for index, larger in enumerate(united):
            if larger.name == mask.name and mask.share_in(larger.pixels) > overlap:
                united[index] = Mask(mask.name, larger.pixels | mask.pixels)
                break
        else:
            united.append(mask)
    return united


def label_image(masks: Sequence[Mask], camera: Camera) -> Int16[np.ndarray, "height width"]:
    """1 + the index of the smallest mask at each pixel."""
    label = np.zeros((camera.height, camera.width), np.int16)
    for index in sorted(range(len(masks)), key=lambda index: -masks[index].area):
        label[masks[index].pixels] = index + 1
    return label


def resampled(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """At another height and width, with no values in between."""
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
