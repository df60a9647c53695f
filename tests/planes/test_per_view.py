"""The paper's prior, against a room that is ray-cast exactly."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import binary_erosion
from train.corner_room import PLANES, WALL, corner_room, exact_maps

from planargs.planes import per_view
from planargs.planes.per_view import per_view_prior
from planargs.scene.prior import MeasuredDepth, load_prior, save_prior
from planargs.scene.regions import Regions

SCENE, EXACT = corner_room()
NAMES = ["wall", "floor", ""]


def measured_at(scale):
    depths = [exact_maps(view.camera.scaled(scale))[0] for view in SCENE.views]
    return [MeasuredDepth(depth, np.full_like(depth, 0.7)) for depth in depths]


def regions_at(scale):
    return [Regions(exact_maps(view.camera.scaled(scale))[1], NAMES) for view in SCENE.views]


def test_maps_of_the_photos_size_are_used_as_they_are():
    measured, tilted = measured_at(1), np.broadcast_to([0.0, 1.2, 1.6], (60, 80, 3))
    prior = per_view_prior(SCENE, measured, [], {0: tilted})
    assert prior.planes == [] and not any(view.label.any() for view in prior.views)
    assert_array_equal(prior.views[3].depth, measured[3].depth)
    assert_array_equal(prior.views[3].confidence, measured[3].confidence)
    assert_allclose(prior.views[0].normal, -tilted / 2, atol=1e-6)


@pytest.mark.parametrize(("depth_scale", "mask_scale"), [(0.5, 3), (2, 1)])
def test_maps_of_any_size_give_the_true_surface(depth_scale, mask_scale, tmp_path):
    made = per_view_prior(SCENE, measured_at(depth_scale), regions_at(mask_scale), {})
    save_prior(tmp_path / "prior.npz", made)
    prior = load_prior(tmp_path / "prior.npz")
    for view, maps, exact in zip(SCENE.views, prior.views, EXACT.views, strict=True):
        assert np.quantile(np.abs(maps.depth - exact.depth)[1:-1, 1:-1], 0.9) < 0.005
        for label in np.unique(exact.label):
            inside = binary_erosion(exact.label == label, iterations=3)
            if inside.sum() < 100:
                continue
            assert_allclose(maps.normal[inside], exact.normal[inside], atol=0.02)
            (own,) = np.unique(maps.label[inside])
            plane, truth = prior.planes[own - 1], PLANES[label - 1]
            assert plane.normal @ truth.normal > 0.999
            assert np.abs(plane.height_of(view.camera.unproject(exact.depth)[inside])).max() < 0.01
            assert plane.label == (NAMES[label - 1] or "other")
    used = np.concatenate([np.unique(maps.label) for maps in prior.views])
    assert sorted(used) == list(range(1, len(prior.planes) + 1))


def test_a_planes_area_is_that_of_its_region():
    label = np.zeros((60, 80), np.int16)
    label[10:26, 30:62] = 1  # 32 pixels are one unit on the wall, which this view faces
    prior = per_view_prior(SCENE, measured_at(1), [Regions(label, ["wall"])] * 6, {})
    assert prior.planes[2].area == pytest.approx(0.5, rel=1e-3)


def test_holes_stay_empty_and_a_region_without_depth_is_dropped():
    measured = measured_at(0.5)
    measured[0].depth[:] = 0
    measured[1].depth[10:15, 20:25] = 0
    prior = per_view_prior(SCENE, measured, regions_at(1), {})
    assert not prior.views[0].label.any()
    holed = prior.views[1]
    hole = holed.depth == 0
    assert hole.sum() == 100 and not holed.confidence[hole].any()
    assert_allclose(np.linalg.norm(holed.normal, axis=2), ~hole, atol=1e-6)
    assert (
        np.abs(holed.depth - EXACT.views[1].depth)[15:35, 35:55][~hole[15:35, 35:55]].max() < 0.01
    )


def test_low_texture_is_all_but_five_pixels_across_a_strong_edge():
    image = np.full((60, 80, 3), 100, np.uint8)
    image[:, 20:] += 5
    image[:, 50:, 2] = 200
    scene = replace(SCENE, views=[replace(SCENE.views[0], image=image)])
    low_texture = per_view_prior(scene, measured_at(1)[:1], [], {}).views[0].low_texture
    assert_array_equal(np.flatnonzero(~low_texture.all(axis=0)), np.arange(47, 52))


def test_many_views_keep_their_largest_regions_at_a_smaller_size(monkeypatch):
    monkeypatch.setattr(per_view, "_MOST_PLANES", 6)
    monkeypatch.setattr(per_view, "_MOST_SCENE_PIXELS", 6 * 40 * 30)
    prior = per_view_prior(SCENE, measured_at(1), regions_at(1), {})
    assert [plane.label for plane in prior.planes] == [NAMES[WALL - 1]] * 6
    assert prior.views[0].depth.shape == (30, 40)
