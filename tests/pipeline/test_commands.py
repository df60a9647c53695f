"""The commands as users run them, on a small generated room."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pycolmap
import pytest
from filelock import FileLock
from PIL import Image
from pipeline.commands import QUICK, computed, fails, planargs, read
from plyfile import PlyData
from scipy.spatial.transform import Rotation

from planargs import api
from planargs.core.files import read_arrays, write_arrays
from planargs.evaluate.mesh_file import read_mesh
from planargs.pipeline.workspace import digest
from planargs.scene.mesh import Mesh, write_mesh


@pytest.fixture(scope="module")
def pristine_run(pristine_room, tmp_path_factory):
    folder = shutil.copytree(pristine_room, tmp_path_factory.mktemp("run") / "[red]küche 1")
    assert planargs("run", folder, "--holdout", 6, *QUICK) == 0
    return folder


@pytest.fixture
def done(pristine_run, tmp_path):
    """A copy of a finished run, which also shows that the cache survives a move."""
    return shutil.copytree(pristine_run, tmp_path / "done")


def test_run_leaves_results_in_the_frame_of_the_poses(done):
    out = done / "output"
    assert computed(out) == ["scene", "depth", "planes", "train", "splats", "mesh"]
    scores = api.evaluate(done).metrics
    assert scores["mesh"]["precision"] > 60
    assert scores["views"]["count"] == 2
    assert scores["views"]["psnr"] > 15
    assert read(out, "metrics.json") == scores

    assert any(p["normal"][2] > 0.99 and abs(p["offset"]) < 0.05 for p in read(out, "planes.json"))
    assert np.percentile(PlyData.read(out / "splats.ply")["vertex"]["z"], 5) == pytest.approx(
        0, abs=0.1
    )
    image = pycolmap.Reconstruction(out / "sparse").find_image_with_name("001.jpg")
    pose = np.array(read(done, "transforms.json")["frames"][1]["transform_matrix"])
    assert image.projection_center() == pytest.approx(pose[:3, 3], abs=1e-6)


def test_a_second_run_recomputes_nothing_and_loads_nothing_heavy(done):
    script = (
        "import sys; from planargs.cli.main import main; main();"
        "assert not {'torch', 'numba', 'open3d', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "run", done, *QUICK], check=True)
    assert computed(done / "output") == []


def test_only_what_a_change_touches_is_made_again(done):
    out = done / "output"
    assert planargs("run", done, *QUICK, "--train.loss.coplanarity", 0) == 0
    assert computed(out) == ["train", "splats", "mesh"]
    assert read(out)["settings"]["train"]["loss"]["coplanarity"] == 0
    (out / "splats.ply").unlink()
    assert planargs("run", done, *QUICK, "--train.loss.coplanarity", 0) == 0
    assert computed(out) == ["splats"]
    (done / "images/011.jpg").unlink()
    assert planargs("preprocess", done) == 0
    assert computed(out) == ["scene", "depth", "planes"]
    assert read(out)["outdated"] == ["splats.ply", "mesh.ply"]
    assert read(out)["stages"]["scene"]["skipped"] == ["images/011.jpg: the file is missing"]


def test_mesh_uses_the_training_that_is_there_but_not_the_last_voxel(done):
    assert planargs("mesh", done, "--tsdf") == 0
    assert computed(done / "output") == ["mesh"]
    settings = read(done / "output")["settings"]
    assert (settings["holdout"], settings["train"]["steps"], settings["mesh"]["voxel"]) == (
        6,
        40,
        0.02,
    )


def test_eval_keeps_the_mesh_whatever_the_preview_was_made_with(done):
    out = done / "output"
    mesh = (out / "mesh.ply").read_bytes()
    assert planargs("mesh", done, "--from", "prior", "--mesh.voxel", 0.1) == 0
    assert planargs("eval", done) == 0
    assert (out / "mesh.ply").read_bytes() == mesh
    assert read(out)["outdated"] == []
    assert planargs("train", done, "--train.steps", 1, "--train.max-gaussians", 5000) == 0
    assert read(out)["outdated"] == ["mesh.ply", "metrics.json"]


def test_held_out_views_are_remembered_without_the_cache(done):
    shutil.rmtree(done / "output/cache")
    assert api.preprocess(done).report["stages"]["scene"]["held_out"] == ["000.jpg", "006.jpg"]


def test_a_deleted_part_of_the_model_comes_back(done):
    (done / "output/sparse/cameras.bin").unlink()
    assert planargs("preprocess", done) == 0
    assert pycolmap.Reconstruction(done / "output/sparse").num_images() == 10


def test_an_edited_result_is_kept_and_named(done, capsys):
    (done / "output/planes.json").write_text("[]")
    assert planargs("preprocess", done) == 0
    assert "planes.json has changed" in capsys.readouterr().err
    assert read(done / "output", "planes.json") == []


def test_a_stored_setting_that_no_longer_exists_is_ignored(done):
    record = read(done / "output", "cache/depth.json")
    record["settings"]["stereo"]["retired"] = 1
    (done / "output/cache/depth.json").write_text(json.dumps(record))
    assert planargs("mesh", done) == 0
    assert computed(done / "output") == ["mesh"]


def test_results_of_version_0_1_are_used_until_their_own_command_runs(done):
    """Its records had no revision, and lacked the settings that were added since."""
    out = done / "output"
    first_settings = {
        "train": ["steps", "max_gaussians", "sh_degree", "coarse_share", "coplanarity_from"],
        "mesh": ["voxel", "least_area"],
    }
    for stage in read(out)["stages"]:
        record = read(out, f"cache/{stage}.json")
        del record["revision"]
        record["settings"].pop("planes", None)
        if stage in first_settings:
            values = record["settings"][stage]
            record["settings"][stage] = {name: values[name] for name in first_settings[stage]}
        (out / f"cache/{stage}.json").write_text(json.dumps(record))
    (out / "remembered.json").write_text('{"format": 1, "holdout": 6}')
    assert api.evaluate(done).metrics["views"]["count"] == 2
    assert planargs("mesh", done) == 0
    assert computed(out) == ["mesh"]
    assert planargs("preprocess", done) == 0
    assert computed(out) == ["planes"]


def test_a_training_that_version_0_1_began_is_resumed(done, capsys):
    out = done / "output"
    header, arrays = read_arrays(out / "checkpoint.npz", 1)
    del header["settings"]["recipe"]
    write_arrays(out / "checkpoint.npz", 1, header | {"step": 30}, arrays)
    key = digest(["train", 1, read(out, "cache/planes.json")["key"], {"train": header["settings"]}])
    (out / "cache/checkpoint.json").write_text(json.dumps(key))
    (out / "cache/train.json").unlink()
    assert planargs("train", done, *QUICK) == 0
    assert "Resuming training from step 30 of 40" in capsys.readouterr().err


def test_train_needs_only_the_output_folder_and_no_geometry_library(done, tmp_path):
    moved = shutil.move(done / "output", tmp_path / "moved")
    shutil.rmtree(done)
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['open3d', 'cv2', 'pycolmap']));"
        "from planargs.cli.main import main; sys.exit(main())"
    )
    shutil.rmtree(moved / "sparse")
    flags = ["--preset", "best", "--train.steps", "3", "--train.max-gaussians", "5000"]
    subprocess.run([sys.executable, "-c", script, "train", moved, *flags], check=True)
    assert computed(moved) == ["train", "splats"]


def test_held_out_photos_feed_nothing(done):
    before = (done / "output/mesh.ply").read_bytes()
    shutil.copy(done / "images/003.jpg", done / "images/006.jpg")
    assert planargs("run", done, *QUICK) == 0
    assert "mesh" in computed(done / "output")
    assert (done / "output/mesh.ply").read_bytes() == before


def test_a_scaled_turned_and_distant_scene_scores_the_same(room, tmp_path):
    near = api.mesh(room, "prior", out=tmp_path / "near").files[0]
    turn, shift = Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix(), np.array([3e6, -4e6, 10])
    transforms = read(room, "transforms.json")
    for frame in transforms["frames"]:
        pose = np.array(frame["transform_matrix"])
        pose[:3] = turn @ pose[:3]
        pose[:3, 3] = 37 * pose[:3, 3] + shift
        frame["transform_matrix"] = pose.tolist()
    (room / "transforms.json").write_text(json.dumps(transforms))
    far = read_mesh(api.mesh(room, "prior").files[0])
    assert not (room / "output/splats.ply").exists()
    write_mesh(tmp_path / "back.ply", Mesh((far.vertices - shift) @ turn / 37, far.faces))
    scores = [
        api.compare_meshes(mesh, room / "truth")["f1"] for mesh in (near, tmp_path / "back.ply")
    ]
    assert scores[1] == pytest.approx(scores[0], abs=1)


def test_eval_prints_the_scores_of_any_two_meshes(pristine_room, capsys):
    mesh = pristine_room / "truth/mesh.ply"
    assert planargs("eval", "--mesh", mesh, "--truth", mesh) == 0
    assert ["F1", "(%)", "100.00"] in [
        line.split() for line in capsys.readouterr().out.splitlines()
    ]


def test_demo_generates_runs_and_scores(tmp_path, capsys):
    assert planargs("demo", tmp_path / "demo", *QUICK) == 0
    f1 = read(tmp_path / "demo/output", "metrics.json")["mesh"]["f1"]
    printed = capsys.readouterr().out
    assert f1 > 60
    assert f"{f1:.2f}" in printed
    assert str(tmp_path / "demo/output/mesh.ply") in printed


def test_bad_input_gets_one_message_and_loses_nothing(done, tmp_path, capsys):
    mesh = (done / "output/mesh.ply").read_bytes()
    assert fails(capsys, "does not exist", "run", tmp_path / "missing")
    assert not (tmp_path / "missing").exists()
    (empty := tmp_path / "empty").mkdir()
    assert fails(capsys, "holds no capture", "eval", empty)
    assert fails(capsys, "holds no results", "eval", done, "--out", empty)
    assert not any(empty.iterdir())
    assert fails(capsys, "holds no capture", "run", empty, "--out", done / "output")
    assert fails(capsys, "mesh is empty", "mesh", done, "--mesh.least-area", 1000)
    assert fails(capsys, "mesh.voxel must be", "mesh", done, "--mesh.voxel", 0)
    assert fails(capsys, "none.toml", "run", done, "--config", "none.toml")
    assert fails(capsys, "is in use", "run", done, "--out", done / "images")
    assert fails(capsys, "is in use", "demo", done)
    with FileLock(done / "output/cache/lock"):
        assert fails(capsys, "Another planargs", "run", done)
    for photo in sorted((done / "images").iterdir())[2:]:
        photo.unlink()
    assert fails(capsys, "at least", "run", done)
    assert fails(capsys, "never trains", "eval", done)
    (done / "transforms.json").write_text('{"frames": [')
    assert fails(capsys, "not valid JSON", "run", done)
    assert (done / "output/mesh.ply").read_bytes() == mesh


def test_a_thumbnail_among_the_photos_is_skipped(room):
    Image.new("RGB", (4, 3)).save(room / "images/004.jpg")
    assert api.preprocess(room).report["stages"]["scene"]["skipped"] == ["004.jpg: only 4×3 pixels"]
