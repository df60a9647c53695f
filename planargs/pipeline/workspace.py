"""The output folder: whose it is, and the record of each finished stage."""

import hashlib
import json
import shutil
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from planargs.capture.files import MARKER, files_under
from planargs.core.errors import PlanargsError
from planargs.core.files import PARTIAL, read_json, write_json
from planargs.core.parallel import parallel_map

_OWN_PLACES = ("", "cache/", "sparse/", "vis/*/")


@dataclass(frozen=True)
class Record:
    key: str
    """A hash of everything that the stage's result depends on."""
    source: str
    """The key of the stage before, or the hash of the user's files."""
    settings: dict[str, Any]
    files: dict[str, int]
    """Their sizes, by path in the output folder."""
    seconds: float
    peak_memory_mb: int
    facts: dict[str, Any]
    """What the report says of the stage."""
    notes: list[str]
    revision: int = 1


class Workspace:
    def __init__(self, folder: Path):
        self.folder = folder
        self.cache = folder / "cache"
        self.scored_keys = self.cache / "scored.json"
        """The keys of the stages that metrics.json describes."""

    def record(self, stage: str) -> Record | None:
        """What `stage` last finished, if anything. A damaged record only costs the work again."""
        try:
            return Record(**read_json(self._record_path(stage)))
        except (FileNotFoundError, NotADirectoryError, PlanargsError, TypeError):
            return None

    @contextmanager
    def scratch(self, stage: str) -> Iterator[Path]:
        """An empty folder for a running stage. One that stays shows where a run was killed."""
        folder = self.cache / f"{PARTIAL}{stage}"
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def clear_partial(self) -> str | None:
        """Remove what a killed run left unfinished, and name the stage that it was in."""
        stage = None
        for path in [p for place in _OWN_PLACES for p in self.folder.glob(f"{place}{PARTIAL}*")]:
            if path.is_dir() and not path.is_symlink():
                stage = path.name.removeprefix(PARTIAL) if path.parent == self.cache else stage
                shutil.rmtree(path)
            else:
                path.unlink()
        return stage

    def is_whole(self, record: Record) -> bool:
        return all((self.folder / name).is_file() for name in record.files)

    def files_at(self, names: Iterable[str]) -> dict[str, int]:
        """The sizes of the named files, and of all those in the named folders."""
        paths = [self.folder / name for name in names]
        files = [file for path in paths for file in (list(files_under(path)) or [path])]
        return {file.relative_to(self.folder).as_posix(): file.stat().st_size for file in files}

    def remove_unedited(self, record: Record, but: Collection[str]) -> None:
        for name in record.files.keys() - set(but):
            path = (self.folder / name).resolve()
            is_ours = path.is_relative_to(self.folder.resolve()) and path.is_file()
            if is_ours and path.stat().st_size == record.files[name]:
                path.unlink()

    def last_settings(self, stages: Iterable[str]) -> dict[str, Any]:
        """By section. Where two stages share one, the first counts."""
        records = [record for stage in stages if (record := self.record(stage))]
        known = ({k: v for k, v in r.settings.items() if v is not None} for r in records)
        return dict(ChainMap(*known))

    def forget(self, stage: str) -> None:
        self._record_path(stage).unlink(missing_ok=True)

    def remember(self, stage: str, record: Record) -> None:
        write_json(self._record_path(stage), asdict(record))

    def _record_path(self, stage: str) -> Path:
        return self.cache / f"{stage}.json"


def is_output(folder: Path) -> bool:
    return (folder / MARKER).is_file()


@contextmanager
def open_workspace(folder: Path) -> Iterator[Workspace]:
    """Claim `folder` for one command. It must be new, empty or already ours."""
    # In this order, since another planargs may claim it meanwhile.
    if is_unused(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not is_output(folder):
            (folder / MARKER).write_text("planargs keeps its results here.\n", encoding="utf-8")
    elif not is_output(folder):
        raise PlanargsError(
            f"{folder} is in use, and not by planargs, so nothing was written. "
            "Give a new or empty folder as --out."
        )
    workspace = Workspace(folder)
    workspace.cache.mkdir(exist_ok=True)
    try:
        with FileLock(workspace.cache / "lock", blocking=False):
            yield workspace
    except Timeout as error:
        raise PlanargsError(
            f"Another planargs is working in {folder}. Wait for it, or give another --out."
        ) from error


def is_unused(folder: Path) -> bool:
    # File browsers leave hidden files in folders that are otherwise empty.
    return not folder.is_file() and all(path.name.startswith(".") for path in folder.glob("*"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def stage_key(name: str, revision: int, source: str, settings: dict[str, Any]) -> str:
    return digest([name, revision, source, settings])


def content_digest(folder: Path, paths: Sequence[Path]) -> str:
    """By content and relative name, so that a folder stays done when it is moved or copied."""
    names = [f"{path.as_posix()}/".removeprefix(f"{folder.as_posix()}/")[:-1] for path in paths]
    return digest([names, parallel_map(_file_digest, paths)])


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
