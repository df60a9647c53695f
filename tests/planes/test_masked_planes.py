"""Masked things give no points, depth, edges or surface, and the rest of the room is unharmed."""

import json
from dataclasses import replace

import numpy as np
import pytest
from masked_rooms import with_masked_table, with_passer_by
from numpy.testing import assert_equal

from planargs.api import run
from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.data import Points
from planargs.capture.triangulate import unmasked_points
from planargs.core.progress import listening
from planargs.depth.bundle import SHUTTER
from planargs.depth.poses import _corrected, refine_poses
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import stereo_depth
from planargs.depth.sweep import pack_source, sweep_costs
from planargs.evaluate.mesh_file import read_mesh
from planargs.evaluate.surface import score_against_truth
from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.mesh.settings import MeshSettings
from planargs.mesh.surface import final_mesh, fusion_cameras
from planargs.planes import completion
from planargs.planes.candidates import blank_masks
from planargs.planes.completion import complete_with_planes
from planargs.planes.lp3.steps import find_regions
from planargs.planes.per_view import per_view_prior
from planargs.planes.segments import find_segments
from planargs.render.views import render_views
from planargs.scene.masks import mask_at
from planargs.scene.mesh import write_mesh
from planargs.scene.prior import MeasuredDepth
from planargs.scene.regions import Box
from planargs.scene.scene import View
from planargs.train.loop import train
from planargs.train.settings import TrainSettings

CAMERA = Camera(160, 120, 130.0, 130.0, 80.0, 60.0, np.eye(4))
LEFT = np.broadcast_to(np.arange(160) < 80, (120, 160))
NOISE = np.random.default_rng(0).uniform(0, 255, (120, 160)).astype(np.float32)


def test_captures_that_differ_only_under_their_masks_give_one_scene(pristine_room, tmp_path):
    capture = read_capture(pristine_room)
    first, second = (
        build_scene(with_passer_by(capture, tmp_path / str(seed), seed), 30_000) for seed in (0, 1)
    )
    assert_equal(first.points, second.points)
    assert_equal(
        [(v.image, v.mask) for v in first.views], [(v.image, v.mask) for v in second.views]
    )


def test_points_need_two_unmasked_sightings():
    views = [View(name, CAMERA, None, mask) for name, mask in (("a", LEFT), ("b", None))]
    points = Points(np.array([(0.3, 0, 2), (-0.3, 0, 2)]), dict.fromkeys("ab", np.arange(2)))
    assert unmasked_points(views, points).positions.tolist() == [[-0.3, 0, 2]]


def test_a_masked_part_of_a_source_matches_nothing():
    source = pack_source(NOISE, LEFT)
    costs = sweep_costs(NOISE, [source] * 3, [np.eye(3, 4)] * 3, np.linspace(1, 2, 16))
    assert costs[:, :39].max() < 0.01
    assert costs[:, 40:].min() > 0.5


def test_the_rim_of_a_mask_is_no_edge_and_its_inside_no_blank_wall():
    grey = np.where(LEFT, 200, 90).astype(np.uint8)
    view = View("", CAMERA, np.dstack([grey] * 3))
    assert len(find_segments(view).ends) == 1
    assert len(find_segments(replace(view, mask=LEFT)).ends) == 0
    assert not blank_masks([np.where(LEFT, NOISE, 90)], [LEFT])[0][:, :, 80:].any()


def test_regions_and_the_papers_prior_stop_at_masks(pristine_room, tmp_path):
    scene = build_scene(with_passer_by(read_capture(pristine_room), tmp_path))
    scene.views[2] = replace(scene.views[2], mask=np.zeros((180, 240), bool))
    truth = read_mesh(pristine_room / "truth/mesh.ply")
    caster = Raycaster(scene.frame.to_working(truth.vertices), truth.faces)
    depths = [caster.view(view.camera.scaled(0.5)).distance for view in scene.views]
    measured = [MeasuredDepth(depth, np.ones_like(depth)) for depth in depths]

    def everything(_, boxes, size):
        return np.ones((len(boxes), size.height, size.width), bool)

    regions = find_regions(
        scene, measured, [0, 2, 4], lambda _: [Box("wall", 0, 0, 1, 1)], everything
    )
    prior = per_view_prior(scene, measured, regions, {})
    assert regions[0].label.any()
    assert prior.views[0].label.any()
    for view, own, maps in zip(scene.views, regions, prior.views, strict=True):
        assert not any(array[~view.mask].any() for array in (own.label, *vars(maps).values()))


def test_a_mask_follows_its_photo_through_the_correction_of_a_rolling_shutter():
    correction = np.zeros(9)
    correction[SHUTTER] = 0, 0.1, 0
    view = _corrected(View("", CAMERA, np.dstack([LEFT * np.uint8(255)] * 3), LEFT), correction)
    assert (view.mask != LEFT).sum() > 200
    assert view.image[view.mask].min() > 200
    assert (view.image[~view.mask, 0] > 200).sum() < 120


def test_a_table_that_every_view_masks_is_not_in_the_mesh(whole_room, tmp_path):
    capture, is_table = with_masked_table(read_capture(whole_room.folder), tmp_path)
    scene = build_scene(capture)
    scene.views[7] = replace(scene.views[7], mask=np.zeros((240, 320), bool))
    measured = stereo_depth(scene, StereoSettings(focal_length=160, depths=64))
    prior = complete_with_planes(scene, measured)
    for view, *maps in zip(scene.views, measured, prior.views, strict=True):
        for own in maps:
            hidden = ~mask_at(view, view.camera.sized_like(own.depth))
            assert not any(array[hidden].any() for array in vars(own).values())

    mesh = final_mesh(scene, prior, [view.depth for view in prior.views], MeshSettings())
    seen = [
        v.camera.unproject(whole_room.truth.view(v.camera).distance) for v in whole_room.scene.views
    ]
    assert is_table(whole_room.scene.frame.to_input(np.array(seen))).mean() > 0.005
    # Unmasked it has over 4,000 vertices. The foot of a vase, and a few specks, stay.
    assert is_table(mesh.vertices).sum() < 200
    write_mesh(tmp_path / "mesh.ply", mesh)
    assert score_against_truth(tmp_path / "mesh.ply", whole_room.folder / "truth").f1 > 75


def test_a_run_that_finds_no_plane_says_so_and_goes_on(room, monkeypatch):
    monkeypatch.setattr(completion, "propose_planes", lambda *_: [])
    events = []
    with listening(events.append):
        result = run(
            room, preset="fast", overrides={"train.steps": 10, "train.max_gaussians": 3000}
        )
    assert any("No plane was found" in getattr(event, "text", "") for event in events)
    assert json.loads((result.out / "planes.json").read_text()) == []
    assert len(read_mesh(result.out / "mesh.ply").faces) > 1000


@pytest.mark.slow
def test_a_masked_passer_by_leaves_the_room_as_it_was(whole_room, tmp_path):
    def f1(capture):
        scene = refine_poses(build_scene(capture))
        prior = complete_with_planes(scene, stereo_depth(scene, StereoSettings()))
        gaussians = train(scene, prior, TrainSettings(steps=400, max_gaussians=40_000), "cpu")
        renders = render_views(gaussians, fusion_cameras(scene, prior), "cpu")
        mesh = final_mesh(scene, prior, (render.depth for render in renders), MeshSettings())
        write_mesh(tmp_path / "mesh.ply", mesh)
        return score_against_truth(tmp_path / "mesh.ply", whole_room.folder / "truth").f1

    capture = read_capture(whole_room.folder)
    assert f1(with_passer_by(capture, tmp_path)) > f1(capture) - 4
