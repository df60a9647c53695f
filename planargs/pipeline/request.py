"""From what the user said, and what the output folder remembers, to a pipeline."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from planargs.core.errors import PlanargsError
from planargs.core.progress import note
from planargs.pipeline.inputs import find_inputs, form_in_archive
from planargs.pipeline.job import SCENE_FILE, UNPACKED, Job
from planargs.pipeline.remembered import Remembered, recall, remember
from planargs.pipeline.runner import Pipeline
from planargs.pipeline.settings import Device, Preset, Settings, resolve_settings, stored_settings
from planargs.pipeline.sources import (
    Sources,
    choose_sources,
    require_effect,
    with_depth_model,
    with_prompt_models,
)
from planargs.pipeline.stages import PREPROCESSING, STAGES
from planargs.pipeline.wishes import NETWORKS, SENSOR, Wishes
from planargs.pipeline.workspace import Workspace, is_output, open_workspace


@dataclass(frozen=True)
class Request:
    """What the user said. None is silence, which differs from asking for the default."""

    scene: Path
    out: Path | None
    preset: Preset | None
    config: Path | None
    overrides: Mapping[str, Any]
    wishes: Wishes
    device: Device
    allow_partial: bool = False

    def __post_init__(self) -> None:
        if self.device not in get_args(Device):
            raise PlanargsError(f"device must be auto, cpu or cuda, not {self.device!r}.")

    @property
    def folder(self) -> Path:
        if self.scene.is_file():
            return self.out or self.scene.with_name(f"{self.scene.stem}-output")
        return self.out or (self.scene if is_output(self.scene) else self.scene / "output")


@contextmanager
def open_pipeline(request: Request, own_stages: Collection[str]) -> Iterator[Pipeline]:
    """Unless told otherwise, stages that are not the command's own keep their last settings."""
    before = recall(request.folder) if is_output(request.folder) else Remembered()
    wishes = request.wishes.after(before.wishes)
    form, inputs = find_inputs(request.scene, request.folder, request.out is None, wishes.depth)
    if not own_stages and not is_output(request.folder):
        raise PlanargsError(f"{request.folder} holds no results. Use `planargs run` first.")
    stored = stored_settings(Workspace(request.folder).last_settings(_stages_of(before.used)))
    own_sections = {STAGES[name].section for name in own_stages}
    earlier = {name: values for name, values in stored.items() if name not in own_sections}

    def settings_for(has_sensor: bool) -> Settings:
        return resolve_settings(
            earlier, request.preset, request.config, request.overrides, has_sensor
        )

    settings = settings_for(has_sensor=False)
    with open_workspace(request.folder) as workspace:
        if inputs is None:
            _require_stored_scene(request, workspace)
            settings = _keep_sections(settings, stored, workspace, own_sections)
        job = Job(
            request.scene,
            workspace.folder,
            settings,
            wishes.holdout or 0,
            before.used,
            request.device,
            request.allow_partial,
            form,
        )
        if request.device == "cuda":
            _ = job.device  # A missing GPU must stop the command before the work, and not after.
        pipeline = Pipeline(workspace, job, inputs, own_stages)
        pipeline.clear_after_kill()
        if pipeline.is_needed("unpack"):
            # What the archive holds decides which other stages there are.
            pipeline.make("unpack")
            job.form = form_in_archive(request.scene, workspace.folder / UNPACKED)
        _renew_sources(pipeline, wishes, before, "planes" in own_stages)
        require_effect(request.wishes, job.sources)
        if job.sources.depth == SENSOR:
            job.settings = replace(settings, train=settings_for(has_sensor=True).train)
        if own_stages:
            _fetch_models(pipeline, wishes)
            remember(workspace.folder, Remembered(wishes, job.sources))
        try:
            pipeline.note_edited_files()
            yield pipeline
        except Exception:
            # A wish that cannot be met must not make the next command fail too.
            if not pipeline.is_done("planes"):
                remember(workspace.folder, before)
            raise


def _renew_sources(pipeline: Pipeline, wishes: Wishes, before: Remembered, always: bool) -> None:
    """Only new planes, a new wish or a new scene look again for what was missing."""
    job = pipeline.job
    for_paper = job.settings.planes.prior == "view"
    is_new = wishes != before.wishes or for_paper != before.used.for_paper
    if always or is_new or not pipeline.is_done("scene"):
        kept = Sources() if job.form else before.used
        has_sensor = job.form.has_depth if job.form else kept.depth == SENSOR
        job.sources = choose_sources(wishes, job.photos, has_sensor, for_paper, kept)


def _stages_of(used: Sources) -> list[str]:
    """Those whose stored settings count: a source that was given up leaves its record behind."""
    optional = {"estimate": used.depth in NETWORKS, "regions": bool(used.prompts)}
    return [name for name in STAGES if optional.get(name, True)]


def _fetch_models(pipeline: Pipeline, wishes: Wishes) -> None:
    """Before any work, and only for stages that will run."""
    job = pipeline.job
    if not pipeline.is_done("estimate"):
        job.sources = with_depth_model(job.sources, wishes)
    if not pipeline.is_done("regions"):
        job.sources = with_prompt_models(job.sources, wishes)


def _require_stored_scene(request: Request, workspace: Workspace) -> None:
    record = workspace.record("scene")
    if record is None or not (workspace.folder / SCENE_FILE).is_file():
        raise PlanargsError(f"{workspace.folder} holds no scene. Give the folder of the photos.")
    if request.wishes.holdout not in (None, record.settings["holdout"]):
        raise PlanargsError("Holding out other views needs the photos. Give their folder.")


def _keep_sections(
    settings: Settings,
    stored: Mapping[str, Any],
    workspace: Workspace,
    own_sections: Collection[str | None],
) -> Settings:
    """Without photos, a preset cannot apply to the stages that were made from them."""
    before = resolve_settings(stored, None, None, {})
    made = filter(None, {STAGES[name].section for name in PREPROCESSING if workspace.record(name)})
    names = sorted(name for name in made if name == "photos" or name not in own_sections)
    kept = {name: getattr(before, name) for name in names}
    if changed := [name for name, value in kept.items() if getattr(settings, name) != value]:
        note(f"Without the photos, the stored settings stay for: {', '.join(changed)}.")
    return replace(settings, **kept)
