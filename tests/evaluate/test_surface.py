"""Scores of flat sheets, which can be worked out by hand."""

import json
from dataclasses import astuple

import numpy as np
import open3d as o3d
import pytest

from planargs.core.errors import PlanargsError
from planargs.evaluate.surface import score_against_truth, score_meshes
from planargs.scene.mesh import Mesh, write_mesh

FAR = np.array([5e6, -4e6, 3e6])


def sheets(path, *spans, offset=0.0, scale=1.0):
    """Rectangles that face z, each given as (left, right, z), with y from -1 to 1."""
    corners = [(x, y, z) for left, right, z in spans for x in (left, right) for y in (-1, 1)]
    faces = [np.array([(0, 1, 2), (2, 1, 3)]) + 4 * index for index in range(len(spans))]
    write_mesh(path, Mesh(np.array(corners, float) * scale + offset, np.concatenate(faces)))
    return path


def truth_folder(folder, offset=0.0):
    """A sheet 2 wide at z = 2.005, seen whole by one camera and in part by five more."""
    sheets(folder / "mesh.ply", (-1, 1, 2.005), offset=offset)
    poses = np.tile(np.eye(4), (6, 1, 1))
    poses[1:, :3, 3] = 0.7, 0, 1.5
    poses[:, :3, 3] += offset
    intrinsics = [[500, 0, 300], [0, 500, 300], [0, 0, 1]]
    views = {"width": 600, "height": 600, "intrinsics": intrinsics}
    (folder / "views.json").write_text(json.dumps(views | {"camera_to_world": poses.tolist()}))
    return folder


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (FAR, 1), (0, 1e-3), (0, 1e3)])
def test_a_mesh_matches_itself(tmp_path, offset, scale):
    path = sheets(tmp_path / "a.ply", (0, 30, 0), (0, 1, 1), offset=offset, scale=scale)
    scores = score_meshes(path, path)
    assert (scores.f1, scores.normal_consistency) == pytest.approx((100, 100))
    assert scores.chamfer < 1e-3 * scale


@pytest.mark.parametrize(("gap", "threshold", "f1"), [(0.03, 0.05, 100), (0.03, 0.02, 0)])
def test_parallel_sheets(tmp_path, gap, threshold, f1):
    mesh, truth = (sheets(tmp_path / f"{z}.ply", (0, 1, z), offset=FAR) for z in (gap, 0))
    scores = score_meshes(mesh, truth, threshold)
    assert astuple(scores) == pytest.approx((3, 3, 3, f1, f1, f1, 100), abs=1e-3)


def test_holes_cost_recall_and_strays_cost_precision_by_area(tmp_path):
    mesh = sheets(tmp_path / "mesh.ply", (0, 3, 0), (0, 1, 1))
    scores = score_meshes(mesh, sheets(tmp_path / "truth.ply", (0, 6, 0)))
    recall = 100 * 3.05 / 6
    assert (scores.precision, scores.recall) == pytest.approx((75, recall), abs=0.3)
    assert (scores.accuracy, scores.completion) == pytest.approx((25, 75), abs=0.5)
    assert scores.f1 == pytest.approx(2 * 75 * recall / (75 + recall), abs=0.3)


def test_normal_consistency_is_the_cosine_whatever_the_winding(tmp_path):
    corners = np.array([(0, 0, 0), (0.6, 0, 0.8), (0, 1, 0)])
    write_mesh(tmp_path / "tilted.ply", Mesh(corners, np.array([(0, 1, 2)])))
    scores = score_meshes(tmp_path / "tilted.ply", sheets(tmp_path / "flat.ply", (0, 1, 0)))
    assert scores.normal_consistency == pytest.approx(60)


@pytest.mark.parametrize("offset", [0, FAR])
def test_views_score_by_area_and_only_where_there_is_truth(tmp_path, offset):
    truth = truth_folder(tmp_path / "truth", offset)
    # The half that is seen less often, a sheet hidden behind it, and one beside the truth.
    spans = (-1, 0, 2.005), (-1, -0.6, 2.5), (-3, -1.1, 2.005)
    scores = score_against_truth(sheets(tmp_path / "mesh.ply", *spans, offset=offset), truth)
    assert (scores.precision, scores.accuracy) == pytest.approx((100, 0), abs=0.01)
    assert scores.recall == pytest.approx(52.5, abs=1)
    assert scores.completion == pytest.approx(25, abs=1)


@pytest.mark.parametrize(("z", "f1"), [(2.035, 100), (2.075, 0), (1.935, 0)])
def test_views_count_a_surface_behind_or_in_front_as_wrong(tmp_path, z, f1):
    mesh = sheets(tmp_path / "mesh.ply", (-1, 1, z))
    scores = score_against_truth(mesh, truth_folder(tmp_path / "truth"))
    assert scores.f1 == pytest.approx(f1, abs=0.5)
    assert scores.chamfer == pytest.approx(100 * abs(z - 2.005), abs=0.3)


@pytest.mark.parametrize("name", ["ascii.ply", "a.obj", "a.stl", "a.off", "a.glb"])
def test_other_formats(tmp_path, name):
    truth = sheets(tmp_path / "truth.ply", (0, 1, 0), (2, 3, 1))
    mesh = o3d.t.io.read_triangle_mesh(truth).compute_triangle_normals()
    o3d.t.io.write_triangle_mesh(tmp_path / name, mesh, write_ascii=name == "ascii.ply")
    assert score_meshes(tmp_path / name, truth).f1 == 100


QUAD_PLY = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    "0 -1 0\n1 -1 0\n1 1 0\n0 1 0\n4 0 1 2 3\n"
)
QUAD_OBJ = "v 0 -1 0\nv 1 -1 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n"


@pytest.mark.parametrize(("name", "text"), [("quad.ply", QUAD_PLY), ("quad.obj", QUAD_OBJ)])
def test_polygons_are_split(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert score_meshes(tmp_path / name, sheets(tmp_path / "truth.ply", (0, 1, 0))).f1 == 100


def test_bad_meshes_are_named_without_noise(tmp_path, capfd):
    good = sheets(tmp_path / "good.ply", (0, 1, 0))
    write_mesh(tmp_path / "points.ply", Mesh(np.eye(3), np.empty((0, 3), int)))
    write_mesh(tmp_path / "nan.ply", Mesh(np.eye(3) * np.nan, np.array([(0, 1, 2)])))
    write_mesh(tmp_path / "index.ply", Mesh(np.eye(3), np.array([(0, 1, 9)])))
    (tmp_path / "cut.ply").write_bytes(good.read_bytes()[:-5])
    (tmp_path / "empty.ply").touch()
    for name in ("junk.ply", "junk.obj", "junk.glb", "junk.txt"):
        (tmp_path / name).write_bytes(bytes(range(256)))
    for path in {*tmp_path.iterdir(), tmp_path / "missing.ply"} - {good}:
        with pytest.raises(PlanargsError, match=path.name):
            score_meshes(path, good)
    assert capfd.readouterr() == ("", "")


def test_a_mesh_in_another_frame_is_refused(tmp_path):
    mesh, truth = sheets(tmp_path / "far.ply", (0, 1, 0), offset=FAR), truth_folder(tmp_path / "t")
    with pytest.raises(PlanargsError, match="same frame"):
        score_against_truth(mesh, truth)
    with pytest.raises(PlanargsError, match="same frame"):
        score_meshes(mesh, truth / "mesh.ply")


@pytest.mark.parametrize("text", [None, "", "[]", '{"width": 4, "height": 4}'])
def test_bad_views_are_named(tmp_path, text):
    truth = truth_folder(tmp_path)
    (truth / "views.json").unlink()
    if text is not None:
        (truth / "views.json").write_text(text)
    with pytest.raises(PlanargsError, match=r"views\.json"):
        score_against_truth(truth / "mesh.ply", truth)


@pytest.mark.parametrize("threshold", [0, -1, np.nan])
def test_the_threshold_must_be_a_length(tmp_path, threshold):
    path = sheets(tmp_path / "a.ply", (0, 1, 0))
    with pytest.raises(PlanargsError, match="threshold"):
        score_meshes(path, path, threshold)
