import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening
from planargs.depth import merge
from planargs.depth.merge import merge_estimates
from planargs.depth.sparse import SparseDepth, sparse_depths
from planargs.geometry.key_views import key_views
from planargs.scene.estimate import Estimate
from planargs.scene.prior import MeasuredDepth
from planargs.synthetic.warped_depth import Distortion, true_views, warped_depth

NO_POINTS = SparseDepth(np.zeros((0, 2)), np.zeros(0))


@pytest.fixture(scope="module")
def prepared(whole_room):
    scene = whole_room.scene
    views = true_views(whole_room.truth, [view.camera.scaled(0.5) for view in scene.views])
    return scene, views, sparse_depths(scene), whole_room.truth


@pytest.fixture
def case(prepared, monkeypatch):
    """The room, with sparse points that a test may change and need not wait for."""
    scene, views, points, truth = prepared
    case = SimpleNamespace(scene=scene, views=views, points=list(points), truth=truth)
    monkeypatch.setattr(merge, "sparse_depths", lambda _: case.points)
    return case


def estimate(values):
    return Estimate(values.astype(np.float32), (values != 0).astype(np.float32))


def learned(case, **distortion):
    random = np.random.default_rng(0)
    maps = [warped_depth(view, Distortion(**distortion), random) for view in case.views]
    return dict(enumerate(map(estimate, maps)))


def exact(case):
    return {i: estimate(np.round(1000 * view.depth)) for i, view in enumerate(case.views)}


def patchy_stereo(case):
    """Noisy truth in the left third of each view, and nothing in the rest."""
    random, stereo = np.random.default_rng(1), []
    for view in case.views:
        known = (view.depth > 0) & (np.arange(view.camera.width) < view.camera.width / 3)
        depth = view.depth * random.normal(1, 0.005, known.shape) * known
        stereo.append(MeasuredDepth(depth.astype(np.float32), known.astype(np.float32)))
    return stereo


def errors(case, merged, views=None):
    """Relative, at every pixel that shows a surface. A hole counts as 1."""
    found = []
    for i in range(len(merged)) if views is None else views:
        true = case.truth.view(case.scene.views[i].camera.sized_like(merged[i].depth)).distance
        found.append(np.abs(merged[i].depth[true > 0] / true[true > 0] - 1))
    return np.concatenate(found)


def merge_with_notes(case, estimates, stereo=None):
    events = []
    with listening(events.append):
        merged, facts = merge_estimates(case.scene, estimates, stereo)
    return merged, json.loads(json.dumps(facts)), [e.text for e in events if isinstance(e, Note)]


@pytest.mark.parametrize("inverse", [False, True])
def test_sparse_points_alone_beat_the_best_scale_and_shift(case, inverse):
    estimates, power = learned(case, inverse=inverse), -1 if inverse else 1
    fitted = []
    for view, found in zip(case.views, estimates.values(), strict=True):
        values, true = found.values[view.depth > 0], view.depth[view.depth > 0]
        fitted.append(np.polyval(np.polyfit(values, true**power, 1), values) ** power / true - 1)
    merged, facts, notes = merge_with_notes(case, estimates)
    assert np.median(errors(case, merged)) < np.median(np.abs(np.concatenate(fitted))) / 2
    assert facts["read_as"] == ("inverse depth" if inverse else "depth")
    assert notes == facts["down_weighted"] == facts["not_aligned"] == []


def test_exact_depth_of_any_size_and_unit_stays_exact(case):
    estimates = {}
    for i, view in enumerate(case.scene.views):
        depth = case.truth.view(view.camera.scaled((0.4, 0.7, 1)[i % 3])).distance
        estimates[i] = estimate(depth * (1e-6, 1e9)[i % 2])
    merged, facts, _ = merge_with_notes(case, estimates)
    assert np.percentile(errors(case, merged), 80) < 0.005
    assert facts["error_after_correction"] < 0.002


def test_key_views_reach_the_others_even_of_another_size(case):
    keys = key_views([view.camera for view in case.views], 20)
    others = [i for i in range(len(case.views)) if i not in keys]
    views = list(case.scene.views)
    for i in (keys[0], others[0]):
        cropped = replace(views[i].camera, width=150)
        views[i] = replace(views[i], camera=cropped, image=views[i].image[:, :150])
        case.points[i] = NO_POINTS
    case.scene = replace(case.scene, views=views)
    estimates = {i: estimate(case.truth.view(views[i].camera).distance) for i in keys}
    merged, facts, _ = merge_with_notes(case, estimates)
    assert np.mean(errors(case, merged, others) < 0.02) > 0.8
    assert np.median(errors(case, merged, [keys[0], others[0]])) < 0.005
    assert facts["not_aligned"] == []


def test_views_without_points_are_placed_by_their_neighbours(case):
    case.points[10:15] = [NO_POINTS] * 5
    merged, facts, _ = merge_with_notes(case, learned(case))
    assert np.median(errors(case, merged, range(10, 15))) < 0.02
    assert facts["not_aligned"] == []


def test_a_view_that_shares_nothing_is_left_out_and_named(case):
    pose = case.scene.views[0].camera.camera_from_world.copy()
    pose[2, 3] -= 500
    lost = replace(case.scene.views[0], name="lost.jpg")
    lost = replace(lost, camera=replace(lost.camera, camera_from_world=pose))
    case.scene = replace(case.scene, views=[lost, *case.scene.views[1:]])
    case.points[0] = NO_POINTS
    merged, facts, notes = merge_with_notes(case, exact(case))
    assert not merged[0].depth.any() and not merged[0].confidence.any()
    assert facts["not_aligned"] == ["lost.jpg"]
    assert len(notes) == 1 and "lost.jpg" in notes[0]


def test_stereo_keeps_its_precision_and_gains_the_rest(case):
    stereo = patchy_stereo(case)
    merged, _, notes = merge_with_notes(case, learned(case), stereo)
    error = np.abs([m.depth - v.depth for m, v in zip(merged, case.views, strict=True)])
    error /= np.maximum([view.depth for view in case.views], 1e-3)
    measured = np.array([m.confidence > 0 for m in stereo])
    assert error[measured].mean() < 0.005 * (2 / np.pi) ** 0.5
    assert np.median(error[~measured]) < 0.005
    assert notes == []


def test_wrong_maps_are_named_and_replaced_and_a_wrong_region_loses_weight(case):
    estimates, stereo = exact(case), patchy_stereo(case)
    estimates[3] = estimate(1 + np.random.default_rng(0).random((120, 160)))
    estimates[17] = estimate(np.full((120, 160), 7.0))
    estimates[25] = estimate(estimates[25].values[::-1])
    estimates[30].values[40:80, :40] *= 0.7
    merged, facts, notes = merge_with_notes(case, estimates, stereo)
    wrong = [case.scene.views[i].name for i in (3, 17, 25)]
    assert facts["down_weighted"] == wrong
    assert len(notes) == 1 and all(name in notes[0] for name in wrong)
    assert np.percentile(errors(case, merged, (3, 17, 25)), 75) < 0.01
    patch = np.s_[45:75, 5:35]
    np.testing.assert_allclose(merged[30].depth[patch], case.views[30].depth[patch], rtol=0.03)


@pytest.mark.parametrize("kind", ["noise", "blobs", "constant", "empty", "shuffled"])
def test_maps_of_something_else_leave_stereo_alone_and_fail_without_it(case, kind):
    random = np.random.default_rng(0)
    make = {
        "noise": lambda: 1 + random.random((60, 80)),
        "blobs": lambda: cv2.resize(1 + random.random((3, 4)), (80, 60)),
        "constant": lambda: np.ones((60, 80)),
        "empty": lambda: np.zeros((60, 80)),
        "shuffled": lambda: case.views[random.integers(len(case.views))].depth,
    }[kind]
    estimates, stereo = {i: estimate(make()) for i in range(len(case.views))}, patchy_stereo(case)
    merged, facts, notes = merge_with_notes(case, estimates, stereo)
    assert merged == stereo and facts["read_as"] is None
    assert len(notes) == 1
    with pytest.raises(PlanargsError, match="depth maps"):
        merge_estimates(case.scene, estimates, None)


def test_a_bulge_that_all_views_share_is_flattened_where_nothing_is_measured(case):
    estimates, before = {}, []
    for i, view in enumerate(case.views):
        bulge = 0.04 * np.sin(2 * view.camera.unproject(view.depth)).sum(axis=-1)
        estimates[i] = estimate(view.depth * (1 + bulge))
        before.append(np.abs(bulge))
    merged, _, _ = merge_with_notes(case, estimates)
    assert np.mean(errors(case, merged)) < np.mean(before) / 2


def test_a_noisy_sensor_with_holes_and_wild_values_gives_dense_depth(case):
    random, estimates = np.random.default_rng(0), {}
    for i, view in enumerate(case.views):
        values = view.depth * random.normal(1, 0.005, view.depth.shape)
        values[random.random(values.shape) < 0.01] = 1e30
        values[random.random(values.shape) < 0.05] = values[30:60, 50:90] = 0
        estimates[i] = estimate(values)
    merged, _, notes = merge_with_notes(case, estimates)
    assert np.mean(errors(case, merged) < 0.02) > 0.9
    assert all(np.isfinite(m.depth).all() and m.confidence.max() <= 1 for m in merged)
    assert notes == []


def test_one_map_is_enough(case):
    best = int(np.argmax([len(points.depth) for points in case.points]))
    merged, _, _ = merge_with_notes(case, {best: exact(case)[best]})
    assert np.median(errors(case, merged, [best, best - 1])) < 0.02


def test_maps_that_only_bend_to_the_stereo_are_reported_and_weigh_little(case):
    estimates, stereo = learned(case, warp=0.13, warp_cells=8), patchy_stereo(case)
    merged, facts, notes = merge_with_notes(case, estimates, stereo)
    assert len(facts["down_weighted"]) == len(estimates) and len(notes) == 1
    assert max(m.confidence[:, -20:].max() for m in merged) < 0.01
