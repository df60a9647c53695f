"""How long finding poses takes. Light."""

FEATURE_PIXELS = 500_000
"""Larger photos are shrunk to about this size before features are taken."""


def estimated_seconds(count: int, width: int, height: int) -> float:
    """Rough CPU time for `count` photos of this size, summed over the cores.

    A second attempt, made when few photos are posed, adds about twice as much.
    """
    pixels = width * height
    return count * (0.1 + 0.55e-6 * min(pixels, FEATURE_PIXELS) + 0.004e-6 * pixels)
