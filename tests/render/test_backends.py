"""The fast back ends against plain torch in float64, in values and gradients."""

import importlib.util

import pytest
import torch
from render.render_cases import assert_near, random_table, tilted_camera

from planargs.render import plain
from planargs.render.contract import CENTRE, CONIC, DEPTH, OPACITY, PROBE, pose_of
from planargs.render.device import backend_for
from planargs.render.table import LOG_SCALE, OPACITY_LOGIT, POSITION, ROTATION
from planargs.simd.threads import using_cores

HAS_CUDA = torch.cuda.is_available() and importlib.util.find_spec("gsplat") is not None
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not HAS_CUDA, reason="needs a GPU and gsplat"))
on_each_device = pytest.mark.parametrize("device", ["cpu", CUDA])


def render(backend, table, camera):
    """The maps, and the gradients of an uneven sum of them by table, pose and splats."""
    table = table.clone().requires_grad_()
    pose = pose_of(camera, table).requires_grad_()
    splats = backend.project(table, camera, pose)
    maps = torch.cat(backend.blend(splats, camera.width, camera.height))
    weights = torch.randn(maps.shape, generator=torch.Generator().manual_seed(0)).to(maps)
    return maps, *torch.autograd.grad(maps, [table, pose, splats], weights)


def assert_renders_alike(device, table, camera, share=1e-3):
    fast = render(backend_for(device), table.to(device), camera)
    slow = render(plain, table.double(), camera)
    torch.testing.assert_close(fast[0].cpu().double(), slow[0], atol=1e-4, rtol=0)
    for actual, expected in zip(fast[1:], slow[1:], strict=True):
        assert_near(actual, expected, share)


@on_each_device
@pytest.mark.parametrize(
    ("count", "degree", "size"),
    [(1, 0, (45, 38)), (7, 1, (3, 2)), (40, 3, (64, 32)), (300, 2, (45, 38)), (90, 2, (19, 71))],
)
def test_render_matches_plain_torch(device, count, degree, size):
    camera = tilted_camera(*size)
    assert_renders_alike(device, random_table(count, camera, degree), camera)


@on_each_device
def test_pixels_end_and_alpha_is_capped_as_in_plain_torch(device):
    camera = tilted_camera()
    table = random_table(120, camera, size=0.6)
    table[:, OPACITY_LOGIT] += 6
    assert render(plain, table, camera)[0][-1].median() > 0.999
    assert_renders_alike(device, table, camera, share=5e-3)


@pytest.mark.parametrize("degree", range(4))
def test_projection_matches_plain_torch_over_several_jobs(degree):
    camera = tilted_camera()
    table = random_table(2500, camera, degree)
    table[::9, POSITION:LOG_SCALE] *= -1
    weights = torch.randn(2500, 16, generator=torch.Generator().manual_seed(1))
    results = []
    for backend, rows in (backend_for("cpu"), table), (plain, table.double()):
        inputs = [rows.requires_grad_(), pose_of(camera, rows).requires_grad_()]
        splats = backend.project(rows, camera, inputs[1])
        results.append([splats, *torch.autograd.grad(splats, inputs, weights.to(rows))])
    assert (results[1][0][:, DEPTH] == 0).sum() > 100
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected, 2e-4)


@on_each_device
def test_splats_of_equal_depth_keep_their_order(device):
    camera = tilted_camera()
    table = random_table(60, camera, size=0.3)
    splats = plain.project(table, camera, pose_of(camera, table))
    splats[:, DEPTH] = 2
    maps = backend_for(device).blend(splats.to(device), 45, 38)
    torch.testing.assert_close(
        maps.colour.cpu(), plain.blend(splats, 45, 38).colour, atol=1e-4, rtol=0
    )


@on_each_device
def test_culling_keeps_all_that_is_drawn_and_drops_most_else(device):
    camera = tilted_camera()
    table = random_table(1500, camera, size=0.03)
    table[:, POSITION:LOG_SCALE] *= torch.linspace(-3, 3, 1500)[:, None].flip(0)
    table[:, OPACITY_LOGIT] = -1
    rows = backend_for(device).in_view(table.to(device), camera).cpu()
    drawn = render(plain, table, camera)[3][:, PROBE].nonzero()[:, 0]
    assert torch.equal(rows, plain.in_view(table, camera))
    assert torch.isin(drawn, rows).all()
    assert 50 < len(drawn) <= len(rows) < 1.5 * len(drawn)


def test_degenerate_gaussians_match_plain_torch():
    camera = tilted_camera()
    table = random_table(30, camera)
    table[0, LOG_SCALE:ROTATION] = -40
    table[1, LOG_SCALE:ROTATION] = torch.tensor([-2.0, -2.0, -2.0])
    table[2, LOG_SCALE:ROTATION] = torch.tensor([0.0, -30.0, -31.0])
    table[3, POSITION:LOG_SCALE] = torch.from_numpy(camera.centre)
    table[4, OPACITY_LOGIT], table[5, OPACITY_LOGIT] = -200, 200
    table[6, ROTATION:OPACITY_LOGIT] = 0
    table[7, LOG_SCALE:ROTATION], table[7, OPACITY_LOGIT] = torch.tensor([8.0, 8.1, 8.2]), -1
    assert_renders_alike("cpu", table, camera)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), -float("inf"), 1e30])
@pytest.mark.parametrize("column", [CENTRE, CENTRE + 1, CONIC + 1])
def test_a_splat_that_is_nowhere_is_not_drawn(column, bad):
    camera, cpu = tilted_camera(), backend_for("cpu")
    table = random_table(20, camera)
    splats = cpu.project(table, camera, pose_of(camera, table))
    splats[0, OPACITY], splats[0, column] = 0.9, bad
    assert torch.equal(cpu.blend(splats, 45, 38).colour, cpu.blend(splats[1:], 45, 38).colour)


@on_each_device
def test_no_gaussians_give_an_empty_image(device):
    camera = tilted_camera()
    maps, d_table, d_pose, _ = render(
        backend_for(device), random_table(0, camera).to(device), camera
    )
    assert maps.shape == (9, 38, 45)
    assert not maps.any() and not d_pose.any() and len(d_table) == 0


def test_results_do_not_depend_on_the_number_of_cores():
    camera = tilted_camera(200, 150)
    table = random_table(5000, camera, size=0.03)
    with using_cores(1):
        alone = render(backend_for("cpu"), table, camera)
    with using_cores(3):
        shared = render(backend_for("cpu"), table, camera)
    assert all(map(torch.equal, alone, shared))
