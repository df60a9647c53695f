"""Poses for photos that have none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from planargs.capture.data import MIN_VIEWS, Photo, Picture, Points
from planargs.capture.images import UNREADABLE
from planargs.capture.lens import Lens
from planargs.capture.sfm.features import Features, find_features
from planargs.capture.sfm.links import Graph
from planargs.capture.sfm.mapping import grow, load_graph, silence
from planargs.core.parallel import parallel_map
from planargs.core.progress import track


@dataclass(frozen=True, eq=False)
class Solution:
    photos: list[Photo]
    """The pictures that were posed, in their order."""
    points: Points
    failed: dict[str, str]
    """Why each other picture has no pose, by name."""
    facts: dict[str, Any]
    """For the report."""


def find_poses(pictures: Sequence[Picture], in_sequence: bool, scratch: Path) -> Solution:
    """Pose as many of the pictures as the evidence allows, which may be none."""

    def features_of(index: int) -> Features | None:
        try:
            return find_features(pictures[index], scratch / str(index))
        except UNREADABLE:
            return None

    found = parallel_map(features_of, range(len(pictures)), "Finding features")
    views = [view for view in found if view and len(view.keypoints) > 20]
    failed = {p.name: "it could not be joined to the others" for p in pictures}
    if len(views) < MIN_VIEWS:
        return Solution([], Points(), failed, {})
    graph = Graph(views)
    graph.extend(range(len(views)), 3, 8, 4)
    cameras: dict = {}
    for view in views:
        focal = (view.device.focal or 0.7) * np.hypot(*view.size)
        camera = pycolmap.Camera.create_from_model_name(
            len(cameras) + 1, "SIMPLE_RADIAL", focal, *view.size
        )
        camera.has_prior_focal_length = True
        cameras.setdefault(view.device, camera)
    model = pycolmap.Reconstruction()
    with silence():
        cache = load_graph(graph, [cameras[view.device] for view in views])
        list(track("Finding poses", grow(cache, model), len(views)))
    ids = np.array(sorted(model.point3D_ids()))
    photos, seen_in = [], {}
    for number in sorted(model.reg_image_ids()):
        image, view = model.image(number), views[number - 1]
        picture = view.picture
        lens = Lens(
            image.camera.model.name, view.size[0], view.size[1], tuple(image.camera.params.tolist())
        )
        pose = np.vstack([image.cam_from_world().matrix(), (0, 0, 0, 1)])
        photos.append(
            Photo(
                picture.name,
                picture.path,
                lens.resized(*view.device.size),
                pose,
                mask=picture.mask,
                orientation=picture.orientation,
            )
        )
        seen = [point.point3D_id for point in image.get_observation_points2D()]
        seen_in[picture.name] = np.unique(np.searchsorted(ids, seen))
        del failed[picture.name]
    positions = np.array([model.point3D(i).xyz for i in ids]).reshape(-1, 3)
    facts = {"pairs": len(graph.tried), "links": len(graph.links)}
    return Solution(photos, Points(positions, seen_in), failed, facts)
