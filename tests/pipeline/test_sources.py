"""Prompts, other depth and the paper's preset, through the command line."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pipeline.commands import QUICK, computed, fails, planargs, read
from tiny_depth_models import save_tiny_dust3r, save_tiny_mono
from tiny_prompt_models import save_tiny_detector, save_tiny_segmenter

from planargs import api
from planargs.capture.capture import read_capture
from planargs.evaluate.mesh_file import read_mesh
from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.pipeline.sources import Sources, choose_sources
from planargs.pipeline.wishes import Wishes, parse_prompts
from planargs.scene.prior import load_prior


@pytest.fixture(scope="module")
def true_views(pristine_room):
    """By stem, each photo's true depth and its normals in the camera frame."""
    mesh = read_mesh(pristine_room / "truth/mesh.ply")
    caster, views = Raycaster(mesh.vertices, mesh.faces), {}
    for photo in read_capture(pristine_room).photos:
        lens = photo.lens
        camera = Camera(lens.width, lens.height, *lens.params, photo.camera_from_world)
        hits = caster.view(camera)
        views[photo.path.stem] = hits.distance, hits.normal @ camera.rotation.T
    return views


@pytest.fixture
def maps(room, true_views):
    (folder := room / "my depth").mkdir()
    for stem, (depth, _) in true_views.items():
        Image.fromarray(np.rint(1000 * depth).astype(np.uint16)).save(folder / f"{stem}.png")
    return folder


@pytest.fixture
def no_models(monkeypatch):
    """As without the `models` extra."""
    monkeypatch.setattr("planargs.priors.weights.find_spec", lambda name: None)


@pytest.fixture
def prompt_models(tmp_path):
    detector, segmenter = save_tiny_detector(tmp_path / "d"), save_tiny_segmenter(tmp_path / "s")
    return ["--detector", detector, "--segmenter", segmenter, "--models.key-views", 3]


def f1(room, name="mesh-prior.ply"):
    return api.compare_meshes(room / "output" / name, room / "truth")["f1"]


@pytest.mark.parametrize(
    "prompts",
    [
        "wall,coffee table",
        " Wall. COFFEE  table.",
        "wall,, coffee table, WALL",
        "wall\uff0ccoffee table",
    ],
)
def test_prompts_take_commas_or_full_stops_and_any_case(prompts):
    assert parse_prompts(prompts) == parse_prompts([prompts]) == ("wall", "coffee table")


def test_without_models_the_prompts_get_one_warning_and_geometric_names(room, no_models, capsys):
    out = room / "output"
    assert planargs("preprocess", room, "--prompts", "Wall. Door") == 0
    (warning,) = [line for line in capsys.readouterr().err.splitlines() if "Warning" in line]
    assert "wall, door" in warning
    assert "planargs[models]" in warning
    assert {"wall", "floor"} <= {plane["label"] for plane in read(out, "planes.json")}
    assert read(out)["stages"]["planes"]["planes_from"] == "geometry"
    assert planargs("eval", room) == 0
    assert read(out)["skipped"]["prompts"].startswith("wall, door")
    assert planargs("preprocess", room, "--prompts", "") == 0
    assert (computed(out), read(out)["skipped"]) == ([], {})


def test_prompts_are_served_once_the_models_are_there_and_remembered(
    room, prompt_models, monkeypatch, capsys
):
    out = room / "output"
    with monkeypatch.context() as patch:
        patch.setattr("planargs.priors.weights.find_spec", lambda name: None)
        assert planargs("preprocess", room, "--prompts", "wall,door") == 0
    assert planargs("mesh", room, "--from", "prior", "--prompts", "wall,door") == 0
    assert computed(out) == ["mesh-prior"]
    assert planargs("preprocess", room, *prompt_models, "--vis") == 0
    assert computed(out) == ["regions", "planes", "pictures"]
    assert read(out)["settings"]["prompts"] == ["wall", "door"]
    pictures = {path.stem for path in (out / "vis/004").iterdir()}
    assert {"boxes", "regions", "depth", "normals", "confidence", "planes"} < pictures

    assert fails(capsys, "--segmenter has no model", "mesh", room, "--segmenter", "./typo")
    shutil.rmtree(prompt_models[1])
    assert planargs("mesh", room, "--from", "prior") == 0
    assert (computed(out), read(out)["skipped"]) == (["mesh-prior"], {})
    assert planargs("preprocess", room, "--prompts", "", "--vis") == 0
    assert not (out / "vis/004/boxes.jpg").exists()


def test_a_network_that_was_asked_for_and_is_missing_stops_at_the_start(room, no_models, capsys):
    assert fails(capsys, "--depth-model", "run", room, "--depth", "dust3r")
    assert not (room / "output/cache/scene.npz").exists()
    assert fails(capsys, "is none of them", "run", room, "--depth", "dustr")
    assert fails(capsys, "leaves no depth", "run", room, "--no-stereo")
    assert fails(capsys, "needs --depth", "run", room, "--depth-model", "a/b")
    assert planargs("preprocess", room) == 0


@pytest.mark.parametrize(
    ("source", "save"), [("dust3r", save_tiny_dust3r), ("mono", save_tiny_mono)]
)
def test_a_network_that_talks_nonsense_does_not_spoil_stereo(room, tmp_path, source, save):
    assert planargs("mesh", room, "--from", "prior") == 0
    alone = f1(room)
    flags = ["--depth", source, "--depth-model", save(tmp_path / "model"), "--models.key-views", 3]
    assert planargs("mesh", room, "--from", "prior", *flags) == 0
    assert computed(room / "output") == ["estimate", "depth", "planes", "mesh-prior"]
    assert f1(room) > alone - 1


def test_good_maps_improve_the_mesh_and_are_remembered(room, maps, tmp_path):
    assert planargs("mesh", room, "--from", "prior") == 0
    alone = f1(room)
    assert planargs("mesh", room, "--from", "prior", "--depth", maps) == 0
    assert f1(room) > alone + 10

    moved = shutil.move(room, tmp_path / "moved")
    script = (
        "import sys; from planargs.cli.main import main; main();"
        "assert not {'torch', 'numba', 'open3d', 'cv2'} & set(sys.modules)"
    )
    command = ["preprocess", moved, "--models.key-views", "5"]
    subprocess.run([sys.executable, "-c", script, *command], check=True)
    assert computed(moved / "output") == []
    assert planargs("mesh", moved, "--from", "prior", "--no-stereo") == 0
    assert computed(moved / "output") == ["depth", "planes", "mesh-prior"]
    assert f1(moved) > alone + 10
    (moved / maps.name / "003.png").unlink()
    assert planargs("preprocess", moved) == 0
    assert read(moved / "output")["stages"]["estimate"]["views"] == 11
    assert read(moved / "output")["stages"]["depth"]["stereo"] is False


def test_distances_along_the_rays_serve_as_well_as_depth(room, true_views):
    rays = read_capture(room).photos[0].lens.ideal().rays()
    (room / "range").mkdir()
    for stem, (depth, _) in true_views.items():
        np.save(room / "range" / stem, depth * np.linalg.norm(rays, axis=2))
    report = api.mesh(room, "prior", depth="range").report
    assert report["stages"]["depth"]["alignment"]["read_as"] == "distance"
    assert f1(room) > 90


def test_maps_that_do_not_fit_are_not_remembered(room, maps, capsys):
    assert planargs("preprocess", room) == 0
    np.save(maps / "003.npy", np.ones((50, 50)))
    assert fails(capsys, "003.npy is 50×50", "preprocess", room, "--depth", maps)
    assert planargs("preprocess", room) == 0
    assert computed(room / "output") == []


def test_the_paper_preset_runs_on_a_folder_of_depth(room, maps, no_models, tmp_path):
    out = room / "output"
    assert planargs("run", room, "--preset", "paper", "--depth", maps, *QUICK) == 0
    assert read(out)["stages"]["planes"]["prior"] == "view"
    assert read(out)["stages"]["depth"]["stereo"] is False
    assert read(out)["skipped"]["prompts"].startswith("wall, floor, door, screen")
    masks = np.array([view.confidence for view in load_prior(out / "cache/prior.npz").views])
    assert np.mean(masks == 1) > 0.9
    assert len(read_mesh(out / "mesh.ply").faces) > 1000
    assert planargs("eval", room) == 0
    assert computed(out) == ["mesh-prior"]
    assert f1(room) > 80

    moved = shutil.move(out, tmp_path / "moved")
    assert planargs("train", moved, "--train.steps", 2, "--train.max-gaussians", 5000) == 0
    assert computed(moved) == ["train", "splats"]


def test_the_paper_preset_takes_the_priors_that_the_published_code_left(
    room, true_views, no_models
):
    for stem, (depth, normal) in true_views.items():
        files = {
            "geomprior/aligned_depth": 1.02 * depth,
            "geomprior/prior_normal": normal,
            "geomprior/resized_confs": np.ones_like(depth),
            "planarprior/mask": (normal[None, ..., 1] < -0.5).astype(np.float32),
        }
        for folder, values in files.items():
            (room / folder).mkdir(parents=True, exist_ok=True)
            np.save(room / folder / stem, values)
    (room / "geomprior/depth_weights.json").write_text(json.dumps(dict.fromkeys(true_views, 0.8)))
    report = api.preprocess(room, preset="paper").report
    assert report["skipped"] == {}
    prior, (depth, normal) = load_prior(room / "output/cache/prior.npz").views[3], true_views["003"]
    assert prior.depth * report["stages"]["scene"]["working_unit"] == pytest.approx(1.02 * depth)
    assert prior.confidence.max() == pytest.approx(0.8)
    assert np.array_equal(prior.label > 0, normal[..., 1] < -0.5)

    alone = shutil.copytree(room / "output", room.parent / "alone")
    for command in ("preprocess", "mesh"):
        flags = ["--from", "prior"] * (command == "mesh")
        assert planargs(command, alone, *flags, "--preset", "paper", "--detector", command) == 0
        assert computed(alone) == ["mesh-prior"] * (command == "mesh")

    for stem, (depth, _) in true_views.items():
        np.save(room / "geomprior/aligned_depth" / stem, 1.5 * depth)
    with pytest.raises(api.PlanargsError, match=r"is 1\.[45]\d* times what the photos show"):
        api.preprocess(room, preset="paper")
    stages = api.preprocess(room, depth=room / "geomprior").report["stages"]
    assert (stages["depth"]["stereo"], stages["regions"]["source"]) == (True, "published")


def test_a_model_given_for_the_paper_waits_until_dust3r_is_wanted_again(tmp_path):
    wishes = Wishes(depth_model="mine", stereo=False)
    assert choose_sources(wishes, tmp_path, False, False, Sources()) == Sources()
    assert Wishes(depth="dust3r").after(wishes).depth_model == "mine"
    assert Wishes(depth="mono").after(wishes).depth_model is None


def test_the_paper_preset_falls_back_on_stereo_and_says_so(room, no_models):
    report = api.preprocess(room, preset="paper").report
    assert set(report["skipped"]) == {"depth", "prompts"}
    assert (report["stages"]["depth"]["depth"], report["stages"]["planes"]["prior"]) == (
        "stereo",
        "scene",
    )
