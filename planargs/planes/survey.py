"""What a first labelling shows of each plane: where it is, how blank, and which lines bound it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from planargs.core.parallel import parallel_map
from planargs.fusion.tsdf import DepthView
from planargs.planes.labelling import Labelled
from planargs.planes.lines import triangulate_lines
from planargs.planes.outlines import Outline, find_outline, joined
from planargs.planes.rims import large_regions
from planargs.planes.segments import Segments
from planargs.planes.sensed import SENSOR_CONFIDENCE
from planargs.planes.surfels import cells_of

CELL = 0.12
_PIXEL_STEP = 4
_WELL_BEHIND = 1.13


@dataclass(frozen=True, eq=False)
class Survey:
    outline: Outline
    points: Float[np.ndarray, "cell 3"]
    """One for each label in each grid cell."""
    labels: Int[np.ndarray, " cell"]
    blank: Bool[np.ndarray, " cell"]
    pierced: Bool[np.ndarray, " cell"]
    """Whether views measured something well behind it."""


def survey_planes(
    views: Sequence[DepthView],
    blanks: Sequence[Bool[np.ndarray, "height width"]],
    labelled: Sequence[Labelled],
    segments: Sequence[Segments],
    axes: Float[np.ndarray, "axis 3"],
) -> Survey:
    cameras = [view.camera for view in views]
    lines = triangulate_lines(segments, cameras, axes)

    def look(i: int) -> tuple[Outline, tuple[np.ndarray, ...]]:
        label, shares = labelled[i].label, np.zeros(blanks[i].shape)
        for region in large_regions(blanks[i]):
            shares[region] = region.mean()
        sampled = np.zeros(label.shape, bool)
        sampled[::_PIXEL_STEP, ::_PIXEL_STEP] = True
        sampled &= label > 0
        points = cameras[i].unproject(labelled[i].depth)[sampled]
        outline = find_outline(cameras[i], segments[i], lines[i], label, shares)
        # A sensor places a wall better than its lines do, so that wall does not count as blank.
        unmeasured = (shares > 0) & (views[i].trust < SENSOR_CONFIDENCE)
        return outline, (points, label[sampled], unmeasured[sampled])

    outlines, samples = zip(*parallel_map(look, range(len(cameras))), strict=True)
    points, labels, blank = (np.concatenate(column) for column in zip(*samples, strict=True))
    first = np.unique(np.column_stack([cells_of(points, CELL), labels]), True, axis=0)[1]
    points, labels, blank = points[first], labels[first], blank[first]
    return Survey(joined(outlines), points, labels, blank, _are_pierced(points, views))


def _are_pierced(
    points: Float[np.ndarray, "cell 3"], views: Sequence[DepthView]
) -> Bool[np.ndarray, " cell"]:
    confidence = np.zeros(len(points))
    for view in views:
        seen = view.camera.sees(points)
        pixels, depths = view.camera.project(points[seen])
        x, y = np.minimum(pixels.astype(int), (view.camera.width - 1, view.camera.height - 1)).T
        confidence[seen] += view.trust[y, x] * (view.depth[y, x] > _WELL_BEHIND * depths)
    return confidence > 1
