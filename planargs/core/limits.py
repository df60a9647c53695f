"""How large an input may be. Anything larger is refused before the work starts."""

MOST_VIEWS = 5_000
"""After frames are chosen from a video or a scan."""
MOST_PIXELS = 250_000_000
"""In one image."""
