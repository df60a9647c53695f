"""The text files of a scan. Imports nothing heavy."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from planargs.core.errors import PlanargsError
from planargs.core.files import read_json

_POSITION, _ROTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
ODOMETRY_POSE = (*_ROTATION, *_POSITION)
ODOMETRY_COLUMNS = ("timestamp", "frame", *_POSITION, *_ROTATION)
_WINDOWS_NOT_FINITE = ("#INF", "#IND", "#QNAN", "nan(ind)")


def damaged(where: Path | str, cause: object) -> PlanargsError:
    return PlanargsError(f"{where}: {cause}. Export the scan again.")


def read_object(path: Path) -> dict[str, Any]:
    if not isinstance(document := read_json(path), dict):
        raise damaged(path, "it holds no JSON object")
    return document


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, each with its number."""
    try:
        lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError as error:
        raise damaged(path, "the text is not UTF-8") from error
    return [(n, line) for n, line in enumerate(lines, 1) if line.strip(",") and line[:2] != "# "]


def read_table(path: Path, columns: int) -> Float[np.ndarray, "row column"]:
    """Numbers with spaces or commas between them."""
    rows = []
    for number, line in read_lines(path):
        cells = line.replace(",", " ").split()
        if len(cells) != columns:
            raise damaged(f"{path}, line {number}", f"{len(cells)} values, and not {columns}")
        rows.append([_number(cell, path, number) for cell in cells])
    return np.array(rows).reshape(-1, columns)


def read_matrix(path: Path, side: int) -> Float[np.ndarray, "side side"]:
    if len(matrix := read_table(path, side)) != side:
        raise damaged(path, f"{len(matrix)} rows, and not {side}")
    return matrix


def read_odometry(path: Path) -> dict[str, Float[np.ndarray, " row"]]:
    """The columns of Stray Scanner's poses by name, with NaN for an empty cell."""
    lines = read_lines(path)
    rows = [next(csv.reader([line], skipinitialspace=True)) for _, line in lines]
    names = [name.strip().lower() for name in rows[0]] if rows else []
    if lacking := [name for name in ODOMETRY_COLUMNS if name not in names]:
        raise damaged(path, f'the first line names no column "{lacking[0]}" between commas')
    table = np.full((len(rows) - 1, len(names)), np.nan)
    for (number, _), row, values in zip(lines[1:], rows[1:], table, strict=True):
        if len(row) < len(ODOMETRY_COLUMNS) or "".join(row[len(names) :]).strip():
            raise damaged(f"{path}, line {number}", f"{len(row)} values, and not {len(names)}")
        for index, cell in enumerate(row[: len(names)]):
            values[index] = _number(cell.strip() or "nan", path, number)
    return dict(zip(names, table.T, strict=True))


def _number(cell: str, path: Path, line: int) -> float:
    try:
        return float(cell)
    except ValueError as error:
        if any(spelling in cell for spelling in _WINDOWS_NOT_FINITE):
            return np.nan
        raise damaged(f"{path}, line {line}", f"{cell!r} is not a number") from error
