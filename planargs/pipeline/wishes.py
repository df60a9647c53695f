"""What the user says about a scene, which holds until it is said differently."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from unicodedata import normalize

from planargs.core.errors import PlanargsError

NETWORKS = ("dust3r", "mono")
SENSOR = "sensor"
_MOST_PROMPTS = 50


@dataclass(frozen=True)
class Wishes:
    """None is silence, which differs from asking for the default."""

    holdout: int | None = None
    prompts: tuple[str, ...] | None = None
    depth: str | None = None
    """stereo, sensor, one of `NETWORKS`, or a folder: absolute, or ./ and a path in the scene."""
    stereo: bool | None = None
    depth_model: str | None = None
    detector: str | None = None
    segmenter: str | None = None

    def __post_init__(self) -> None:
        holdout = self.holdout
        if holdout is not None and (type(holdout) is not int or holdout < 0 or holdout == 1):
            raise PlanargsError(f"holdout must be 2 or more, or 0 for none, not {holdout!r}.")
        if not isinstance(self.stereo, bool | None):
            raise PlanargsError(f"stereo must be True or False, not {self.stereo!r}.")

    def after(self, earlier: "Wishes") -> "Wishes":
        if self.depth is not None:
            # Those two were said of the earlier source, or else of the paper's.
            model = earlier.depth_model if self.depth == (earlier.depth or "dust3r") else None
            earlier = replace(earlier, stereo=None, depth_model=model)
        return replace(earlier, **{k: v for k, v in asdict(self).items() if v is not None})


def parse_prompts(prompts: str | Sequence[str] | None) -> tuple[str, ...] | None:
    """Distinct lower-case phrases, from text with commas or full stops between them."""
    if prompts is None:
        return None
    text = prompts if isinstance(prompts, str) else ",".join(prompts)
    phrases = (
        " ".join(part.lower().split()) for part in re.split(r"[,.;\n、。]", normalize("NFKC", text))
    )
    distinct = tuple(dict.fromkeys(phrase for phrase in phrases if phrase))
    if len(distinct) > _MOST_PROMPTS:
        raise PlanargsError(f"There are {len(distinct)} prompts. Give at most {_MOST_PROMPTS}.")
    return distinct


def parse_depth(depth: str | Path | None, scene: Path) -> str | None:
    """A folder inside the scene is named from there, so that the two can move together."""
    if depth is None:
        return None
    if isinstance(depth, str) and depth.lower() in ("stereo", *NETWORKS):
        return depth.lower()
    folder = next((path for path in (Path(depth), scene / depth) if depth and path.is_dir()), None)
    if folder is None and str(depth).lower() == SENSOR:
        return SENSOR
    if folder is None:
        raise PlanargsError(
            f"--depth takes stereo, {SENSOR}, {', '.join(NETWORKS)} or a folder of depth maps, "
            f"and '{depth}' is none of them."
        )
    folder, scene = folder.resolve(), scene.resolve()
    inside = folder.is_relative_to(scene)
    return f"./{folder.relative_to(scene).as_posix()}" if inside else folder.as_posix()


def parse_model(model: str | Path | None) -> str | None:
    """A hub id as it is, and a folder by a name that works from anywhere."""
    if model is None:
        return None
    folder = Path(model)
    return folder.resolve().as_posix() if model and folder.is_dir() else str(model)
