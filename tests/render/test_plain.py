"""Plain torch against finite differences and against answers known exactly."""

import math

import numpy as np
import pytest
import torch
from render.render_cases import random_table, tilted_camera
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y
from torch.autograd import gradcheck
from torch.testing import assert_close

from planargs.geometry.camera import Camera
from planargs.render import plain
from planargs.render.contract import PROBE, pose_of, unbiased_depth
from planargs.render.harmonics import CONSTANT, basis
from planargs.render.table import axes_of

STRAIGHT = Camera(21, 15, 20.0, 20.0, 10.5, 7.5, np.eye(4))


def gaussian(position, scales, rotation=(1, 0, 0, 0), opacity=0.5, colour=(1, 1, 1)):
    logit = math.log(opacity / (1 - opacity))
    harmonics = [(value - 0.5) / CONSTANT for value in colour]
    return [*position, *np.log(scales), *rotation, logit, *harmonics]


def draw(rows, camera=STRAIGHT):
    table = torch.tensor(rows, dtype=torch.float64)
    splats = plain.project(table, camera, pose_of(camera, table))
    return plain.blend(splats, camera.width, camera.height)


def test_gradients_by_gaussians_and_pose_match_finite_differences():
    camera = tilted_camera(7, 5)
    table = random_table(4, camera, degree=3, size=0.4).double().requires_grad_()

    def render(table, pose):
        return torch.cat(plain.blend(plain.project(table, camera, pose), 7, 5))

    pose = pose_of(camera, table).requires_grad_()
    assert render(table, pose)[-1].max() > 0.3
    assert gradcheck(render, (table, pose))


def test_gradients_by_splats_match_finite_differences():
    camera = tilted_camera(7, 5)
    table = random_table(4, camera, size=0.4).double()
    splats = plain.project(table, camera, pose_of(camera, table)).requires_grad_()
    assert gradcheck(lambda splats: torch.cat(plain.blend(splats, 7, 5)), splats)


def test_a_round_gaussian_draws_a_bell_around_its_pixels_centre():
    opacity = draw([gaussian((0, 0, 2), (0.2, 0.2, 0.2))]).opacity[0]
    y, x = np.indices((15, 21))
    bell = 0.5 * np.exp(-((x - 10) ** 2 + (y - 7) ** 2) / (2 * (2**2 + 0.3)))
    assert_close(opacity, torch.from_numpy(bell * (bell >= 1 / 255)))


def test_the_nearer_gaussian_covers_the_farther():
    far = gaussian((0, 0, 3), (0.2, 0.2, 0.01), opacity=0.5, colour=(0, 0, 1))
    near = gaussian((0, 0, 1), (0.2, 0.2, 0.01), opacity=0.8, colour=(1, 0, 0))
    behind = gaussian((0, 0, -1), (0.2, 0.2, 0.01))
    maps = draw([far, behind, near])
    assert maps.colour[:, 7, 10].tolist() == pytest.approx([0.8, 0, 0.1])
    assert maps.plane[:, 7, 10].tolist() == pytest.approx([0, 0, -0.9, 0.8 * 1 + 0.1 * 3])


def test_depth_of_a_slanted_plane_is_exact_at_any_opacity():
    camera, turn = tilted_camera(), Rotation.from_rotvec([0.5, 0.3, 0.1])
    axes, origin = turn.as_matrix(), camera.centre + 2 * camera.rotation[2]
    rows = [
        gaussian(origin + axes @ [u, v, 0], (0.4, 0.3, 1e-4), turn.as_quat(scalar_first=True), o)
        for u, v, o in [(0, 0, 0.2), (0.3, -0.2, 0.6), (-0.4, 0.1, 0.9)]
    ]
    maps = draw(rows, camera)
    depth = unbiased_depth(maps.plane, torch.from_numpy(camera.rays()).permute(2, 0, 1)).numpy()
    covered = maps.opacity[0].numpy() > 0.1
    assert covered.sum() > 300 and np.ptp(depth[covered]) > 0.5
    assert np.abs((camera.unproject(depth)[covered] - origin) @ axes[:, 2]).max() < 1e-5
    assert not depth[maps.opacity[0] == 0].any()


def test_the_probe_hands_each_splat_its_weighted_share_of_an_image():
    table = torch.tensor([gaussian((0, 0, 2), (0.2, 0.2, 0.1))])
    splats = plain.project(table, STRAIGHT, pose_of(STRAIGHT, table)).requires_grad_()
    maps, image = plain.blend(splats, 21, 15), torch.arange(315.0).view(1, 15, 21).to(table)
    expected = torch.zeros_like(splats)
    expected[0, PROBE] = (maps.opacity * image).sum()
    assert_close(torch.autograd.grad(maps.probe, splats, image)[0], expected)


def test_quaternions_are_wxyz():
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(size=(5, 3)))
    axes = axes_of(3 * torch.from_numpy(turns.as_quat(scalar_first=True)))
    assert_close(axes, torch.from_numpy(turns.as_matrix()))


def test_harmonics_are_the_real_parts_of_the_textbook_ones():
    polar, azimuth = np.random.default_rng(0).uniform(0, [[np.pi], [2 * np.pi]], (2, 30))
    direction = np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)
    expected = []
    for degree in range(4):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), polar, azimuth) * (2**0.5 if order else 1)
            expected.append(value.imag if order < 0 else value.real)
    np.testing.assert_allclose(basis(*direction), expected, atol=1e-12)
