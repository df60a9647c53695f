"""Atomic writes, and the versioned array file that all stored data uses."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from planargs.core.errors import PlanargsError

PARTIAL = ".partial-"
"""Starts the name of whatever is still being written."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise PlanargsError(f"{path} is not valid JSON: {error}.") from error


def write_arrays(
    path: Path, version: int, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Store named arrays and a JSON header as one .npz file that needs no pickle."""
    text = json.dumps({"format": version, **header})
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.array(text), **arrays)


def read_arrays(path: Path, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays that `write_arrays` stored."""
    try:
        with np.load(path) as file:
            arrays = dict(file)
        header = json.loads(str(arrays.pop("header")))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise PlanargsError(f"{path} is damaged. Delete it and run again.") from error
    if (stored := header.pop("format")) != version:
        remedy = "Upgrade planargs" if stored > version else "Delete it and run again"
        raise PlanargsError(f"{path} has format {stored}, and not {version}. {remedy}.")
    return header, arrays
