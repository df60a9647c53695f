"""The public calls, one for each command.

They print nothing: pass a listener to `listening` for progress. A problem that the user can mend
raises `PlanargsError`, and one of the file system raises `OSError`.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, Progress, listening
from planargs.pipeline.inspection import Inspection, inspect_scene
from planargs.pipeline.report import write_report
from planargs.pipeline.request import Request, open_pipeline
from planargs.pipeline.runner import Pipeline
from planargs.pipeline.settings import Device, Preset, resolve_settings
from planargs.pipeline.stages import PREPROCESSING, STAGES
from planargs.pipeline.wishes import Wishes, parse_depth, parse_model, parse_prompts

__all__ = [
    "Inspection",
    "Note",
    "Options",
    "PlanargsError",
    "Progress",
    "Result",
    "compare_meshes",
    "demo",
    "evaluate",
    "inspect",
    "listening",
    "mesh",
    "preprocess",
    "run",
    "train",
]


class Options(TypedDict, total=False):
    """The keywords that `run`, `preprocess`, `train`, `mesh` and `demo` share."""

    out: str | Path | None
    preset: Preset | None
    config: str | Path | None
    overrides: Mapping[str, Any]
    """Single settings by their dotted names, such as {"train.steps": 500}."""
    holdout: int | None
    prompts: str | Sequence[str] | None
    depth: str | Path | None
    """One of stereo, sensor, dust3r and mono, or a folder of depth maps."""
    stereo: bool | None
    """False uses `depth` alone."""
    depth_model: str | Path | None
    detector: str | Path | None
    segmenter: str | Path | None
    allow_partial: bool
    """Go on even if under 80% of the photos could be posed."""
    vis: bool
    device: Device


@dataclass(frozen=True)
class Result:
    out: Path
    files: list[Path]
    """The results that the call made or found up to date."""
    report: dict[str, Any]
    """What report.json holds."""
    metrics: dict[str, Any] | None = None
    """What metrics.json holds, after `evaluate` and `demo`."""


def inspect(
    scene: str | Path = ".", *, preset: Preset | None = None, config: str | Path | None = None
) -> Inspection:
    """What `run` would use, skip and stop at, and roughly how long it would take."""
    return inspect_scene(Path(scene), resolve_settings({}, preset, _path(config), {}))


def run(scene: str | Path = ".", **options: Unpack[Options]) -> Result:
    """Photos, a video or a scan to planes.json, splats.ply and mesh.ply."""
    return _make(scene, options, "mesh", STAGES, ["planes.json", "splats.ply", "mesh.ply"])


def preprocess(scene: str | Path = ".", **options: Unpack[Options]) -> Result:
    """Cameras, the depth prior and planes.json."""
    return _make(scene, options, "planes", PREPROCESSING, ["planes.json", "sparse"])


def train(scene: str | Path = ".", **options: Unpack[Options]) -> Result:
    """splats.ply. `scene` may be a preprocessed output folder, without the photos."""
    return _make(scene, options, "splats", ["train"], ["splats.ply"])


def mesh(
    scene: str | Path = ".",
    source: Literal["splats", "prior"] = "splats",
    **options: Unpack[Options],
) -> Result:
    """mesh.ply from the trained splats, or mesh-prior.ply from the prior, without training."""
    if source not in ("splats", "prior"):
        raise PlanargsError(f"A mesh comes from 'splats' or 'prior', not from {source!r}.")
    stage = "mesh" if source == "splats" else "mesh-prior"
    return _make(scene, options, stage, [stage], [f"{stage}.ply"])


def evaluate(
    scene: str | Path = ".",
    *,
    out: str | Path | None = None,
    truth: str | Path | None = None,
    threshold: float = 0.05,
    device: Device = "auto",
) -> Result:
    """Score the meshes against `truth` (by default SCENE/truth), and any held-out views."""
    from planargs.pipeline.scoring import score_results

    with _open(scene, {"out": out, "device": device}, []) as pipeline:
        metrics = score_results(pipeline, _path(truth), threshold)
        return replace(_result(pipeline, ["metrics.json"]), metrics=metrics)


def compare_meshes(
    mesh: str | Path, truth: str | Path, threshold: float = 0.05
) -> dict[str, float]:
    """Score any mesh against a true mesh or a truth folder in the same frame."""
    from planargs.pipeline.scoring import score_mesh

    return score_mesh(Path(mesh), Path(truth), threshold)


def demo(folder: str | Path = "planargs-demo", seed: int = 0, **options: Unpack[Options]) -> Result:
    """Generate a furnished room in `folder`, reconstruct it, and score the result.

    Unless told otherwise it uses the fast preset, and holds out every 8th view.
    """
    from planargs.pipeline.demo import provide_room

    provide_room(Path(folder), seed)
    if options.get("holdout") is None:
        options["holdout"] = 8
    options["preset"] = options.get("preset") or "fast"
    made = run(folder, **options)
    scored = evaluate(folder, out=made.out, device=options.get("device", "auto"))
    return replace(made, files=made.files + scored.files, metrics=scored.metrics)


def _make(
    scene: str | Path, options: Options, last: str, own_stages: Collection[str], files: list[str]
) -> Result:
    with _open(scene, options, own_stages) as pipeline:
        if options.get("vis"):
            pipeline.make("pictures")
            files = [*files, "vis"]
        pipeline.make(last)
        return _result(pipeline, files)


def _open(
    scene: str | Path, options: Options, own_stages: Collection[str]
) -> AbstractContextManager[Pipeline]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    request = Request(
        Path(scene),
        _path(options.get("out")),
        options.get("preset"),
        _path(options.get("config")),
        options.get("overrides", {}),
        Wishes(
            options.get("holdout"),
            parse_prompts(options.get("prompts")),
            parse_depth(options.get("depth"), Path(scene)),
            options.get("stereo"),
            parse_model(options.get("depth_model")),
            parse_model(options.get("detector")),
            parse_model(options.get("segmenter")),
        ),
        options.get("device", "auto"),
        options.get("allow_partial", False),
    )
    return open_pipeline(request, own_stages)


def _result(pipeline: Pipeline, files: list[str]) -> Result:
    out = pipeline.workspace.folder
    return Result(out, [out / name for name in files], write_report(pipeline))


def _path(name: str | Path | None) -> Path | None:
    return None if name is None else Path(name)
