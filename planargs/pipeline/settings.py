"""All settings of effort, and where their values come from. `--help` imports this."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

from planargs.capture.settings import PhotoSettings
from planargs.core.errors import PlanargsError
from planargs.depth.settings import StereoSettings
from planargs.mesh.settings import MeshSettings
from planargs.planes.settings import PlaneSettings
from planargs.train.settings import TrainSettings

Preset = Literal["fast", "default", "best", "paper"]
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class ModelSettings:
    key_views: int = 24
    """On a CPU, DUSt3R and the prompts' networks see only this many views; 0 is all."""

    def __post_init__(self) -> None:
        if self.key_views < 0:
            raise PlanargsError(f"models.key_views must be 0 or more, not {self.key_views}.")


@dataclass(frozen=True)
class Settings:
    photos: PhotoSettings = PhotoSettings()
    stereo: StereoSettings = StereoSettings()
    models: ModelSettings = ModelSettings()
    planes: PlaneSettings = PlaneSettings()
    train: TrainSettings = TrainSettings()
    mesh: MeshSettings = MeshSettings()


def resolve_settings(
    earlier: Mapping[str, Any],
    preset: Preset | None,
    config: Path | None,
    overrides: Mapping[str, Any],
    has_sensor: bool = False,
) -> Settings:
    """The preset, then the config file, then overrides such as {"train.steps": 500}.

    Without a preset or a file, sections start from `earlier`: what finished stages were made with.
    """
    if preset not in (None, *get_args(Preset)):
        raise PlanargsError(
            f"There is no preset {preset!r}. Choose from {', '.join(get_args(Preset))}."
        )
    values = tomllib.loads(
        (files("planargs.configs") / f"{preset or 'default'}.toml").read_text("utf-8")
    )
    with_sensor = values.pop("train-with-sensor", {})
    if has_sensor:
        values = _merged(values, {"train": with_sensor})
    if config is not None:
        values = _merged(values, _read_config(config))
        _validated(values, f"{config}: ")
    elif preset is None:
        values = _merged(values, earlier)
    for name, value in overrides.items():
        for part in reversed(name.split(".")):
            value = {part: value}
        values = _merged(values, value)
    return _validated(values, "")


def stored_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored sections, less any setting that this version does not have."""
    return _known(stored, asdict(Settings()))


def completed_section(name: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored section, with defaults for the settings that were added since."""
    return _merged(asdict(getattr(Settings, name)), stored_settings(stored).get(name, {}))


def _known(values: Any, template: Any) -> Any:
    if isinstance(values, Mapping) and isinstance(template, Mapping):
        return {key: _known(values[key], template[key]) for key in values if key in template}
    return values


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise PlanargsError(f"{path} is not a TOML file in UTF-8: {error}.") from error


def _merged(base: Any, changes: Any) -> Any:
    if not isinstance(changes, Mapping):
        return changes
    merged = dict(base) if isinstance(base, Mapping) else {}
    for key, value in changes.items():
        name = key.replace("-", "_")  # as `--help` spells it
        merged[name] = _merged(merged.get(name), value)
    return merged


def _validated(values: Mapping[str, Any], source: str) -> Settings:
    from pydantic import TypeAdapter, ValidationError

    # Through JSON, since strict validation of Python objects would want dataclass instances.
    text = json.dumps(values, default=str)
    try:
        return TypeAdapter(Settings).validate_json(text, strict=True, extra="forbid")
    except PlanargsError as error:
        raise PlanargsError(f"{source}{error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        unknown = first["type"] == "unexpected_keyword_argument"
        problem = "is not a setting" if unknown else f"cannot be {first['input']!r}: {first['msg']}"
        raise PlanargsError(
            f"{source}{name} {problem}. `planargs run --help` lists the settings."
        ) from error
