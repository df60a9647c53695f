from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from planargs.priors.weights import ModelError
from tiny_depth_models import save_tiny_dust3r, save_tiny_mono

from planargs.core.progress import Note, listening
from planargs.depth import mono
from planargs.depth.mono import estimate_from, mono_estimates
from planargs.geometry.camera import Camera


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(save_tiny_mono(tmp_path_factory.mktemp("mono")))


@pytest.fixture
def scene(whole_room):
    *views, last = whole_room.scene.views[:5]
    upright = replace(last, camera=last.camera.resized(60, 90), image=last.image[:90, :60])
    return replace(whole_room.scene, views=[*views, upright])


def test_a_light_model_sees_all_views_and_its_values_are_kept(scene, model, capfd):
    events = []
    with listening(events.append):
        estimates = mono_estimates(scene, model, 2, "cpu")
    assert capfd.readouterr() == ("", "")
    assert isinstance(events[0], Note)
    assert "5 of 5 views: about" in events[0].text
    assert estimates[4].values.shape == estimates[4].confidence.shape == (90, 60)

    pipeline = transformers.pipeline("depth-estimation", model, device="cpu")
    for view, estimate in estimates.items():
        with torch.no_grad():
            expected = pipeline(Image.fromarray(scene.views[view].image))["predicted_depth"].numpy()
        found, expected = (
            cv2.resize(values, (12, 12), interpolation=cv2.INTER_AREA)
            for values in (estimate.values, expected)
        )
        assert abs(found - expected).mean() < 0.2 * expected.std()


def test_a_heavy_model_sees_key_views_only(scene, model, monkeypatch):
    monkeypatch.setattr(mono, "_LIGHT_FLOPS", 1e6)
    assert len(mono_estimates(scene, model, 2, "cpu")) == 2


def test_depth_edges_and_meaningless_values_get_no_confidence():
    output = np.linspace(1, 2, 80, dtype=np.float32) * np.ones((60, 1), np.float32)
    output[:, 40:] += 3
    output[:5], output[-1] = 0, np.nan
    camera = Camera(160, 120, 100, 100, 80, 60, np.eye(4))
    estimate = estimate_from(output, camera)
    assert np.isfinite(estimate.values).all()
    assert np.array_equal(estimate.values[5:-1], output[5:-1])
    assert (estimate.confidence[10:50, :38] > 0.95).all()
    assert (estimate.confidence[:, 39:41] < 0.05).all()
    assert not estimate.confidence[[0, 4, -1]].any()
    assert not estimate_from(np.zeros_like(output), camera).confidence.any()


def test_another_kind_of_model_is_refused(scene, tmp_path):
    (save_tiny_dust3r(tmp_path) / "preprocessor_config.json").write_text("{}")
    with pytest.raises(ModelError, match="cannot be loaded"):
        mono_estimates(scene, str(tmp_path), 0, "cpu")
