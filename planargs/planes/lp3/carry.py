"""Seeing one view's regions from another."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Int

from planargs.depth.transfer import transfer_pixel
from planargs.geometry.neighbours import pixel_transfer
from planargs.planes.lp3.inspection import Guide
from planargs.planes.lp3.masks import Mask, resampled, unite
from planargs.scene.regions import Regions
from planargs.simd.compiler import kernel

_SOURCES = 6
_WORTH_OF_ANOTHER_LOOK = 0.5
_SAME_DEPTH = 0.03
_SAME_SURFACE = 0.3


class Sources:
    """The views that have regions, and all views' guides."""

    def __init__(self, regions: Mapping[int, Regions], guides: Sequence[Guide]):
        self._regions, self._guides = regions, guides
        self._views = np.array([i for i in regions if regions[i].names], int)
        unit_cameras = [guides[i].camera.resized(1, 1) for i in self._views]
        self._projections = np.array([c.projection for c in unit_cameras]).reshape(-1, 3, 4)

    def masks_in(self, view: int) -> list[Mask]:
        """The other views' regions, where they are not hidden. Those of one surface are united."""
        guide, masks = self._guides[view], []
        for source in self._choose(view):
            other, regions = self._guides[source], self._regions[source]
            transfer = pixel_transfer(guide.camera, other.camera)
            label = _look_up(guide.depth, transfer, other.depth, regions.label)
            masks += [Mask(name, label == 1 + i) for i, name in enumerate(regions.names)]
        return unite(masks, _SAME_SURFACE)

    def _choose(self, view: int) -> list[int]:
        """Each is the one that sees most of what the others see least."""
        grid = self._guides[view].camera.resized(12, 9)
        depth = resampled(self._guides[view].depth, (grid.height, grid.width))
        points = grid.unproject(depth)[depth > 0]
        scaled = points @ self._projections[:, :, :3].mT + self._projections[:, None, :, 3]
        seen = ((scaled[..., :2] > 0) & (scaled[..., :2] < scaled[..., 2:])).all(axis=-1)
        seen[self._views == view] = False
        worth = np.ones(len(points))
        chosen: list[int] = []
        while len(chosen) < _SOURCES and seen.any():
            best = (seen @ worth).argmax()
            chosen.append(int(self._views[best]))
            worth[seen[best]] *= _WORTH_OF_ANOTHER_LOOK
            seen[best] = False
        return chosen


@kernel
def _look_up(
    depth: np.ndarray, transfer: np.ndarray, other_depth: np.ndarray, other_label: np.ndarray
) -> Int[np.ndarray, "height width"]:
    """Each pixel's label in the other view, or 0 if that sees another surface there."""
    height, width = other_label.shape
    label = np.zeros(depth.shape, np.int16)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            u, v, z = transfer_pixel(transfer, x, y, depth[y, x])
            inside = depth[y, x] > 0 and z > 0 and 0 <= u < width and 0 <= v < height
            if inside and abs(other_depth[int(v), int(u)] - z) < _SAME_DEPTH * z:
                label[y, x] = other_label[int(v), int(u)]
    return label
