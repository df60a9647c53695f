"""How large an input may be. Anything larger is refused before the work starts."""

from pathlib import Path

from planargs.core.errors import PlanargsError

MIN_VIEWS = 3
MOST_VIEWS = 5_000
"""After frames are chosen from a video or a scan."""
MOST_PIXELS = 250_000_000
"""In one image."""


def require_few_enough(capture: Path, views: int) -> None:
    if views > MOST_VIEWS:
        raise PlanargsError(
            f"{capture} has more than {MOST_VIEWS:,} views, which is the limit. Keep every second "
            "or third photo, or reconstruct it in parts."
        )
