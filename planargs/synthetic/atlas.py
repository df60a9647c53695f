"""One image per patch, packed together so that any ray's hit can be looked up at once."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.geometry.raycast import Hits
from planargs.synthetic.shapes import Patch

_ROW = 1024
"""OpenCV resamples at most 32,767 points a row, so lists of points are folded."""


class Atlas:
    def __init__(
        self,
        patches: Sequence[Patch],
        faces: Int[np.ndarray, "face 3"],
        shapes: Sequence[tuple[int, ...]],
    ):
        """`shapes` are those of the patches' images; `faces` are those of the joined patches."""
        # A rim of one texel keeps interpolation from reaching into a neighbour.
        self._sizes = np.array([shape[1::-1] for shape in shapes]) + 2
        self._width = max(self._sizes[:, 0].max(), int(self._sizes.prod(axis=1).sum() ** 0.5))
        self._corners = np.zeros_like(self._sizes)
        x = y = self._height = 0
        for index in np.argsort(-self._sizes[:, 1], kind="stable"):
            width, height = self._sizes[index]
            if x + width > self._width:
                x, y = 0, self._height
            self._corners[index] = x, y
            x, self._height = x + width, max(self._height, y + height)

        places = [
            np.dstack(np.meshgrid(patch.across, patch.down)).reshape(-1, 2)
            / patch.size
            * (size - 2)
            + corner
            + 0.5
            for patch, size, corner in zip(patches, self._sizes, self._corners, strict=True)
        ]
        self._face_places = np.concatenate(places).astype(np.float32)[faces]

    def pack(self, images: Sequence[np.ndarray]) -> Float[np.ndarray, "height width channel"]:
        packed = np.zeros((self._height, self._width, images[0].shape[2]), np.float32)
        for image, (x, y), (width, height) in zip(images, self._corners, self._sizes, strict=True):
            rimmed = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
            packed[y : y + height, x : x + width] = rimmed.reshape(height, width, -1)
        return packed

    def locate(self, hits: Hits) -> Float[np.ndarray, "ray 2"]:
        return interpolate(self._face_places, hits)


def interpolate(values: Float[np.ndarray, "face 3 channel"], hits: Hits) -> np.ndarray:
    """Values given at the faces' corners, at a flat list of hits."""
    first, second, third = values.transpose(1, 0, 2)
    result = first.take(hits.face, axis=0)
    result += (second - first).take(hits.face, axis=0) * hits.barycentric[:, :1]
    result += (third - first).take(hits.face, axis=0) * hits.barycentric[:, 1:]
    return result


def look_up(packed: np.ndarray, places: Float[np.ndarray, "ray 2"]) -> np.ndarray:
    folded = np.pad(places, ((0, -len(places) % _ROW), (0, 0))).reshape(-1, _ROW, 2)
    values = cv2.remap(packed, folded, None, cv2.INTER_LINEAR)
    return values.reshape(-1, packed.shape[2])[: len(places)]
