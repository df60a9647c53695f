"""Finding a model's files, in a folder or on the Hugging Face hub, and loading them.

Importing this file, and `locate`, load no torch.
"""

import json
import logging
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_ANSWER_SECONDS = 10
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_SMALL_FILES = (".json", ".txt", ".model")
"""Configurations and tokenizers."""


class ModelError(Exception):
    """A model cannot be had or loaded. The text names it and gives the cause."""


def locate(
    name: str,
    packages: Collection[str] = ("transformers",),
    announce: Callable[[str], None] = lambda text: None,
) -> Path:
    """The folder of the model `name`, a folder or a hub id. `announce` hears of a download."""
    for package in ("huggingface_hub", "safetensors", *packages):
        if find_spec(package) is None:
            raise ModelError(f"{name} needs the package {package}, which is not installed")
    with_processor = "transformers" in packages
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.exists():
            raise ModelError(f"{name} is a file, not the folder of a model")
        if name.startswith((".", "~", "/")) or "\\" in name or name.count("/") > 1:
            raise ModelError(f"the model folder {name} does not exist")
        with as_model_error(f"{name} is no folder and cannot be downloaded"), _hushed_hub():
            folder = _from_hub(name, with_processor, announce)
    if lacking := _lacking(folder, with_processor):
        raise ModelError(f"{name} lacks {lacking}")
    return folder


def load_pretrained(
    folder: Path, model_class: Any, processor_class: Any, device: str, name: str | None = None
) -> tuple[Any, Any]:
    """A transformers model, ready to run in float32, and its processor. Errors call it `name`."""
    import torch
    from planargs.priors.linear import speed_up

    local = {"local_files_only": True, "trust_remote_code": False}
    with as_model_error(f"{name or folder} cannot be loaded"), quiet():
        model, found = model_class.from_pretrained(
            folder,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **local,
        )
        # transformers fills these with random values and goes on.
        unfilled = sorted([*found["missing_keys"], *(row[0] for row in found["mismatched_keys"])])
        if unfilled:
            raise ValueError(
                f"it is damaged or no {type(model).__name__}: {len(unfilled)} tensors are "
                f"missing or misshapen, such as {unfilled[0]}"
            )
        return speed_up(model).eval().to(device), processor_class.from_pretrained(folder, **local)


@contextmanager
def quiet() -> Iterator[None]:
    """Silences the logs, warnings and progress bars of transformers inside the block."""
    from transformers.utils import logging as logs

    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    with _hushed_hub():
        logs.set_verbosity(logging.CRITICAL)
        logs.disable_progress_bar()
        try:
            yield
        finally:
            logs.set_verbosity(verbosity)
            if bars:
                logs.enable_progress_bar()


def _from_hub(name: str, with_processor: bool, announce: Callable[[str], None]) -> Path:
    import huggingface_hub as hub

    with suppress(FileNotFoundError):
        cached = Path(hub.hf_hub_download(name, "config.json", local_files_only=True)).parent
        if not _lacking(cached, with_processor):
            return cached
    if hub.constants.HF_HUB_OFFLINE:
        raise OSError("HF_HUB_OFFLINE is set and the cache has no whole copy")
    # Unlike a download, this call gives up at once where there is no network.
    try:
        listed = hub.model_info(name, timeout=_ANSWER_SECONDS, files_metadata=True).siblings or []
    except hub.errors.HfHubHTTPError as error:
        raise OSError(f"the hub answers with status {error.response.status_code}") from error
    except Exception as error:
        raise OSError(f"the hub cannot be reached ({_first_line(error)})") from error
    sizes = {file.rfilename: file.size or 0 for file in listed if "/" not in file.rfilename}
    weights = [file for file in sizes if file.endswith(".safetensors")]
    if not weights:
        raise OSError("the hub has no .safetensors file of it")
    if "model.safetensors" in weights:
        weights = ["model.safetensors"]
    megabytes = sum(sizes[file] for file in weights) / 1e6
    announce(f"Downloading {name}" + (f" ({megabytes:,.0f} MB)." if megabytes >= 1 else "."))
    # Weights come last, so that an interrupted download never looks whole.
    for file in [*(file for file in sizes if file.endswith(_SMALL_FILES)), *weights]:
        path = hub.hf_hub_download(name, file)
    return Path(path).parent


def _lacking(folder: Path, with_processor: bool) -> str | None:
    """The first needed file that is not in `folder`."""
    needed = ["config.json"]
    if (index := folder / "model.safetensors.index.json").is_file():
        with as_model_error(f"{index} cannot be read"):
            needed += json.loads(index.read_bytes())["weight_map"].values()
    if with_processor and not (folder / _PROCESSOR_FILES[1]).is_file():
        needed.append(_PROCESSOR_FILES[0])
    if not any(path.is_file() for path in folder.glob("*.safetensors")):
        return "a .safetensors file"
    return next((file for file in needed if not (folder / file).is_file()), None)


@contextmanager
def _hushed_hub() -> Iterator[None]:
    from huggingface_hub import utils

    verbosity, bars = utils.logging.get_verbosity(), not utils.are_progress_bars_disabled()
    with warnings.catch_warnings(action="ignore"):
        utils.logging.set_verbosity(logging.CRITICAL)
        utils.disable_progress_bars()
        try:
            yield
        finally:
            utils.logging.set_verbosity(verbosity)
            if bars:
                utils.enable_progress_bars()


@contextmanager
def as_model_error(what: str) -> Iterator[None]:
    """The libraries raise errors of a dozen kinds, some of them pages long, for one bad file."""
    try:
        yield
    except (ModelError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(f"{what}: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0][:200].rstrip(". ")
