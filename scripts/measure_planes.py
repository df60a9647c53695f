"""Check that planes.json holds every large true wall, floor and ceiling, named and in place."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import tyro

from planargs import api
from planargs.evaluate.mesh_file import read_mesh
from planargs.pipeline.settings import Preset
from planargs.synthetic.room import generate_room

LEAST_AREA = 4.0
MOST_DEGREES = 2.0
MOST_CENTIMETRES = 3.0
_SHELL = ("wall", "floor", "ceiling")
_NEAR_DEGREES, _NEAR_CENTIMETRES = 10.0, 30.0
Entry = dict[str, Any]


class Match(NamedTuple):
    label: str
    area: float
    degrees: float
    centimetres: float
    """How far the plane found lies in front of the centre of the true one."""

    @property
    def is_met(self) -> bool:
        return self.degrees <= MOST_DEGREES and abs(self.centimetres) <= MOST_CENTIMETRES


def measure_planes(
    scenes: tyro.conf.Positional[tuple[Path, ...]] = (),
    rooms: tuple[int, ...] = (),
    preset: Preset = "default",
) -> None:
    """Preprocess each scene without models, and compare its planes with truth/planes.json.

    A true plane is compared with the largest plane of its name that lies near it, so a small
    duplicate that happens to fit does not count. The exit status is 1 if any is missed.

    Args:
        scenes: Scene folders in metres, with truth/planes.json. Nothing is written to them.
        rooms: Seeds of generated rooms to add.
        preset: How much effort to spend.
    """
    for scene in scenes:
        if not (scene / "truth/planes.json").is_file():
            sys.exit(f"error: {scene} has no truth/planes.json to compare with.")
    print("| Scene | Plane | m² | Degrees | cm in front | Met |", "|---" * 6 + "|", sep="\n")
    met = []
    with TemporaryDirectory() as temporary:
        generated = [Path(temporary, f"room-{seed}") for seed in rooms]
        for folder, seed in zip(generated, rooms, strict=True):
            generate_room(folder, seed)
        for index, scene in enumerate([*scenes, *generated]):
            out = api.preprocess(scene, out=Path(temporary, str(index)), preset=preset).out
            for m in matches(json.loads((out / "planes.json").read_bytes()), scene / "truth"):
                figures = f"{m.area:.1f} | {m.degrees:.2f} | {m.centimetres:+.1f}"
                verdict = "yes" if m.is_met else "NO"
                print(f"| {scene.resolve().name} | {m.label} | {figures} | {verdict} |", flush=True)
                met.append(m.is_met)
    print(f"\n{sum(met)} of {len(met)} within {MOST_DEGREES:g}° and {MOST_CENTIMETRES:g} cm.")
    sys.exit(not all(met))


def matches(found: list[Entry], truth: Path) -> Iterator[Match]:
    mesh = read_mesh(truth / "mesh.ply")
    corners, vectors = mesh.vertices[mesh.faces], mesh.area_vectors()
    for true in json.loads((truth / "planes.json").read_bytes()):
        if true["label"] in _SHELL and true["area"] >= LEAST_AREA:
            on_plane = (np.abs(corners @ true["normal"] - true["offset"]) < 1e-3).all(axis=1)
            areas = np.abs(vectors[on_plane] @ true["normal"])
            yield _match(true, np.average(corners[on_plane].mean(axis=1), 0, areas), found)


def _match(true: Entry, centre: np.ndarray, found: list[Entry]) -> Match:
    for plane in sorted(found, key=lambda plane: -plane["area"]):
        degrees = np.degrees(np.arccos(np.clip(np.dot(plane["normal"], true["normal"]), -1, 1)))
        centimetres = 100 * (plane["offset"] - centre @ plane["normal"])
        is_near = degrees < _NEAR_DEGREES and abs(centimetres) < _NEAR_CENTIMETRES
        if is_near and plane["label"] == true["label"]:
            return Match(true["label"], true["area"], degrees, centimetres)
    return Match(true["label"], true["area"], np.nan, np.nan)


if __name__ == "__main__":
    try:
        tyro.cli(measure_planes)
    except api.PlanargsError as error:
        sys.exit(f"error: {error}")
