from dataclasses import replace

import cv2
import numpy as np
import pytest
from planargs.priors.weights import ModelError
from tiny_depth_models import save_tiny_dust3r

from planargs.core.progress import Note, listening
from planargs.depth import dust3r
from planargs.depth.dust3r import dust3r_estimates


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(save_tiny_dust3r(tmp_path_factory.mktemp("dust3r")))


def resized(view, width, height):
    image = cv2.resize(view.image, (width, height))
    return replace(view, camera=view.camera.resized(width, height), image=image)


def test_key_views_get_depth_at_the_scale_of_the_room(whole_room, model):
    scene, events = replace(whole_room.scene, views=whole_room.scene.views[:8]), []
    with listening(events.append):
        estimates = dust3r_estimates(scene, model, 1, "cpu")
    tasks = [getattr(event, "task", None) for event in events]
    (said,) = [event for event in events if isinstance(event, Note)]
    assert events.index(said) < tasks.index("DUSt3R")
    for words in ("4 ordered pairs", "3 of 8 views", "about", "CC BY-NC-SA 4.0", "non-commercial"):
        assert words in said.text
    assert len(estimates) == 3
    for view, estimate in estimates.items():
        true = whole_room.truth.view(scene.views[view].camera).distance
        # The random network's depth is flat, so it can only match the room's roughly.
        assert np.quantile(true, 0.05) < np.median(estimate.values) < np.quantile(true, 0.95)


def test_unequal_photos_without_sparse_points_and_any_grouping(whole_room, model, monkeypatch):
    sizes = [(300, 200), (60, 180), (100, 100)]
    views = [resized(v, *size) for v, size in zip(whole_room.scene.views, sizes, strict=False)]
    scene = replace(
        whole_room.scene,
        points=np.zeros((0, 3)),
        views=[replace(v, image=v.image // 64) for v in views],
    )
    estimates = dust3r_estimates(scene, model, 0, "cpu")
    seen = [np.s_[2:338, :], np.s_[:, 5:165], np.s_[64:448, :]]
    for view, shape in enumerate([(341, 512), (512, 171), (512, 512)]):
        expected = np.zeros(shape, bool)
        expected[seen[view]] = True
        assert np.array_equal(estimates[view].confidence > 0, expected)
        assert np.isfinite(estimates[view].values).all()
        assert estimates[view].confidence.max() <= 1
    monkeypatch.setattr(dust3r, "_GROUP_PHOTOS", 1)
    for view, estimate in dust3r_estimates(scene, model, 0, "cpu").items():
        assert np.allclose(estimate.values, estimates[view].values)


def test_a_view_that_overlaps_none_gets_a_typical_depth(whole_room, model):
    view = whole_room.scene.views[0]
    about_turn = np.diag([-1.0, 1, -1, 1])
    about_turn[2, 3] = -0.5
    camera = replace(view.camera, camera_from_world=about_turn @ view.camera.camera_from_world)
    scene = replace(
        whole_room.scene,
        points=np.zeros((0, 3)),
        views=[view, replace(view, name="behind", camera=camera)],
    )
    estimates = dust3r_estimates(scene, model, 0, "cpu")
    assert [np.median(e.values) for e in estimates.values()] == pytest.approx([2, 2], rel=0.02)


def test_a_missing_model_is_named(whole_room, tmp_path):
    with pytest.raises(ModelError, match="gone does not exist"):
        dust3r_estimates(whole_room.scene, str(tmp_path / "gone"), 0, "cpu")
