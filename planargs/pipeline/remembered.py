"""remembered.json: what was said about the scene, and the sources that came of it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from planargs.core.errors import PlanargsError
from planargs.core.files import read_json, write_json
from planargs.pipeline.sources import Sources
from planargs.pipeline.wishes import Wishes

FORMAT = 1
_FILE = "remembered.json"


@dataclass(frozen=True)
class Remembered:
    wishes: Wishes = Wishes(holdout=0)
    used: Sources = Sources()


def recall(out: Path) -> Remembered:
    from pydantic import TypeAdapter

    path = out / _FILE
    if not path.exists():
        return Remembered()
    stored = read_json(path)
    try:
        parts = {"wishes": stored, "used": dict(stored).get("used", {})}
        return TypeAdapter(Remembered).validate_python(parts)
    except (TypeError, ValueError) as error:
        raise PlanargsError(f"{path} is damaged. Delete it, and give its flags again.") from error


def remember(out: Path, remembered: Remembered) -> None:
    if remembered != recall(out):
        said = {k: v for k, v in asdict(remembered.wishes).items() if v is not None}
        write_json(out / _FILE, {"format": FORMAT, **said, "used": asdict(remembered.used)})
