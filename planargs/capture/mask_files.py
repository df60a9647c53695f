"""Which file is which photo's mask. Imports nothing heavy."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from planargs.capture.files import PHOTO_SUFFIXES, folders_in, photos_under

MASK_FOLDERS = tuple(
    f"{name}{shrunk}" for shrunk in ("", "_2", "_4", "_8") for name in ("masks", "mask")
)
"""In order of preference, and in any case. They lie directly in the scene folder or in images/."""
_ENDING = "_mask.png"


def mask_files(folder: Path) -> list[Path]:
    """Every mask of a scene folder, in a fixed order. None of them is a photo."""
    pictures = list(photos_under(folder))
    roots, photos = _mask_roots(folder), {_key(str(path)) for path in pictures}
    suffixed = {_key(f"{path.with_suffix('')}{_ENDING}") for path in pictures}
    return [
        path
        for path in pictures
        if any(map(path.is_relative_to, roots))
        or (path.suffix.lower() == ".png" and _key(str(path.with_suffix(""))) in photos)
        or _key(str(path)) in suffixed
    ]


def find_masks(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """The mask of each photo that has one. `names` are paths below the folder of photos."""
    files, roots = mask_files(folder), _mask_roots(folder)
    beside = [path for path in files if not any(map(path.is_relative_to, roots))]
    shelves = [_by_name(root, files) for root in roots]
    shelves += [_by_name(root, beside) for root in (*_photo_roots(folder), folder)]
    # A transforms.json may keep all its photos in a folder such as rgb/, which masks/ then lacks.
    share_top = len({name.partition("/")[0] for name in names}) == 1
    found = {}
    for name in names:
        keys = _mask_names(name)
        keys += _mask_names(name.partition("/")[2]) if share_top and "/" in name else []
        if masks := [shelf[key] for shelf in shelves for key in keys if key in shelf]:
            found[name] = masks[0]
    return found


def unused_masks(folder: Path, used: Iterable[Path | None]) -> list[str]:
    """A line for the masks that belong to no photo, whose user expects them to count."""
    stems = {path.name.partition(".")[0] for path in used if path}
    strays = [path for path in mask_files(folder) if path.name.partition(".")[0] not in stems]
    if not strays:
        return []
    first = strays[0].relative_to(folder).as_posix()
    more = f" and {len(strays) - 1} more" * (len(strays) > 1)
    return [f"{first}{more}: no photo that is used has a name that fits this mask"]


def _photo_roots(folder: Path) -> list[Path]:
    return [path for path in folders_in(folder) if path.name.lower().split("_")[0] == "images"]


def _mask_roots(folder: Path) -> list[Path]:
    inside = [path for root in (folder, *_photo_roots(folder)) for path in folders_in(root)]
    return [path for name in MASK_FOLDERS for path in inside if path.name.lower() == name]


def _by_name(root: Path, files: Iterable[Path]) -> dict[str, Path]:
    return {_key(p.relative_to(root).as_posix()): p for p in files if p.is_relative_to(root)}


def _mask_names(name: str) -> list[str]:
    """Best first. x.jpg.png is surely x.jpg's, while x.png may serve x.jpg and x.png both."""
    path = PurePosixPath(_key(name.replace("\\", "/")))
    bare = path.with_suffix("") if path.suffix in PHOTO_SUFFIXES else path
    whole = [f"{path}{suffix}" for suffix in PHOTO_SUFFIXES]
    return [*whole, str(path), *(f"{bare}{suffix}" for suffix in (*PHOTO_SUFFIXES, _ENDING))]


def _key(name: str) -> str:
    """Alike for all cases of the suffixes, and for both ways in which systems spell accents."""
    stem, suffixes = unicodedata.normalize("NFC", name), ""
    while (suffix := PurePosixPath(stem).suffix).lower() in PHOTO_SUFFIXES:
        stem, suffixes = stem[: -len(suffix)], suffix.lower() + suffixes
    return stem + suffixes
