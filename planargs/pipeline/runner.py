"""Running the stages that are missing or stale, and no others."""

import time
from dataclasses import asdict
from typing import Any

from planargs.core.memory import PeakMemory
from planargs.core.progress import Note, listening, note
from planargs.pipeline.stages import STAGES, Job
from planargs.pipeline.workspace import Record, Workspace, digest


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
        elif not self._is_given(name) and (record := self.workspace.record(name)):
            # The user may have edited it on purpose, so it is not written over.
            for path, _ in sorted(
                record.files.items() - self.workspace.files_at(record.files).items()
            ):
                note(f"{path} has changed since it was made. Delete it to have it made again.")

    def is_done(self, name: str) -> bool:
        if self._is_given(name):
            return True
        record = self.workspace.record(name)
        return (
            record is not None and record.key == self.key(name) and self.workspace.is_whole(record)
        )

    def key(self, name: str) -> str:
        if self._is_given(name) and (record := self.workspace.record(name)):
            return record.key
        return digest([name, STAGES[name].revision, self._source(name), self._settings(name)])

    def _is_given(self, name: str) -> bool:
        return STAGES[name].after is None and self._inputs is None

    def _source(self, name: str) -> str:
        after = STAGES[name].after
        return self.key(after) if after else str(self._inputs)

    def _settings(self, name: str) -> dict[str, Any]:
        stage = STAGES[name]
        own = (
            {stage.section: asdict(getattr(self.job.settings, stage.section))}
            if stage.section
            else {}
        )
        return own if stage.after else own | {"holdout": self.job.holdout}

    def _compute(self, name: str) -> None:
        start, key, source = time.perf_counter(), self.key(name), self._source(name)
        self.job.key = key
        notes: list[str] = []
        with (
            PeakMemory() as memory,
            listening(lambda e: notes.append(e.text) if isinstance(e, Note) else None),
        ):
            product = STAGES[name].compute(self.job)
            self.workspace.forget(name)
            for path, write in product.writers.items():
                write(self.workspace.folder / path)
        seconds = round(time.perf_counter() - start, 2)
        record = Record(
            key,
            source,
            self._settings(name),
            self.workspace.files_at(product.writers),
            seconds,
            memory.megabytes,
            product.facts,
            notes,
        )
        self.workspace.remember(name, record)
        self.computed.append(name)
