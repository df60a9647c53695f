"""Zip archives (.zip, .r3d), unpacked within bounds and never outside their folder."""

import lzma
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from planargs.core.errors import PlanargsError
from planargs.core.files import atomic_path
from planargs.core.progress import track

MOST_BYTES = 64 * 10**9
MOST_ENTRIES = 500_000
MOST_RATIO = 100
"""Of the unpacked size to the archive's. Photos hardly shrink, and raw depth about five times."""
_ALWAYS_ALLOWED_BYTES = 10**8
"""Below this, no ratio does harm."""
_MOST_DIRECTORY_BYTES = 200 * MOST_ENTRIES
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_PARTS_OF_A_CAPTURE = ("images", "keyframes")
_BY_HAND = "If you trust it, unpack it yourself and give the folder."


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's files into `folder`, which is empty or missing."""
    with _explaining(archive), zipfile.ZipFile(archive) as opened:
        files = _files(archive, opened.infolist())
        folder.mkdir(parents=True, exist_ok=True)
        _check_size(archive, sum(entry.file_size for entry in files.values()), folder)
        for name, entry in track("Unpacking", files.items(), len(files)):
            # zipfile reads no further than the declared size, and then fails its checksum.
            with (
                opened.open(entry) as source,
                atomic_path(folder / name) as partial,
                partial.open("wb") as target,
            ):
                shutil.copyfileobj(source, target)


def unpacked_root(folder: Path) -> Path:
    """`folder`, or the innermost folder that only wraps the capture."""
    inside = [path for path in folder.iterdir() if not _is_clutter(path.name)]
    if (
        len(inside) == 1
        and inside[0].is_dir()
        and inside[0].name.lower() not in _PARTS_OF_A_CAPTURE
    ):
        return unpacked_root(inside[0])
    return folder


@contextmanager
def _explaining(archive: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeError) as error:
        raise PlanargsError(
            f"{archive} is not a zip archive, or is cut off or damaged ({error}). Copy or export "
            "it again."
        ) from error


def _files(archive: Path, entries: list[zipfile.ZipInfo]) -> dict[PurePosixPath, zipfile.ZipInfo]:
    files = {}
    for entry in entries:
        name = _name(entry)
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:", name):
            raise PlanargsError(f"{archive} holds {name!r}, which lies outside it. {_BY_HAND}")
        if name.endswith("/") or stat.S_ISLNK(entry.external_attr >> 16):
            continue
        if not any(map(_is_clutter, path.parts)):
            files[path] = entry
    return files


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 without saying so. Names in older code pages are rarely valid UTF-8.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return name.replace("\\", "/")


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _check_size(archive: Path, size: int, folder: Path) -> None:
    if size > min(MOST_BYTES, shutil.disk_usage(folder).free):
        raise PlanargsError(f"{archive} is too large. {_BY_HAND}")
