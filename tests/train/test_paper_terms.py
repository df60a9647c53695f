"""The published loss and schedule, against the equations written out in numpy."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from train.corner_room import PLANES, corner_room

from planargs.render.contract import CENTRE
from planargs.render.table import fields_of
from planargs.train.paper_loss import paper_loss
from planargs.train.paper_recipe import PaperRecipe
from planargs.train.paper_schedule import PaperSchedule, Terms
from planargs.train.settings import LossWeights, TrainSettings
from planargs.train.targets import ViewTarget

SCENE, PRIOR = corner_room()
VIEW = SCENE.views[0]
PAPER = TrainSettings(steps=30_000, sh_degree=3, coplanarity_from="view", recipe="paper")
OFF = LossWeights(**dict.fromkeys(asdict(LossWeights()), 0.0))


def noisy_case():
    """A prior with ragged masks, and a rough, half transparent render near it."""
    random, exact, rays = np.random.default_rng(0), PRIOR.views[0], VIEW.camera.rays()
    size = exact.depth.shape
    prior = replace(
        exact,
        depth=exact.depth * (random.random(size) < 0.9),
        confidence=random.uniform(0, 0.6, size).astype(np.float32),
        label=exact.label * (random.random(size) < 0.7),
        low_texture=random.random(size) < 0.8,
    )
    depth, opacity = exact.depth + random.normal(0, 0.02, size), random.uniform(0.5, 1, size)
    blended = (exact.normal + random.normal(0, 0.02, (*size, 3))) * opacity[..., None]
    return prior, depth, opacity, blended, -depth * (blended * rays).sum(axis=2)


def written_out(term, planes_started):
    prior, depth, opacity, blended, _ = noisy_case()
    rays = VIEW.camera.rays().astype(float)
    points = np.pad(depth[..., None] * rays, ((1, 1), (1, 1), (0, 0)), mode="edge")
    normal = np.cross(points[1:-1, 2:] - points[1:-1, :-2], points[:-2, 1:-1] - points[2:, 1:-1])
    normal *= (opacity / np.linalg.norm(normal, axis=2))[..., None]
    lt, pl, m = prior.low_texture, prior.label > 0, (prior.confidence > 0.1) & (prior.depth > 0)
    if term == "prior_depth":
        return prior.confidence.max() * ((prior.depth - depth)[lt & m] ** 2).sum() / depth.size
    if term == "depth_normal":
        return np.abs(normal - blended)[lt & ~pl if planes_started else lt].sum() / normal.size
    if term == "prior_normal":
        ours, theirs = normal[pl & lt & m], prior.normal[pl & lt & m]
        return (np.abs(ours - theirs).sum() / 3 + (1 - (ours * theirs).sum(1)).sum()) / depth.size
    total = 0
    for label in 1, 2, 3:
        region = np.pad(prior.label[1:-1, 1:-1] == label, 1)  # the border of so small a photo
        q = depth[region, None] * rays[region]
        plane = np.linalg.solve(q.T @ q + 0.01 * np.eye(3), q.sum(axis=0))
        total += np.abs(1 / (rays[region] @ plane) - depth[region]).sum()
    return total / depth.size


@pytest.mark.parametrize("phase", [1, 2, 3])
@pytest.mark.parametrize(
    ("term", "first_phase"),
    [("prior_depth", 1), ("depth_normal", 1), ("coplanarity", 2), ("prior_normal", 3)],
)
def test_each_term_has_its_published_form_and_mask(term, first_phase, phase):
    prior, _, opacity, blended, distance = noisy_case()
    loss = paper_loss(
        torch.tensor(np.dstack([blended, distance])).permute(2, 0, 1).float(),
        torch.tensor(opacity).float(),
        ViewTarget(VIEW, prior, PLANES, "cpu").at_every_pixel(VIEW.camera),
        Terms(True, phase >= 2, phase >= 3),
        replace(PAPER, loss=replace(OFF, **{term: 2.0})),
    )
    expected = 2 * written_out(term, phase >= 2) * (phase >= first_phase)
    expected *= (10 / 3) ** {"prior_depth": 2, "coplanarity": 1}.get(term, 0)  # to COLMAP's unit
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_a_smaller_prior_is_read_at_every_pixel_of_the_photo():
    target = ViewTarget(VIEW, PRIOR.views[0], PLANES, "cpu").at_every_pixel(VIEW.camera.scaled(2))
    assert np.array_equal(target.depth, PRIOR.views[0].depth.repeat(2, axis=0).repeat(2, axis=1))
    assert np.allclose(target.rays.permute(1, 2, 0), VIEW.camera.scaled(2).rays(), atol=1e-6)


def test_a_view_holds_only_its_own_of_many_planes():
    label = PRIOR.views[0].label
    crowded = replace(PRIOR.views[0], label=label + 30_000)
    few, many = (
        ViewTarget(VIEW, prior, planes, "cpu").at_every_pixel(VIEW.camera)
        for prior, planes in [(PRIOR.views[0], PLANES), (crowded, PLANES[:1] * 30_000 + PLANES)]
    )
    assert many.planes.shape == (3, 4)
    assert torch.equal(many.planes[:, many.label], few.planes[:, few.label])


def when(happens, steps):
    return [done for done in range(1, steps + 1) if happens(done)]


def test_the_full_run_keeps_the_published_timetable():
    phases = PaperSchedule(30_000)
    starts = [when(lambda n, i=i: phases.terms_at(n - 1)[i], 30_000)[0] for i in range(3)]
    assert starts == [7000, 14_000, 20_000]
    assert when(phases.changes_density, 30_000) == list(range(600, 15_000, 100))
    assert when(phases.resets_opacity, 30_000) == [3000, 6000, 9000, 12_000]
    assert when(phases.limits_size, 30_000)[0] == 3001
    assert [phases.degree_at(n - 1) for n in (1, 999, 1000, 2000, 3000)] == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("steps", [100, 700, 2999, 12_345])
def test_a_short_run_meets_every_term_and_has_time_to_recover_from_resets(steps):
    phases = PaperSchedule(steps)
    assert [sum(phases.terms_at(int(s * steps))) for s in (0.2, 0.25, 0.5, 0.7)] == [0, 1, 2, 3]
    rounds, resets = when(phases.changes_density, steps), when(phases.resets_opacity, steps)
    assert rounds and max(rounds) < steps / 2
    assert bool(resets) == (steps > 100)
    for reset in resets:
        assert steps - reset >= 300
        assert not any(reset < done < reset + 100 for done in rounds)


def test_the_learning_rates_are_the_published_ones():
    recipe, extent = PaperRecipe(SCENE, PAPER), 1.1 * np.hypot(0.4, 0.15)
    for step, position, learning in (
        (0, 1.6e-4, 1),
        (1500, 1.6e-4 * 0.01**0.05, 4),
        (30_000, 1.6e-6, 16),
    ):
        *fields, harmonics = fields_of(recipe.rates_at(step, 59)[None])
        for field, rate in zip(fields, (position * extent, 5e-3, 1e-3, 0.05), strict=True):
            np.testing.assert_allclose(field, rate, rtol=1e-5)
        expected = [2.5e-3] + [1.25e-4] * (learning - 1) + [0] * (16 - learning)
        np.testing.assert_allclose(harmonics[0].T, [expected] * 3, rtol=1e-5)


def test_views_are_drawn_evenly_and_with_replacement():
    views = np.array([PaperRecipe(SCENE, PAPER).view_at(step) for step in range(1200)])
    assert np.abs(np.bincount(views) - 200).max() < 50
    assert np.mean(views[1:] == views[:-1]) == pytest.approx(1 / 6, abs=0.04)


def test_strain_is_the_gradient_in_normalised_device_coordinates():
    ndc = torch.tensor([[0.3, -0.2]], requires_grad=True)
    splats = torch.zeros(1, 16)
    splats[:, CENTRE : CENTRE + 2] = (ndc + 1) / 2 * torch.tensor([80, 60])
    d_ndc, d_splats = torch.autograd.grad((splats**2).sum(), [ndc, splats])
    strain = PaperRecipe(SCENE, PAPER).strain(d_splats, VIEW.camera)
    torch.testing.assert_close(strain, d_ndc.norm(dim=1))
