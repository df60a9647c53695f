import numpy as np
import pycolmap
import pytest
from capture.sfm_scenes import lens, photograph, save, stroll
from scipy.spatial.transform import Rotation

from planargs.capture.sfm import normal_equations
from planargs.capture.sfm.bundle import Bundle, Freedom
from planargs.capture.sfm.calibration import first_lenses
from planargs.capture.sfm.cameras import BY_LENS, BY_POINT, BY_VIEW, Cameras
from planargs.capture.sfm.features import find_features, read_grey
from planargs.capture.sfm.graph import Graph
from planargs.capture.sfm.growth import grow
from planargs.capture.sfm.loops import close_loops
from planargs.capture.sfm.matches import mutual_nearest
from planargs.capture.sfm.pieces import merge
from planargs.capture.sfm.seeds import start
from planargs.capture.sfm.sightings import Sightings


def ring(views, fisheye=False):
    """Cameras round a cloud of points, and every point in every view."""
    random = np.random.default_rng(0)
    lenses = np.array([[600, 4, -6, -0.05, 0.01, fisheye, 0]], float)
    cameras = Cameras.unposed(np.zeros(views, int), lenses)
    cameras.rotations = Rotation.from_rotvec(random.normal(0, 0.5, (views, 3))).as_matrix()
    cameras.centres = -3 * cameras.rotations[:, 2] + random.normal(0, 0.2, (views, 3))
    point, view = np.divmod(np.arange(80 * views), views)
    return cameras, random.uniform(-0.9, 0.9, (80, 3)), view, point


@pytest.mark.parametrize("model", ["RADIAL", "RADIAL_FISHEYE"])
def test_projection_is_that_of_colmap(model):
    cameras, positions, view, point = ring(3, model != "RADIAL")
    theirs = pycolmap.Camera(model=model, width=800, height=600, params=cameras.lenses[0, :5])
    offsets = positions[point] - cameras.centres[view]
    places = theirs.img_from_cam(np.einsum("nij,nj->ni", cameras.rotations[view], offsets))
    assert cameras.project(view, positions[point]) == pytest.approx(places, abs=1e-6)
    rays = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    assert cameras.rays(view, places) == pytest.approx(rays, abs=1e-8)


@pytest.mark.parametrize("fisheye", [False, True])
def test_derivatives_match_finite_differences(fisheye):
    cameras, positions, view, point = ring(3, fisheye)
    places = cameras.project(view, positions[point])
    before, slopes = cameras.linearised(view, positions[point], places)
    for column, step in enumerate(1e-7 * np.eye(17)):
        moved, _, _, _ = ring(3, fisheye)
        turn, shift, shutter = step[BY_VIEW:BY_LENS].reshape(3, 3)
        moved.rotations = Rotation.from_rotvec(turn).as_matrix() @ moved.rotations
        moved.centres += shift
        moved.shutters += shutter
        moved.lenses[:, :5] += step[BY_LENS:]
        after = moved.errors(view, positions[point] + step[BY_POINT:BY_VIEW], places)
        assert (after - before) / 1e-7 == pytest.approx(slopes[..., column], abs=1e-3)


@pytest.mark.parametrize("cluster", [10_000, 70])
def test_adjustment_finds_lens_and_shutters_whether_solved_whole_or_in_clusters(
    cluster, monkeypatch
):
    monkeypatch.setattr(normal_equations, "_CLUSTER", cluster)
    true, positions, view, point = ring(30)
    random = np.random.default_rng(1)
    true.shutters = random.normal(0, 0.02, (30, 3))
    places = true.project(view, positions[point])
    for _ in range(5):
        places += true.errors(view, positions[point], places)
    sightings = Sightings(view, point, places, np.tile([10.0, 0, 10], (len(view), 1)))

    cameras = ring(30)[0]
    cameras.lenses[0, :5] = 620, 0, 0, 0, 0
    cameras.centres += random.normal(0, 0.02, (30, 3))
    freedom = Freedom((200, 50, 50, 1, 1), shutter=1, softness=100)
    Bundle(cameras, positions, sightings, np.arange(30), freedom).adjust(20)
    assert cameras.lenses[0, :3] == pytest.approx(true.lenses[0, :3], abs=0.2)
    assert cameras.shutters == pytest.approx(true.shutters, abs=1e-3)


@pytest.mark.parametrize("counts", [(5, 7), (48, 32), (101, 203)])
def test_mutual_nearest_matches_the_obvious_version(counts):
    random = np.random.default_rng(0)
    first, second = (random.random((count, 128), np.float32) ** 4 for count in counts)
    second[:4] = first[3::-1] + 0.1 * second[:4]
    first, second = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (first, second))
    distance = np.linalg.norm(first[:, None] - second, axis=2)
    expected = [
        [i, j]
        for j, i in enumerate(distance.argmin(axis=0))
        if distance[i].argmin() == j and distance[i, j] < 0.95 * np.sort(distance[:, j])[1]
    ]
    assert len(expected) >= 4 and mutual_nearest(first, second, 0.95).tolist() == expected


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stroll")
    pictures = save(folder, [photograph(lens(), pose) for pose in stroll(12)])
    shots = (read_grey(picture, False) for picture in pictures)
    graph = Graph([find_features(s, folder / str(i), False) for i, s in enumerate(shots)], True)
    graph.connect()
    return graph


def mapped(graph, lenses, views):
    model = start(graph, lenses, (views[0], views[2]))
    list(grow(model, np.isin(np.arange(len(graph)), views), len(graph)))
    return model


def worst_centre(model):
    true = np.linalg.inv(stroll(12))[:, :3, 3]
    fit = pycolmap.estimate_sim3d(model.cameras.centres, true)
    return np.linalg.norm(fit * model.cameras.centres - true, axis=1).max()


def test_models_merge_if_and_only_if_they_share_views(graph):
    lenses = first_lenses(graph)
    model = mapped(graph, lenses, range(6))
    assert not merge(model, mapped(graph, lenses, range(6, 12)))
    assert merge(model, mapped(graph, lenses, range(11, 3, -1)))
    assert model.posed.all() and worst_centre(model) < 0.02


def test_a_model_that_drifted_apart_is_closed(graph):
    model = mapped(graph, first_lenses(graph), range(12))
    model.cameras.centres[6:] += 0.1 * model.depth() * model.cameras.rotations[6, 1]
    model.retrack()
    assert worst_centre(model) > 0.05
    model, closed = close_loops(model)
    assert closed == 1 and worst_centre(model) < 0.02
