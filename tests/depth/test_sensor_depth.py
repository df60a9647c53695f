import json
from dataclasses import replace

import numpy as np
import pytest
from shapes import camera_at, plane_depth

from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening
from planargs.depth import sensor
from planargs.depth.sensor import sensor_depth
from planargs.depth.sensor_filter import filtered
from planargs.geometry.plane import Plane
from planargs.planes.completion import complete_with_planes
from planargs.scene.estimate import Estimate
from planargs.scene.prior import MeasuredDepth
from planargs.synthetic.phone_depth import Flaws, phone_depth
from planargs.synthetic.warped_depth import Distortion, TrueView, warped_depth


@pytest.fixture(scope="module")
def half(whole_room):
    """Half a lap of the room, and a phone's depth of it in working units."""
    scene, random = whole_room.scene, np.random.default_rng(0)
    scene = replace(scene, views=scene.views[:20])
    flaws = Flaws(noise=0.01 / scene.frame.unit)
    maps = [phone_depth(whole_room.truth, view.camera, flaws, random) for view in scene.views]
    return scene, maps, whole_room.truth


def estimates_of(maps):
    return {
        i: Estimate(depth, (depth > 0).astype(np.float32))
        for i, depth in enumerate(maps)
        if depth is not None
    }


def never():
    raise AssertionError("stereo has nothing to add")


def errors(half, measured, views=None):
    """In metres, at every pixel that shows a surface. A hole is wrong by the whole depth."""
    scene, _, truth = half
    found = []
    for i in range(len(measured)) if views is None else views:
        true = truth.view(scene.views[i].camera.sized_like(measured[i].depth)).distance
        found.append(np.abs(measured[i].depth - true)[true > 0] * scene.frame.unit)
    return np.concatenate(found)


def exact_stereo(half, scale=0.4):
    scene, _, truth = half
    depths = [truth.view(view.camera.scaled(scale)).distance for view in scene.views]
    return lambda: [MeasuredDepth(depth, np.full_like(depth, 0.6)) for depth in depths]


def test_a_sensor_that_fits_is_denoised_and_filled_without_stereo(half):
    scene, maps, _ = half
    measured, facts = sensor_depth(scene, estimates_of(maps), never)
    assert (facts["metres"], facts["stereo"], facts["scale"]) == (True, False, 1)
    assert facts["left_out"] == []
    assert json.loads(json.dumps(facts)) == facts
    assert np.median(errors(half, measured)) < 0.002
    assert (errors(half, measured) < 0.03).mean() > 0.94


@pytest.mark.parametrize("factor", [0.001, 0.93, 1000])
def test_depth_in_another_unit_is_rescaled_and_not_called_metres(half, factor):
    scene, maps, _ = half
    measured, facts = sensor_depth(scene, estimates_of([factor * m for m in maps]), None)
    assert not facts["metres"]
    assert facts["scale"] * factor == pytest.approx(1, abs=0.005)
    assert np.median(errors(half, measured)) < 0.01


def test_a_network_s_depth_is_aligned_view_by_view(half):
    scene, _, truth = half
    few, random = replace(scene, views=scene.views[:8]), np.random.default_rng(0)
    maps = []
    for camera in (view.camera.scaled(0.4) for view in few.views):
        depth = truth.view(camera).distance
        view = TrueView(camera, depth, np.zeros(depth.shape, int))
        maps.append(warped_depth(view, Distortion(), random))

    def left_thirds():
        kept = np.arange(128) < 43
        return [
            MeasuredDepth(m.depth * kept, m.confidence * kept) for m in exact_stereo(half)()[:8]
        ]

    measured, facts = sensor_depth(few, estimates_of(maps), left_thirds)
    assert (facts["metres"], facts["alignment"]["read_as"]) == (False, "depth")
    assert np.median(errors(half, measured)) < 0.03


def test_sparse_points_are_no_sensor(half, monkeypatch):
    scene, maps, _ = half
    kept = np.random.default_rng(0).random(maps[0].shape) < 0.02
    monkeypatch.setattr(sensor, "merge_estimates", lambda _, __, stereo: (stereo, {}))
    measured, facts = sensor_depth(
        scene, estimates_of([m * kept for m in maps]), exact_stereo(half)
    )
    assert (facts["metres"], facts["stereo"]) == (False, True)
    assert errors(half, measured).max() == 0


def test_stereo_fills_what_lies_beyond_the_sensor_s_reach(half):
    scene, maps, _ = half
    near = estimates_of([m * (m < 2.2) for m in maps])
    measured, facts = sensor_depth(scene, near, exact_stereo(half))
    assert (facts["metres"], facts["stereo"]) == (True, True)
    assert facts["holes"] > 0.05
    assert (errors(half, measured) < 0.05).mean() > 0.92


def test_a_far_wall_that_few_views_show_calls_for_stereo(half):
    scene, maps, _ = half
    first = scene.views[0].camera

    def without_wall(view, depth):
        points = view.camera.sized_like(depth).unproject(depth)
        pixels, far = first.project(points)
        inside = ((pixels > 0) & (pixels < (0.35 * first.width, first.height / 2))).all(axis=2)
        return depth * ~(inside & (far > 0))

    maps = list(map(without_wall, scene.views, maps))
    alone = sensor_depth(scene, estimates_of(maps), None)[0]
    assert np.mean([view.depth == 0 for view in alone]) < 0.1
    assert sensor_depth(scene, estimates_of(maps), exact_stereo(half))[1]["stereo"]


def test_missing_and_misplaced_maps_are_replaced_from_other_views(half):
    scene, maps, _ = half
    maps = [*maps[:6], None, *maps[7:10], maps[19], *maps[11:]]
    events = []
    with listening(events.append):
        measured, facts = sensor_depth(scene, estimates_of(maps), None)
    assert facts["left_out"] == ["010.jpg"]
    assert ["010.jpg" in event.text for event in events if isinstance(event, Note)] == [True]
    assert (errors(half, measured, [6, 10]) < 0.05).mean() > 0.85


def test_without_any_map_stereo_serves_or_the_command_stops(half):
    measured, facts = sensor_depth(half[0], {}, exact_stereo(half))
    assert (len(measured), facts["metres"]) == (20, False)
    with pytest.raises(PlanargsError, match="--depth stereo"):
        sensor_depth(half[0], {}, None)


def test_filtering_drops_flying_pixels_and_keeps_slopes_edges_and_thin_things():
    camera = camera_at((0, 0, 0))
    true = plane_depth(camera, Plane(np.array([0, -0.6, -0.8]), -2.4))
    true[:, :40], true[:, 100] = 1, 1.5
    true[50:60, 120:130] = 0
    raw = true + np.random.default_rng(0).normal(0, 0.01, true.shape) * (true > 0)
    raw[:, 40] = 1.7
    clean = filtered(raw, camera)
    assert not clean[:, 40].any()
    assert not clean[50:60, 120:130].any()
    assert ((clean == 0) & (true > 0)).sum() < 1.05 * camera.height
    gaps = (clean - true)[clean > 0]
    assert np.abs(gaps).max() < 0.05
    assert gaps.std() < 0.005
    assert abs(gaps.mean()) < 0.0005


def test_planes_do_not_swallow_what_the_sensor_measured(half):
    scene, maps, _ = half
    prior = complete_with_planes(scene, sensor_depth(scene, estimates_of(maps), None)[0])
    assert {"floor", "wall"} <= {plane.label for plane in prior.planes}
    assert (errors(half, prior.views) < 0.02).mean() > 0.9
