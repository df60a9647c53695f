"""Rendering to arrays, and the choice of device."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from planargs.core.errors import PlanargsError
from planargs.core.progress import listening
from planargs.geometry.camera import Camera
from planargs.render.device import choose_device
from planargs.render.harmonics import CONSTANT
from planargs.render.views import render_views
from planargs.scene.gaussians import Gaussians


def test_a_disc_has_depth_and_a_normal_only_where_it_is_opaque():
    disc = Gaussians(
        positions=np.array([[0, 0, 2.0]]),
        log_scales=np.log([[0.3, 0.3, 1e-3]]),
        rotations=np.array([[1.0, 0, 0, 0]]),
        opacity_logits=np.array([9.0]),
        harmonics=np.array([[[3.0, 0, -3.0]]]) / CONSTANT,
    )
    ahead = Camera(31, 21, 30.0, 30.0, 15.5, 10.5, np.eye(4))
    away = Camera(8, 6, 30.0, 30.0, 4.0, 3.0, np.diag([-1.0, 1, -1, 1]))
    threads = torch.get_num_threads()
    view, empty = render_views(disc, [ahead, away], "cpu")

    solid = view.opacity >= 0.5
    assert 50 < solid.sum() < solid.size / 2
    np.testing.assert_allclose(view.colour[10, 15], [1, 0.5, 0], atol=1e-3)
    np.testing.assert_allclose(view.depth, 2 * solid, atol=1e-5)
    np.testing.assert_allclose(view.normal, solid[..., None] * [0, 0, -1], atol=1e-5)
    assert empty.colour.shape == (6, 8, 3)
    assert not any(image.any() for image in vars(empty).values())
    assert torch.get_num_threads() == threads


def test_no_depth_hangs_between_an_object_and_the_wall_behind_it():
    board = [[x, y, 1] for x in np.linspace(-0.1, 0.1, 25) for y in np.linspace(-0.3, 0.3, 75)]
    count = len(board) + 1
    gaussians = Gaussians(
        positions=np.array([*board, [0, 0, 3]]),
        log_scales=np.log([*[[0.01, 0.01, 1e-4]] * len(board), [9, 9, 1e-4]]),
        rotations=np.array([[1.0, 0, 0, 0]] * count),
        opacity_logits=np.full(count, 3.0),
        harmonics=np.zeros((count, 1, 3)),
    )
    (view,) = render_views(gaussians, [Camera(31, 21, 60.0, 60.0, 15.5, 10.5, np.eye(4))], "cpu")
    near, far, unknown = (np.abs(view.depth - depth) < 0.05 for depth in (1, 3, 0))
    assert near.mean() > 0.3 and far.mean() > 0.3 and unknown.any()
    assert (near | far | unknown).all()


def test_without_a_gpu_auto_is_silent_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    notes = []
    with listening(notes.append):
        assert choose_device("auto") == choose_device("cpu") == "cpu"
    assert not notes
    with pytest.raises(PlanargsError, match="no CUDA GPU"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("gsplat", "reason"),
    [(None, "not installed"), (SimpleNamespace(spherical_harmonics=None), "cannot compile")],
)
def test_with_a_gpu_but_no_working_gsplat_auto_says_why(monkeypatch, gsplat, reason):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setitem(sys.modules, "gsplat", gsplat)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    notes = []
    with listening(notes.append):
        assert choose_device("auto") == "cpu"
    assert len(notes) == 1 and reason in notes[0].text
    with pytest.raises(PlanargsError, match=reason):
        choose_device("cuda")
