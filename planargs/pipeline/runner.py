"""Running the stages that are missing or stale, and no others."""

import time
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from planargs.core.errors import PlanargsError
from planargs.core.memory import PeakMemory
from planargs.core.parallel import parallel_map
from planargs.core.progress import Note, listening, note
from planargs.pipeline.faults import explained_faults
from planargs.pipeline.job import Job, Product
from planargs.pipeline.settings import completed_section
from planargs.pipeline.stages import STAGES
from planargs.pipeline.workspace import Record, Workspace, stage_key
from planargs.priors.weights import ModelError


class Pipeline:
    def __init__(self, workspace: Workspace, job: Job, inputs: str | None, own: Collection[str]):
        """`inputs` is the hash of the user's files, or None where only the stored scene is left.

        A stage that is not one of the command's `own` may have been made by an earlier version.
        """
        self.workspace, self.job, self._inputs, self._own = workspace, job, inputs, own
        self.computed: list[str] = []

    def make(self, name: str) -> None:
        if before := self.before(name):
            self.make(before)
        if not self.is_done(name):
            with explained_faults(name, STAGES[name].saving, self.workspace.folder):
                self._compute(name)

    def clear_after_kill(self) -> None:
        if stage := STAGES.get(name := self.workspace.clear_partial() or ""):
            note(
                f"The last run was killed in the stage '{name}'. If that was for lack of memory: "
                f"{stage.saving[0].lower()}{stage.saving[1:]}."
            )

    def note_edited_files(self) -> None:
        """The user may have edited a result on purpose, so it is not written over."""
        for name in filter(self.is_needed, STAGES):
            record = self._current(name, self._source(name))
            if record and not self._is_given(name):
                for path, _ in sorted(
                    record.files.items() - self.workspace.files_at(record.files).items()
                ):
                    note(f"{path} has changed since it was made. Delete it to have it made again.")

    def is_needed(self, name: str) -> bool:
        return STAGES[name].inputs(self.job) is not None

    def before(self, name: str) -> str | None:
        after = STAGES[name].after
        return after if after is None or self.is_needed(after) else self.before(after)

    def is_done(self, name: str) -> bool:
        return self._current(name, self._source(name)) is not None

    def key(self, name: str) -> str:
        source = self._source(name)
        if record := self._current(name, source):
            return record.key
        return stage_key(name, STAGES[name].revision, source, self._settings(name))

    def _current(self, name: str, source: str) -> Record | None:
        record = self.workspace.record(name)
        if record is None or self._is_given(name):
            return record
        stage, stored, wanted = STAGES[name], dict(record.settings), self._settings(name)
        if stage.section:
            stored[stage.section] = completed_section(stage.section, stored)
        is_current = (
            record.source == source
            and stored.keys() == wanted.keys()
            and all(value in (None, stored[key]) for key, value in wanted.items())
            and (record.revision == stage.revision or name not in self._own)
            and self.workspace.is_whole(record)
        )
        return record if is_current else None

    def _is_given(self, name: str) -> bool:
        return self._inputs is None and self.before(name) is None

    def _source(self, name: str) -> str:
        before = self.before(name)
        return self.key(before) if before else str(self._inputs)

    def _settings(self, name: str) -> dict[str, Any]:
        stage = STAGES[name]
        own = {name: asdict(getattr(self.job.settings, name)) for name in [stage.section] if name}
        return own | (stage.inputs(self.job) or {})

    def _compute(self, name: str) -> None:
        start, key, source = time.perf_counter(), self.key(name), self._source(name)
        self.job.source = source
        notes: list[str] = []
        with (
            self.workspace.scratch(name) as self.job.scratch,
            PeakMemory() as memory,
            listening(lambda e: notes.append(e.text) if isinstance(e, Note) else None),
        ):
            try:
                product = STAGES[name].compute(self.job)
            except ModelError as error:
                flags = "--depth-model" if name == "estimate" else "--detector and --segmenter"
                raise PlanargsError(f"{error}. Check {flags}.") from error
            self._replace_files(name, product)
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
            STAGES[name].revision,
        )
        self.workspace.remember(name, record)
        self.computed.append(name)

    def _replace_files(self, name: str, product: Product) -> None:
        earlier, folder = self.workspace.record(name), self.workspace.folder
        self.workspace.forget(name)
        parallel_map(lambda path: product.writers[path](folder / path), product.writers)
        if earlier:
            # What is not written anew would pass for part of the new result.
            self.workspace.remove_unedited(earlier, self.workspace.files_at(product.writers))
