"""Pairs and their alignment, on point maps simulated from a generated room's true surface."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from planargs.depth.dust3r_merge import Pair, Prediction, merge_pairs
from planargs.depth.dust3r_scales import solve_scales
from planargs.depth.pairs import choose_partners, in_groups, photos_of
from planargs.depth.sparse import SparseDepth, sparse_depths
from planargs.geometry.camera import Camera
from planargs.geometry.key_views import key_views

NO_POINTS = SparseDepth(np.zeros((0, 2)), np.zeros(0))


class Simulation:
    """Each pair has its own scale, focal length, bend and noise, and a slightly wrong pose."""

    def __init__(self, scene, truth, sparse=None, keys=8):
        self.random = np.random.default_rng(0)
        self.cameras = [v.camera.scaled((0.3, 0.2)[i % 2]) for i, v in enumerate(scene.views)]
        self.partners = choose_partners(
            self.cameras, sparse or [NO_POINTS] * len(self.cameras), key_views(self.cameras, keys)
        )
        self.depths = {i: truth.view(self.cameras[i]).distance for i in self.partners}
        self.pairs = {i: [self.pair(i, j) for j in js] for i, js in self.partners.items()}

    def pair(self, view, partner):
        scale, focal = np.exp(self.random.uniform(-2, 2)), self.random.uniform(0.8, 1.25)
        tilt = self.random.normal(0, 0.02, 2)

        def predicted(photo, turn):
            camera, depth = self.cameras[view], self.depths[photo]
            world = self.cameras[photo].unproject(depth)
            points = (world @ camera.rotation.T + camera.translation) @ turn
            bend = 1 + (points[..., :2] / points[..., 2:].clip(1e-3)).clip(-1, 1) @ tilt
            points *= (bend * self.random.normal(1, 0.005, depth.shape))[..., None]
            confidence = np.where(depth > 0, self.random.uniform(3, 9, depth.shape), 1)
            return Prediction(scale * points / (focal, focal, 1), confidence)

        wrong_turn = Rotation.from_rotvec(self.random.normal(0, 0.2, 3), degrees=True).as_matrix()
        return Pair(partner, predicted(view, np.eye(3)), predicted(partner, wrong_turn))

    def points(self, view):
        """A fifth of them are wrong matches."""
        places, depth = self.random.random((40, 2)), self.depths[view]
        x, y = (places * depth.shape[::-1]).astype(int).T
        return SparseDepth(places, np.maximum(depth[y, x], 0.1) * np.repeat([1, 1, 1, 1, 3], 8))

    def errors(self, with_points):
        """Each view's median relative error in depth."""
        views = {i: merge_pairs(self.cameras[i], pairs) for i, pairs in self.pairs.items()}
        sparse = [
            self.points(i) if i in with_points else NO_POINTS for i in range(len(self.cameras))
        ]
        errors = {}
        for i, scale in solve_scales(views, sparse).items():
            seen = self.depths[i] > 0
            errors[i] = np.median(abs(scale * views[i].depth[seen] / self.depths[i][seen] - 1))
        return errors


@pytest.fixture(scope="module")
def sparse(whole_room):
    return sparse_depths(whole_room.scene)


@pytest.fixture
def simulation(whole_room, sparse):
    return Simulation(whole_room.scene, whole_room.truth, sparse)


@pytest.mark.parametrize("share", [1, 0.3, 0])
def test_depth_comes_out_in_the_working_frame(simulation, share):
    with_points = list(simulation.partners)[: round(share * len(simulation.partners))]
    for view, error in simulation.errors(with_points).items():
        assert error < (0.015 if view in with_points else 0.04)


def test_a_view_with_no_points_and_no_baseline_takes_its_partners_scale(whole_room):
    view = whole_room.scene.views[0]
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("y", 15, degrees=True).as_matrix()
    camera = replace(view.camera, camera_from_world=turn @ view.camera.camera_from_world)
    scene = replace(whole_room.scene, views=[view, replace(view, camera=camera)])
    assert Simulation(scene, whole_room.truth).errors(with_points=[0])[1] < 0.03


def test_one_failed_pair_does_not_move_the_others(simulation):
    view = next(view for view, pairs in simulation.pairs.items() if len(pairs) > 1)
    pair = simulation.pairs[view][0]
    simulation.pairs[view][0] = pair._replace(
        second=pair.second._replace(points=3 * pair.second.points)
    )
    assert max(simulation.errors(with_points=[]).values()) < 0.04


def test_pairs_outvote_a_wrong_one_and_lower_the_confidence_there(whole_room):
    camera = whole_room.scene.views[0].camera.resized(40, 30)
    depth = np.linspace(1, 3, 40) * np.ones((30, 1))
    maps = [scale * depth[..., None] * camera.rays() for scale in (1, 5, 0.2)]
    maps[0][:10] *= 1.5
    maps[1][-1], maps[2][-2] = np.nan, -1
    confidence = np.full(depth.shape, 3.0)
    confidence[:, 0] = 1
    merged = merge_pairs(camera, [Pair(1, Prediction(m, confidence), None) for m in maps])
    ratio = (merged.depth / depth)[:, 1:]
    assert np.allclose(ratio, ratio[15, 0], rtol=0.005)
    assert np.allclose(merged.confidence[10:, 1:], 0.5, atol=1e-3)
    assert (merged.confidence[:10] < 0.35).all()
    assert (merged.confidence[:, 0] == 0).all()


@pytest.mark.parametrize("count", [1, 8, 0])
def test_every_key_view_has_partners_that_see_what_it_sees(whole_room, sparse, count):
    cameras = [view.camera.scaled(0.1) for view in whole_room.scene.views]
    keys = key_views(cameras, count)
    partners = choose_partners(cameras, sparse, keys)
    pairs = [(view, other) for view, others in partners.items() for other in others]
    assert sorted(pairs) == sorted({(b, a) for a, b in pairs})
    assert len(pairs) <= 4 * len(keys)
    for view in keys:
        surface = cameras[view].unproject(whole_room.truth.view(cameras[view]).distance)
        assert max(cameras[other].sees(surface).mean() for other in partners[view]) > 0.3
        assert view not in partners[view]


def test_a_view_of_a_plain_wall_is_paired_with_its_neighbour_not_only_with_the_next_room():
    def camera(x, z):
        pose = np.eye(4)
        pose[:3, 3] = -x, 0, -z
        return Camera(64, 48, 50, 50, 32, 24, pose)

    behind = [camera(x, -0.6) for x in (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)]
    cameras = [camera(0, 0), *behind, camera(0.01, 0)]
    assert 7 in choose_partners(cameras, [NO_POINTS] * 8, [0])[0]


def test_groups_are_bounded_and_repeat_few_encodings_whatever_the_order():
    ring = np.random.default_rng(0).permutation(1000).tolist()
    partners = dict(sorted((ring[i], [ring[i - 1], ring[i - 999]]) for i in range(1000)))
    groups = in_groups(partners, 20)
    assert sorted(view for group in groups for view in group) == list(range(1000))
    photos = [len(photos_of(group, partners)) for group in groups]
    assert max(photos) <= 20
    assert sum(photos) < 1200
