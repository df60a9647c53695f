"""Which file of a folder of per-view maps belongs to which photo. Imports nothing heavy."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from planargs.capture.files import PHOTO_SUFFIXES, files_under
from planargs.core.errors import PlanargsError
from planargs.core.progress import note

PUBLISHED_DEPTH = "geomprior"
PUBLISHED_MASKS = "planarprior/mask"
"""Where the published PlanarGS code leaves its priors in a scene."""


def is_published(folder: Path) -> bool:
    return (folder / "aligned_depth").is_dir()


def map_files(folder: Path) -> list[Path]:
    """Tools often write a PNG preview beside each array, so the array wins."""
    paths = [path for path in files_under(folder) if path.suffix.lower() in (".npy", ".png")]
    arrays = {path.with_suffix("") for path in paths if path.suffix.lower() == ".npy"}
    return [p for p in paths if p.suffix.lower() == ".npy" or p.with_suffix("") not in arrays]


def match_maps(folder: Path, names: Sequence[str], used: Sequence[str]) -> dict[str, Path]:
    """The map of each `used` photo that has one. `names` are all the photos that might."""
    files = {path.relative_to(folder).as_posix(): path for path in map_files(folder)}
    if not files:
        raise PlanargsError(
            f"{folder} holds no .npy or .png file, and no other kind is read. Save each photo's "
            "map with numpy.save, or as a 16-bit PNG."
        )
    rules = (_without_suffixes, _stem, _numbers, _without_model)
    pairs = max((_pairs(names, files, rule) for rule in rules), key=len)
    missing = [name for name in used if name not in pairs]
    strays = sorted(files.keys() - pairs.values())
    # Both at once mean that the numbering is off, and then the other pairs are wrong too.
    if (strays and len(pairs) < len(names)) or len(missing) == len(used):
        bare = [name for name in names if name not in pairs]
        stray = f" Files without a photo: {len(strays)}, such as {strays[0]}." if strays else ""
        raise PlanargsError(
            f"{folder} has {len(files)} maps for {len(names)} photos. Photos without a map: "
            f"{len(bare)}, such as {bare[0]}.{stray} Give each photo one map, named like it."
        )
    if missing:
        note(f"{folder} has no map for {len(missing)} of {len(used)} photos, such as {missing[0]}.")
    if strays:
        note(f"Files in {folder} that match no photo: {len(strays)}, such as {strays[0]}.")
    return {name: files[pairs[name]] for name in used if name in pairs}


def _pairs(
    names: Iterable[str], files: Iterable[str], rule: Callable[[str], Hashable]
) -> dict[str, str]:
    """The photos and files that `rule` takes to the same value, and nothing else."""
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, texts in enumerate((names, files)):
        for text in texts:
            groups[rule(text)][side].append(text)
    return {a[0]: b[0] for key, (a, b) in groups.items() if key and len(a) == len(b) == 1}


def _without_suffixes(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    while path.suffix.lower() in (".npy", *PHOTO_SUFFIXES):
        path = path.with_suffix("")
    return path.as_posix()


def _stem(name: str) -> str:
    return PurePosixPath(_without_suffixes(name)).name


def _numbers(name: str) -> tuple[int, ...]:
    """So that frame0012.jpg finds depth12.png."""
    return tuple(map(int, re.findall(r"[0-9]+", _stem(name))))


def _without_model(name: str) -> str:
    """MiDaS appends a dash and its model's name."""
    return re.sub(r"-(dpt|midas)_.*", "", _stem(name))
