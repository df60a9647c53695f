"""Incremental mapping with pycolmap, one view at a time so that it can be interrupted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pycolmap

from planargs.capture.sfm.links import LEAST_MATCHES, Graph

_GROWTH = 1.4
"""The whole model is adjusted each time that it has grown by this factor."""


@contextmanager
def silence() -> Iterator[None]:
    before = pycolmap.logging.minloglevel
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = before


def load_graph(graph: Graph, cameras: Sequence[pycolmap.Camera]) -> pycolmap.DatabaseCache:
    """The graph as pycolmap wants it, with view i as image i + 1, taken by `cameras[i]`."""
    with pycolmap.Database.open(":memory:") as database:
        for camera in {camera.camera_id: camera for camera in cameras}.values():
            database.write_camera(camera, use_camera_id=True)
        for number, (photo, camera) in enumerate(zip(graph.photos, cameras, strict=True), 1):
            image = pycolmap.Image(name=str(number), camera_id=camera.camera_id, image_id=number)
            database.write_image(image, use_image_id=True)
            database.write_keypoints(number, np.ascontiguousarray(photo.keypoints[:, :2]))
        for (i, j), link in graph.links.items():
            geometry = pycolmap.TwoViewGeometry()
            geometry.config = pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED
            geometry.inlier_matches = link.matches.astype(np.uint32)
            database.write_two_view_geometry(i + 1, j + 1, geometry)
        options = pycolmap.DatabaseCacheOptions(min_num_matches=LEAST_MATCHES)
        return pycolmap.DatabaseCache.create(database, options)


def _options() -> pycolmap.IncrementalPipelineOptions:
    options = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0)
    options.ba_local_max_num_iterations = 4
    options.ba_global_max_num_iterations = 12
    options.ba_local_function_tolerance = options.ba_global_function_tolerance = 1e-3
    options.mapper.init_min_tri_angle = 8
    options.mapper.init_min_num_inliers = 60
    options.mapper.abs_pose_min_num_inliers = 15
    options.mapper.abs_pose_max_error = 8
    options.triangulation.ignore_two_view_tracks = False
    return options


def grow(cache: pycolmap.DatabaseCache, model: pycolmap.Reconstruction) -> Iterator[int]:
    """Add views to `model` until no more fit, yielding each."""
    options = _options()
    mapping, triangulation = options.get_mapper(), options.get_triangulation()
    local, whole = options.get_local_bundle_adjustment(), options.get_global_bundle_adjustment()
    local.refine_focal_length = local.refine_extra_params = False
    mapper = pycolmap.IncrementalMapper(cache)
    mapper.begin_reconstruction(model)

    def adjust() -> None:
        whole.refine_focal_length = whole.refine_extra_params = model.num_reg_images() > 5
        mapper.iterative_global_refinement(1, 1.0, mapping, whole, triangulation)
        mapper.filter_frames(mapping)

    found = mapper.find_initial_image_pair(mapping, -1, -1)
    if found is None:
        return
    pair, pose = found
    mapper.register_initial_image_pair(mapping, *pair, pose)
    for image in pair:
        mapper.triangulate_image(triangulation, image)
        yield image - 1
    adjust()
    adjusted = 2
    while True:
        candidates = mapper.find_next_images(mapping, False)
        image = next((i for i in candidates if mapper.register_next_image(mapping, i)), None)
        if image is not None:
            mapper.triangulate_image(triangulation, image)
            mapper.iterative_local_refinement(1, 1.0, mapping, local, triangulation, image)
            yield image - 1
        elif adjusted == model.num_reg_images():
            break
        if image is None or model.num_reg_images() >= _GROWTH * adjusted:
            adjust()
            adjusted = model.num_reg_images()
    mapper.end_reconstruction(False)
