"""The mask and the depth map that a frame of transforms.json names. Imports nothing heavy."""

from pathlib import Path, PurePosixPath
from typing import Any

MASK_KEY, DEPTH_KEY = "mask_path", "depth_file_path"
_SHRUNK = ("", "_2", "_4", "_8")


def companion_files(folder: Path, frame: dict[str, Any]) -> tuple[Path | None, Path | None]:
    """The frame's mask and its depth map, each None unless it is named and there."""
    return _find(folder, frame.get(MASK_KEY)), _find(folder, frame.get(DEPTH_KEY))


def _find(folder: Path, named: object) -> Path | None:
    """The file itself, or else its copy in a folder such as masks_2."""
    if not isinstance(named, str):
        return None
    first, *rest = PurePosixPath(named.replace("\\", "/")).parts or ["."]
    paths = (folder.joinpath(first + suffix, *rest) for suffix in _SHRUNK)
    return next((path for path in paths if path.is_file()), None)
