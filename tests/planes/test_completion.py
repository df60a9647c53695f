import json
from dataclasses import replace

import numpy as np
import pytest

from planargs.core.errors import PlanargsError
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import stereo_depth
from planargs.planes.completion import complete_with_planes
from planargs.planes.ransac import THICKNESS
from planargs.scene.prior import MeasuredDepth


@pytest.fixture(scope="module")
def measured(whole_room):
    return stereo_depth(whole_room.scene, StereoSettings())


@pytest.fixture(scope="module")
def prior(whole_room, measured):
    return complete_with_planes(whole_room.scene, measured)


def share_right(room, maps):
    pairs = zip(room.scene.views, maps, strict=True)
    errors = [
        m.depth - room.truth.view(view.camera.sized_like(m.depth)).distance for view, m in pairs
    ]
    return np.mean(np.abs(errors) * room.scene.frame.unit < 0.1)


def test_planes_fill_what_stereo_cannot_see(whole_room, measured, prior):
    assert share_right(whole_room, measured) < 0.6
    assert share_right(whole_room, prior.views) > 0.8


def test_the_large_walls_floor_and_ceiling_are_named_and_in_place(whole_room, prior):
    frame = whole_room.scene.frame
    truth = json.loads((whole_room.folder / "truth/planes.json").read_text())
    large = [true for true in truth if true["area"] > 6]
    assert {true["label"] for true in large} == {"wall", "floor", "ceiling"}
    assert prior.up[2] > np.cos(np.radians(0.5))
    for true in large:
        offset = (true["offset"] - frame.origin @ true["normal"]) / frame.unit
        assert any(
            p.normal @ true["normal"] > np.cos(np.radians(0.5))
            and abs(p.offset - offset) * frame.unit < 0.03
            and p.label == true["label"]
            for p in prior.planes
        ), true


def test_labels_point_to_the_plane_that_the_depth_lies_on(whole_room, prior):
    for view, maps in list(zip(whole_room.scene.views, prior.views, strict=True))[::8]:
        camera, known = view.camera.sized_like(maps.depth), maps.depth > 0
        points = camera.unproject(maps.depth)
        assert (maps.label > 0).mean() > 0.3
        for label in np.unique(maps.label[maps.label > 0]):
            heights = prior.planes[label - 1].height_of(points[maps.label == label])
            assert abs(heights).max() < 2 * THICKNESS
        assert np.allclose(np.linalg.norm(maps.normal, axis=2), known, atol=1e-3)
        assert ((maps.normal * camera.rays()).sum(axis=2) <= 0).all()
        assert ((maps.confidence > 0) == known).all()


def test_no_measurement_is_a_clear_error(whole_room, measured):
    nothing = [MeasuredDepth(0 * m.depth, 0 * m.confidence) for m in measured]
    with pytest.raises(PlanargsError, match="mesh is empty"):
        complete_with_planes(whole_room.scene, nothing)


def test_with_no_proposals_the_measured_surface_is_the_prior(whole_room, measured):
    scene = replace(whole_room.scene, views=whole_room.scene.views[:6])
    bare = complete_with_planes(scene, measured[:6], geometric=False)
    assert bare.planes == [] and bare.up is None
    assert all(view.depth.any() and not view.label.any() for view in bare.views)
