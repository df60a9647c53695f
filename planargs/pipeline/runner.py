"""Running the stages that are missing or stale, and no others."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from planargs.capture.files import PHOTO_SUFFIXES, input_files
from planargs.core.errors import PlanargsError
from planargs.core.memory import PeakMemory
from planargs.core.parallel import parallel_map
from planargs.core.progress import Note, listening, note
from planargs.pipeline.settings import Device, Preset, resolve_settings
from planargs.pipeline.stages import STAGES, Job
from planargs.pipeline.workspace import (
    Record,
    Workspace,
    digest,
    file_digest,
    is_output,
    open_workspace,
)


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

    @property
    def folder(self) -> Path:
        return self.out or (self.scene if is_output(self.scene) else self.scene / "output")


class Pipeline:
    def __init__(self, workspace: Workspace, job: Job, inputs: str | None):
        """`inputs` is the hash of the user's files, or None where only the stored scene is left."""
        self.workspace, self.job, self._inputs = workspace, job, inputs
        self.computed: list[str] = []

    def make(self, name: str) -> None:
        if after := STAGES[name].after:
            self.make(after)
        if not self.is_done(name):
            self._compute(name)

    def is_done(self, name: str) -> bool:
        record = self.workspace.record(name)
        return (
            record is not None and record.key == self._key(name) and self.workspace.is_whole(record)
        )

    def _source(self, name: str) -> str:
        if after := STAGES[name].after:
            return self._key(after)
        stored = self.workspace.record(name)
        return self._inputs or (stored.source if stored else "")

    def _settings(self, name: str) -> dict[str, Any]:
        stage = STAGES[name]
        own = (
            {stage.section: asdict(getattr(self.job.settings, stage.section))}
            if stage.section
            else {}
        )
        return own if stage.after else own | {"holdout": self.job.holdout}

    def _key(self, name: str) -> str:
        return digest([name, STAGES[name].revision, self._source(name), self._settings(name)])

    def _compute(self, name: str) -> None:
        if STAGES[name].after is None and self._inputs is None:
            raise PlanargsError(
                f"These settings need the photos again, but {self.job.photos} has none. Give "
                "their folder, or leave out --preset, --config, --holdout and --photos flags."
            )
        start, key, source = time.perf_counter(), self._key(name), self._source(name)
        notes: list[str] = []
        with (
            PeakMemory() as memory,
            listening(lambda e: notes.append(e.text) if isinstance(e, Note) else None),
        ):
            product = STAGES[name].compute(replace(self.job, key=key))
            self.workspace.forget(name)
            for path, write in product.writers.items():
                write(self.workspace.folder / path)
        seconds = round(time.perf_counter() - start, 2)
        record = Record(
            key,
            source,
            self._settings(name),
            list(product.writers),
            seconds,
            memory.megabytes,
            product.facts,
            notes,
        )
        self.workspace.remember(name, record)
        self.computed.append(name)


@contextmanager
def open_pipeline(request: Request, own_stages: Collection[str]) -> Iterator[Pipeline]:
    """Unless told otherwise, stages that are not the command's own keep their last settings."""
    if request.holdout is not None and (request.holdout < 0 or request.holdout == 1):
        raise PlanargsError(f"holdout must be 2 or more, or 0 for none, not {request.holdout}.")
    if request.device not in ("auto", "cpu", "cuda"):
        raise PlanargsError(f"device must be auto, cpu or cuda, not {request.device!r}.")
    inputs = _hash_inputs(request)
    with open_workspace(request.folder) as workspace:
        stored = {name: record.settings for name in STAGES if (record := workspace.record(name))}
        own_sections = {STAGES[name].section for name in own_stages}
        earlier = {
            k: v for values in stored.values() for k, v in values.items() if k not in own_sections
        }
        holdout = earlier.pop("holdout", 0)
        settings = resolve_settings(earlier, request.preset, request.config, request.overrides)
        if request.holdout is not None:
            holdout = request.holdout
        yield Pipeline(
            workspace,
            Job(request.scene, workspace.folder, settings, holdout, request.device),
            inputs,
        )


def _hash_inputs(request: Request) -> str | None:
    """By content and relative name, so that a folder stays done when it is moved or copied."""
    if is_output(request.scene):
        if request.folder.resolve() != request.scene.resolve():
            raise PlanargsError(
                f"{request.scene} is an output folder, so results go there. Leave out --out."
            )
        return None
    paths = input_files(request.scene)
    has_photos = any(path.suffix.lower() in PHOTO_SUFFIXES for path in paths)
    if not has_photos and Workspace(request.folder).record("scene"):
        note(f"{request.scene} has no photos, so the copies stored in {request.folder} are used.")
        return None
    names = [path.as_posix().removeprefix(f"{request.scene.as_posix()}/") for path in paths]
    return digest([names, parallel_map(file_digest, paths)])
