"""Simulate a phone's depth from a scene's truth, and compare it with colour alone."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import tyro

from planargs import api
from planargs.pipeline.settings import Preset
from planargs.synthetic.phone_depth import HARSH, Flaws, add_phone_depth
from planargs.synthetic.room import generate_room

Source = Literal["sensor", "stereo"]


def measure_sensor(
    scenes: tyro.conf.Positional[tuple[Path, ...]] = (),
    rooms: tuple[int, ...] = (),
    sources: tuple[Source, ...] = ("sensor", "stereo"),
    harsh: bool = False,
    train: bool = True,
    preset: Preset = "default",
    keep: Path | None = None,
) -> None:
    """Print F1 and seconds for each scene and each `--depth`.

    Args:
        scenes: Folders with images/, transforms.json and truth/. Nothing is written to them.
        rooms: Seeds of generated rooms to add.
        sources: The values of --depth to try.
        harsh: More noise, correlated and growing with distance, and patches that no view measures.
        train: Without it, only the fused prior is made and timed.
        preset: How much effort to spend.
        keep: A new folder to keep the scenes and the results in.
    """
    if keep is not None and keep.exists():
        sys.exit(f"{keep} exists, and cached results would spoil the times.")
    print("| Scene | Depth | F1, trained | F1, fused prior | Seconds |\n" + "| --- " * 5 + "|")
    with TemporaryDirectory() as temporary:
        work = keep or Path(temporary)
        wanted: list[Path | int] = [*scenes, *rooms]
        for index, given in enumerate(wanted):
            name = f"room-{given}" if isinstance(given, int) else given.resolve().name
            scene = work / f"{index}-{name}"
            if isinstance(given, int):
                generate_room(scene, given)
            else:
                for part in ("images", "truth"):
                    shutil.copytree(given / part, scene / part)
                shutil.copyfile(given / "transforms.json", scene / "transforms.json")
            add_phone_depth(scene, HARSH if harsh else Flaws())
            for source in sources:
                cells = _measure(scene, work / f"{index}-{name}-{source}", source, preset, train)
                print(f"| {name} | {source} | {' | '.join(cells)} |", flush=True)


def _measure(scene: Path, out: Path, source: Source, preset: Preset, train: bool) -> list[str]:
    # A process of its own, so that the time includes the imports.
    command = ["run"] if train else ["mesh", "--from", "prior"]
    flags = [str(scene), "--out", str(out), "--depth", source, "--preset", preset]
    start = time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-m", "planargs", *command, *flags], capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if run.returncode:
        sys.exit(run.stderr)
    metrics = api.evaluate(scene, out=out).metrics or {}
    scores = [f"{metrics[m]['f1']:.1f}" if m in metrics else "" for m in ("mesh", "mesh-prior")]
    return [*scores, f"{seconds:.0f}"]


if __name__ == "__main__":
    try:
        tyro.cli(measure_sensor)
    except api.PlanargsError as error:
        sys.exit(f"error: {error}")
