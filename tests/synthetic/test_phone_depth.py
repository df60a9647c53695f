import numpy as np
import pytest

from planargs.synthetic.phone_depth import HARSH, Flaws, phone_depth


def simulate(room, flaws):
    random, cameras = np.random.default_rng(0), [view.camera for view in room.scene.views[::8]]
    depth = np.array([phone_depth(room.truth, camera, flaws, random) for camera in cameras])
    return depth, np.array([room.truth.view(c.resized(256, 192)).distance for c in cameras])


def test_phone_depth_has_its_noise_holes_and_flying_pixels(whole_room):
    depth, true = simulate(whole_room, Flaws())
    assert depth.shape[1:] == (192, 256)
    assert 0.1 < (depth == 0).mean() < 0.2
    gaps = (depth - true)[depth > 0]
    assert 1.4826 * np.median(np.abs(gaps)) == pytest.approx(0.01, rel=0.05)
    assert 0.002 < (np.abs(gaps) > 0.1).mean() < 0.03


@pytest.mark.parametrize(("flaws", "expected"), [(Flaws(), 0), (HARSH, 0.9)])
def test_only_harsh_noise_is_correlated(whole_room, flaws, expected):
    depth, true = simulate(whole_room, flaws)
    gaps = np.where(np.abs(depth - true) < 0.05, depth - true, np.nan)
    left, right = gaps[..., :-1], gaps[..., 1:]
    assert np.nanmean(left * right) / np.nanmean(gaps**2) == pytest.approx(expected, abs=0.1)
