"""Zip archives (.zip, .r3d), unpacked within bounds and never outside their folder."""

import errno
import io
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
from planargs.core.progress import note, track

MOST_BYTES = 64 * 10**9
MOST_ENTRIES = 300_000
MOST_RATIO = 100
"""Of the unpacked size to the archive's. Photos hardly shrink, and raw depth a few times."""
_HARMLESS_BYTES = 10**8
"""Up to this size, any ratio is allowed."""
_DIRECTORY_BYTES_PER_ENTRY = 160
_MOST_DEPTH = 32
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""zipfile inflates the others without a bound on memory."""
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_PARTS_OF_A_CAPTURE = ("images", "keyframes")
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")


def require_within_limits(archive: Path) -> None:
    """From its directory alone."""
    with _opened(archive) as opened:
        _check_size(archive, sum(entry.file_size for entry in opened.infolist()))


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's files into `folder`, which is empty or missing."""
    with _opened(archive) as opened:
        files = _files(archive, opened.infolist())
        folder.mkdir(parents=True, exist_ok=True)
        _check_size(archive, size := sum(entry.file_size for entry in files.values()))
        if size > (free := shutil.disk_usage(folder).free):
            raise PlanargsError(
                f"{archive} would unpack to {size / 1e9:,.1f} GB, but {folder} has only "
                f"{free / 1e9:,.1f} GB free. Free some space, or choose another disk with --out "
                "or, for inspect, with TMPDIR."
            )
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
    match [path for path in folder.iterdir() if not _is_clutter(path.name)]:
        case [only] if only.is_dir() and only.name.lower() not in _PARTS_OF_A_CAPTURE:
            return unpacked_root(only)
    return folder


class _BoundedFile(io.FileIO):
    """zipfile reads the directory in one piece, and would parse millions of entries for minutes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > max(MOST_ENTRIES * _DIRECTORY_BYTES_PER_ENTRY, 2**20):
            raise _too_many(Path(str(self.name)))
        return super().read(size)


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = _BoundedFile(archive)
    except OSError as error:
        raise PlanargsError(
            f"{archive} cannot be read: {error.strerror}. Check its name and its permissions."
        ) from error
    try:
        with file, zipfile.ZipFile(file) as opened:
            yield opened
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError) as error:
        raise PlanargsError(
            f"{archive} is not a zip archive, or is cut off or damaged ({error}). Copy or export "
            "it again."
        ) from error
    except NotImplementedError as error:
        raise _refusal(archive, f"uses an unsupported feature ({error})") from error
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ):
            raise
        raise _refusal(archive, f"is damaged, or has an unusable name ({error})") from error


def _files(archive: Path, entries: list[zipfile.ZipInfo]) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """What is to be written, by its path below the folder."""
    if len(entries) > MOST_ENTRIES:
        raise _too_many(archive)
    files, links = {}, []
    for entry in entries:
        name, mode = _name(entry), entry.external_attr >> 16
        path = PurePosixPath(name)
        if name.endswith("/") or stat.S_ISDIR(mode) or not path.parts:
            continue
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:", path.parts[0]):
            raise _refusal(archive, f"holds {name!r}, which points outside the archive")
        if any(map(_is_clutter, path.parts)):
            continue
        if len(path.parts) > _MOST_DEPTH:
            raise _refusal(archive, f"has folders more than {_MOST_DEPTH} deep")
        if entry.flag_bits & _ENCRYPTED:
            raise _refusal(archive, "is encrypted with a password")
        if entry.compress_type not in _METHODS:
            raise _refusal(archive, f"uses unsupported compression (method {entry.compress_type})")
        if stat.S_ISLNK(mode):
            links.append(name)
        else:
            files[path] = entry
    if not files:
        raise PlanargsError(f"{archive} holds no files. Export the capture again.")
    folders = {path.parent for path in files}
    if clashes := files.keys() & folders.union(*(folder.parents for folder in folders)):
        raise _refusal(archive, f"holds {str(min(clashes))!r} both as a file and as a folder")
    if links:
        note(f"Symbolic links in {archive} are left out: {len(links)}, such as {links[0]!r}.")
    return files


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 without saying so. Names in older code pages are rarely valid UTF-8.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return name.replace("\\", "/")


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _check_size(archive: Path, size: int) -> None:
    amount = f"would unpack to {size / 1e9:,.1f} GB"
    if size > MOST_BYTES:
        raise _refusal(archive, f"{amount}, where the limit is {MOST_BYTES / 1e9:g} GB")
    if size > max(_HARMLESS_BYTES, MOST_RATIO * archive.stat().st_size):
        raise _refusal(archive, f"{amount}, beyond the limit of {MOST_RATIO} times its own size")


def _too_many(archive: Path) -> PlanargsError:
    return _refusal(archive, f"has too many entries: the limit is {MOST_ENTRIES:,}")


def _refusal(archive: Path, cause: str) -> PlanargsError:
    return PlanargsError(f"{archive} {cause}. If you trust it, unpack it and give the folder.")
