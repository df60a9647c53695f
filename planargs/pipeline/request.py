"""From what the user said, and what the output folder remembers, to a pipeline."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from planargs.capture.files import input_files
from planargs.core.errors import PlanargsError
from planargs.core.files import read_json, write_json
from planargs.core.parallel import parallel_map
from planargs.core.progress import note
from planargs.pipeline.runner import Pipeline
from planargs.pipeline.settings import Device, Preset, Settings, resolve_settings, stored_settings
from planargs.pipeline.stages import SCENE_FILE, STAGES, Job
from planargs.pipeline.workspace import Workspace, digest, file_digest, is_output, open_workspace

_REMEMBERED_FORMAT = 1


@dataclass(frozen=True)
class Request:
    """What the user said. None is silence, which differs from asking for the default."""

    scene: Path
    out: Path | None
    preset: Preset | None
    config: Path | None
    overrides: Mapping[str, Any]
    holdout: int | None
    device: Device

    def __post_init__(self) -> None:
        holdout = self.holdout
        if holdout is not None and (type(holdout) is not int or holdout < 0 or holdout == 1):
            raise PlanargsError(f"holdout must be 2 or more, or 0 for none, not {holdout!r}.")
        if self.device not in get_args(Device):
            raise PlanargsError(f"device must be auto, cpu or cuda, not {self.device!r}.")

    @property
    def folder(self) -> Path:
        return self.out or (self.scene if is_output(self.scene) else self.scene / "output")


@contextmanager
def open_pipeline(request: Request, own_stages: Collection[str]) -> Iterator[Pipeline]:
    """Unless told otherwise, stages that are not the command's own keep their last settings."""
    inputs = _hash_inputs(request)
    if not own_stages and not is_output(request.folder):
        raise PlanargsError(f"{request.folder} holds no results. Use `planargs run` first.")
    stored = stored_settings(Workspace(request.folder).last_settings(STAGES))
    own_sections = {STAGES[name].section for name in own_stages}
    earlier = {name: values for name, values in stored.items() if name not in own_sections}
    settings = resolve_settings(earlier, request.preset, request.config, request.overrides)
    with open_workspace(request.folder) as workspace:
        if inputs is None:
            _require_stored_scene(request, workspace)
            fixed = {"photos", "stereo"} - (own_sections - {"photos"})
            settings = _keep_sections(settings, stored, fixed)
        holdout = _remembered_holdout(request)
        job = Job(request.scene, workspace.folder, settings, holdout, request.device)
        if request.device == "cuda":
            _ = job.device  # A missing GPU must stop the command before the work, and not after.
        yield Pipeline(workspace, job, inputs)


def _hash_inputs(request: Request) -> str | None:
    """By content and relative name, so that a folder stays done when it is moved or copied."""
    if is_output(request.scene):
        if request.folder.resolve() != request.scene.resolve():
            raise PlanargsError(
                f"{request.scene} is an output folder, so results go there. Leave out --out."
            )
        return None
    paths = input_files(request.scene)
    if not paths and request.out is None and Workspace(request.folder).record("scene"):
        note(f"{request.scene} has no capture, so the one stored in {request.folder} is used.")
        return None
    names = [path.as_posix().removeprefix(f"{request.scene.as_posix()}/") for path in paths]
    return digest([names, parallel_map(file_digest, paths)])


def _require_stored_scene(request: Request, workspace: Workspace) -> None:
    record = workspace.record("scene")
    if record is None or not (workspace.folder / SCENE_FILE).is_file():
        raise PlanargsError(f"{workspace.folder} holds no scene. Give the folder of the photos.")
    if request.holdout not in (None, record.settings["holdout"]):
        raise PlanargsError("Holding out other views needs the photos. Give their folder.")


def _keep_sections(
    settings: Settings, stored: Mapping[str, Any], names: Collection[str]
) -> Settings:
    """Without photos, a preset cannot apply to the stages that were made from them."""
    before = resolve_settings(stored, None, None, {})
    kept = {name: getattr(before, name) for name in sorted(names) if name in stored}
    if changed := [name for name, value in kept.items() if getattr(settings, name) != value]:
        note(f"Without the photos, the stored settings stay for: {', '.join(changed)}.")
    return replace(settings, **kept)


def _remembered_holdout(request: Request) -> int:
    """What was said about the scene holds until it is said differently, cache or no cache."""
    path = request.folder / "remembered.json"
    if request.holdout is not None:
        write_json(path, {"format": _REMEMBERED_FORMAT, "holdout": request.holdout})
    return read_json(path)["holdout"] if path.exists() else 0
