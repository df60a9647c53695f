"""Finding a model's files, in a folder or on the Hugging Face hub. Loads no torch."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path


class ModelError(Exception):
    """A model cannot be had or loaded. The text names it and gives the cause."""


def locate(name: str, packages: Iterable[str] = ("transformers",)) -> Path:
    """The folder of the model `name`, a folder or a hub id, downloaded if need be."""
    for package in ("huggingface_hub", "safetensors", *packages):
        if find_spec(package) is None:
            raise ModelError(f"{name} needs the package {package}, which is not installed")
    folder = Path(name) if Path(name).is_dir() else _download(name)
    if not _is_whole(folder):
        raise ModelError(f"{name} lacks config.json or a .safetensors file")
    return folder


def _download(name: str) -> Path:
    raise NotImplementedError


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))
