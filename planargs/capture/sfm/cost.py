"""How long finding poses takes. Light."""

FEATURE_PIXELS = 500_000
"""Larger photos are shrunk to about this size before features are taken."""


def estimated_seconds(count: int, width: int, height: int) -> float:
    """Rough CPU time for `count` photos of this size, summed over the cores."""
    pixels = width * height
    return count * (0.25 + 0.4e-6 * min(pixels, FEATURE_PIXELS) + 0.005e-6 * pixels)
