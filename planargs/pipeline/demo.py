"""The folder that holds the demo's generated room."""

from pathlib import Path

from planargs.core.errors import PlanargsError
from planargs.core.files import read_json, write_json
from planargs.pipeline.workspace import is_unused


def provide_room(folder: Path, seed: int) -> None:
    """Generate the room, unless it is already there. Only a demo's own folder is written over."""
    stamp = folder / ".planargs-demo"
    if stamp.is_file() and read_json(stamp) == {"seed": seed}:
        return
    if not stamp.is_file() and not is_unused(folder):
        raise PlanargsError(
            f"{folder} is in use, so nothing was written. Name a new or empty folder."
        )
    from planargs.synthetic.room import generate_room

    write_json(stamp, {"seed": None})
    generate_room(folder, seed)
    write_json(stamp, {"seed": seed})
