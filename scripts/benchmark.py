"""Reconstruct scene folders from scratch, and print their scores and costs as a table."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tyro

from planargs import api
from planargs.depth.images import shrink
from planargs.fusion.tsdf import DepthView, fuse
from planargs.mesh.settings import MeshSettings
from planargs.pipeline.job import MEASURED_FILE, SCENE_FILE
from planargs.pipeline.settings import Preset
from planargs.pipeline.workspace import is_unused
from planargs.scene.mesh import Mesh, write_mesh
from planargs.scene.prior import load_measured
from planargs.scene.scene import load_scene
from planargs.synthetic.room import generate_room

COLUMNS = (
    "Scene",
    "F1, trained",
    "F1, fused prior",
    "F1, sweep alone",
    "Chamfer, cm",
    "Normals",
    "PSNR",
    "Seconds",
    "Peak MB",
)


def benchmark(
    scenes: tyro.conf.Positional[tuple[Path, ...]] = (),
    rooms: tuple[int, ...] = (),
    preset: Preset = "default",
    holdout: int = 0,
    keep: Path | None = None,
) -> None:
    """Time `planargs run` on each scene, and score it if it has a truth/ folder.

    Args:
        scenes: Scene folders. Nothing is written to them.
        rooms: Seeds of generated rooms to add.
        preset: How much effort to spend.
        holdout: Leave out every Nth photo and report PSNR on those.
        keep: A new folder to keep the results in.
    """
    if keep is not None and not is_unused(keep):
        sys.exit(f"{keep} is in use, and cached results would spoil the times.")
    print(_row(COLUMNS), _row(("---",) * len(COLUMNS)), sep="\n", flush=True)
    with TemporaryDirectory() as temporary:
        work = keep or Path(temporary)
        generated = [work / f"room-{seed}" for seed in rooms]
        for folder, seed in zip(generated, rooms, strict=True):
            generate_room(folder, seed)
        for index, scene in enumerate([*scenes, *generated]):
            out = work / f"{index}-{scene.resolve().name}"
            print(_row(_measure(scene, out, preset, holdout)), flush=True)


def _measure(scene: Path, out: Path, preset: Preset, holdout: int) -> tuple[str, ...]:
    # A process of its own, so that the time includes the imports and the memory is its alone.
    flags = ["--out", str(out), "--preset", preset, "--holdout", str(holdout)]
    start = time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-m", "planargs", "run", str(scene), *flags],
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    if run.returncode:
        sys.exit(run.stderr)
    memory = json.loads((out / "report.json").read_bytes())["peak_memory_mb"]
    scored = holdout or (scene / "truth").is_dir()
    metrics = (api.evaluate(scene, out=out).metrics if scored else None) or {}
    if "mesh" in metrics:
        metrics["sweep"] = api.compare_meshes(_fuse_sweep(out), scene / "truth")
    figures = [
        ("mesh", "f1"),
        ("mesh-prior", "f1"),
        ("sweep", "f1"),
        ("mesh", "chamfer"),
        ("mesh", "normal_consistency"),
        ("views", "psnr"),
    ]
    cells = [f"{metrics[part][name]:.1f}" if part in metrics else "" for part, name in figures]
    return (scene.resolve().name, *cells, f"{seconds:.0f}", str(memory))


def _fuse_sweep(out: Path) -> Path:
    """All the depth that stereo kept, without planes, which shows how hard a scene is."""
    scene, views = load_scene(out / SCENE_FILE), []
    for view, measured in zip(scene.views, load_measured(out / MEASURED_FILE), strict=True):
        camera, depth = view.camera.sized_like(measured.depth), measured.depth
        views.append(DepthView(camera, depth, np.ones_like(depth), shrink(view.image, camera)))
    mesh = fuse(views, MeshSettings.voxel, 0.5, "Fusing the sweep", noisy=True)
    write_mesh(out / "sweep.ply", Mesh(scene.frame.to_input(mesh.vertices), mesh.faces))
    return out / "sweep.ply"


def _row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    try:
        tyro.cli(benchmark)
    except api.PlanargsError as error:
        sys.exit(f"error: {error}")
