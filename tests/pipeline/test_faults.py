"""Kills, full disks, lack of memory and a second run: nothing is lost or changed."""

import errno
import shutil
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import torch
from pipeline.commands import QUICK, computed, fails, planargs, read

from planargs import api
from planargs.evaluate.mesh_file import read_mesh
from planargs.fusion import tsdf
from planargs.train import loop

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
RESULTS = ("splats.ply", "planes.json", "sparse/images.bin", "sparse/points3D.bin")


def start(*arguments, before=""):
    script = f"{before}\nimport sys; from planargs.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def wait_for(process, words):
    assert any(words in line for line in process.stderr)


def triangles(out):
    mesh = read_mesh(out / "mesh.ply")
    corners = mesh.vertices[mesh.faces].reshape(-1, 9)
    return corners[np.lexsort(corners.T)]


def assert_same_results(out, unbroken):
    for name in RESULTS:
        assert (out / name).read_bytes() == (unbroken / name).read_bytes(), name
    np.testing.assert_array_equal(triangles(out), triangles(unbroken))
    assert not list(out.rglob(".partial-*"))


def assert_whole_or_absent(out, unbroken):
    for name in filter(lambda name: (out / name).exists(), RESULTS):
        assert (out / name).read_bytes() == (unbroken / name).read_bytes(), name
    if (out / "mesh.ply").exists():
        np.testing.assert_array_equal(triangles(out), triangles(unbroken))


@pytest.fixture(scope="module")
def unbroken(pristine_room, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert planargs("run", pristine_room, "--out", out, *QUICK) == 0
    return out


@posix
def test_ctrl_c_and_a_kill_leave_a_run_that_resumes(room, unbroken, capsys):
    # A background job inherits Ctrl-C switched off.
    at_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start("run", room, *QUICK, before=at_a_terminal) as process:
        wait_for(process, "Fusing measurements")
        assert fails(capsys, "Another planargs", "run", room, *QUICK)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().splitlines()[-1].startswith("Stopped.")
    assert process.returncode == 130
    with start("run", room, *QUICK) as process:
        wait_for(process, "Training")
        process.terminate()
        assert process.stderr.read() == ""
    (room / "output/.partial-splats.ply").write_text("half")
    assert planargs("run", room, *QUICK) == 0
    assert "killed in the stage 'train'" in capsys.readouterr().err
    assert computed(room / "output") == ["train", "splats", "mesh"]
    assert_same_results(room / "output", unbroken)


@posix
@pytest.mark.parametrize("stage", ["scene", "splats", "mesh"])
def test_a_full_disk_names_the_stage_and_the_run_resumes(room, unbroken, stage):
    import resource

    out = shutil.copytree(unbroken, room / "output")
    (out / f"cache/{stage}.json").unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"in the stage '{stage}'. Free some space") as raised:
            api.mesh(room, overrides={"mesh.voxel": 0.04})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(out))
    assert_same_results(out, unbroken)
    assert planargs("run", room, *QUICK) == 0
    assert computed(out) == [stage]
    assert_same_results(out, unbroken)


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.ones(2**50),
        lambda: torch.ones(2**50),
        lambda: cv2.resize(np.ones((2, 2)), (2**24, 2**24)),
    ],
    ids=["numpy", "torch", "opencv"],
)
def test_lack_of_memory_names_the_stage_and_the_setting(
    room, unbroken, monkeypatch, capsys, allocate
):
    out = shutil.copytree(unbroken, room / "output")
    monkeypatch.setattr(loop, "take_step", lambda *_: allocate())
    message = "stage 'train' ran out of memory. Lower --train.max-gaussians"
    assert fails(capsys, message, "run", room, *QUICK, "--train.seed", 1)
    assert_same_results(out, unbroken)
    assert planargs("run", room, *QUICK) == 0
    assert computed(out) == []


def test_ctrl_c_inside_a_librarys_import_is_no_error(monkeypatch, capsys):
    def load(*_, **__):
        failed = ImportError("initialization failed")
        failed.__cause__ = KeyboardInterrupt()
        raise RuntimeError("cannot import the backend") from failed

    monkeypatch.setattr(api, "run", load)
    assert planargs("run") == 130
    assert capsys.readouterr().err.startswith("Stopped.")


def test_a_voxel_too_fine_for_this_machine_stops_before_fusing(room, unbroken, monkeypatch, capsys):
    out = shutil.copytree(unbroken, room / "output")
    monkeypatch.setattr(tsdf, "machine_megabytes", lambda: 100)
    assert fails(capsys, "raise --mesh.voxel", "mesh", room, "--mesh.voxel", 0.005)
    assert_same_results(out, unbroken)


def test_the_users_files_in_an_output_folder_stay(room, unbroken):
    out = shutil.copytree(unbroken, room / "output")
    names = ["notes.txt", "sparse/project.ini", "frames/000001.jpg", "other/.partial-mesh.ply"]
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
    for holdout in (6, 0):
        assert planargs("preprocess", room, "--holdout", holdout) == 0
    assert [(out / name).read_text() for name in names] == ["mine"] * len(names)


@posix
@pytest.mark.slow
def test_ten_kills_at_random_moments_change_nothing(room, tmp_path):
    flags = ["--train.steps", 1500, "--train.max-gaussians", 20000]
    often = "from planargs.train import loop; loop.CHECKPOINT_SECONDS = 0.2"
    with start("run", room, "--out", tmp_path / "unbroken", *flags) as process:
        process.stderr.read()
    seconds = read(tmp_path / "unbroken")["seconds"]
    random, kills, said = np.random.default_rng(0), 0, ""
    while kills < 10:
        with start("run", room, *flags, before=often) as process:
            # Counted from its first line, since starting Python takes as long as a small stage.
            said += process.stderr.readline()
            time.sleep(random.uniform(0, 0.7 * seconds))
            process.kill()
            said += process.stderr.read()
        assert_whole_or_absent(room / "output", tmp_path / "unbroken")
        if process.returncode == 0:
            assert_same_results(room / "output", tmp_path / "unbroken")
            shutil.rmtree(room / "output")
        kills += process.returncode == -signal.SIGKILL
    assert planargs("run", room, *flags) == 0
    assert "Resuming training from step" in said
    assert_same_results(room / "output", tmp_path / "unbroken")
