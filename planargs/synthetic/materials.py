"""What surfaces are made of. Colours are linear RGB, and lengths are in metres."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

Random = np.random.Generator
Colour = tuple[float, float, float]
TEXEL = 0.007


class Canvas:
    """The texels of one patch, with their positions across and down it."""

    def __init__(self, size: Float[np.ndarray, " 2"], random: Random):
        self.size, self.random = size, random
        self.width, self.height = np.ceil(size / TEXEL).astype(int).tolist()
        self.u = (np.arange(self.width)[None] + 0.5) * size[0] / self.width
        self.v = (np.arange(self.height)[:, None] + 0.5) * size[1] / self.height

    def noise(self, across: float, down: float) -> Float[np.ndarray, "height width"]:
        """Smooth noise of about unit deviation, with features of the given size."""
        columns, rows = (self.size / (across, down)).astype(int) + 2
        coarse = self.random.standard_normal((rows, columns), np.float32)
        return cv2.resize(coarse, (self.width, self.height), interpolation=cv2.INTER_CUBIC)

    def palette(self, count: int) -> Float[np.ndarray, "count 3"]:
        """Muted colours, from dark to light."""
        return np.array(
            [_tinted(self.random, grey, 0.55) for grey in np.linspace(0.06, 0.6, count)]
        )


Pattern = Callable[[Canvas], np.ndarray]
"""Gives a factor on the material's colour: one number or three for each texel."""


@dataclass(frozen=True)
class Material:
    colour: Colour
    pattern: Pattern | None = None
    sheen: float = 0.04
    """The share of a lamp's light that is mirrored."""
    shininess: float = 12.0
    """The Blinn-Phong exponent: the higher, the smaller the highlight."""
    glow: float = 0.0
    """Light of its own, as a multiple of its colour."""

    def texture(self, size: Float[np.ndarray, " 2"], random: Random) -> Float[np.ndarray, "_ _ 3"]:
        factor = np.atleast_3d(self.pattern(Canvas(size, random)) if self.pattern else 1.0)
        return np.clip(factor * self.colour, 0.004, 0.92).astype(np.float32)


def grain(canvas: Canvas) -> np.ndarray:
    """Wood, with its fibres along the longer side."""
    way = 1 if canvas.width >= canvas.height else -1
    return 1 + 0.09 * canvas.noise(*(0.3, 0.012)[::way]) + 0.08 * canvas.noise(*(0.5, 0.06)[::way])


def planks(canvas: Canvas) -> np.ndarray:
    width, length = canvas.random.uniform(0.1, 0.18), canvas.random.uniform(0.9, 1.6)
    row = (canvas.v / width).astype(int)
    along = canvas.u / length + canvas.random.random(row.max() + 1)[row]
    tones = canvas.random.uniform(0.78, 1.22, (row.max() + 1, int(along.max()) + 1))
    joint = (canvas.v % width < TEXEL) | (along % 1 * length < TEXEL)
    return tones[row, along.astype(int)] * grain(canvas) * np.where(joint, 0.55, 1)


def tiles(canvas: Canvas) -> np.ndarray:
    side = canvas.random.uniform(0.3, 0.5)
    row, column = (canvas.v / side).astype(int), (canvas.u / side).astype(int)
    tones = canvas.random.uniform(0.9, 1.1, (row.max() + 1, column.max() + 1))
    joint = (canvas.v % side < TEXEL) | (canvas.u % side < TEXEL)
    stone = 1 + 0.06 * canvas.noise(0.12, 0.12) + 0.05 * canvas.noise(0.025, 0.025)
    return tones[row, column] * stone * np.where(joint, 0.5, 1)


def weave(canvas: Canvas) -> np.ndarray:
    return 1 + 0.07 * canvas.noise(0.012, 0.012) + 0.05 * canvas.noise(0.06, 0.06)


def ornament(canvas: Canvas) -> np.ndarray:
    """A rug or a cushion: a mirrored figure inside a border."""
    figure = canvas.noise(0.09, 0.09)
    figure = figure + figure[::-1]
    shade = np.digitize(figure + figure[:, ::-1], (-1.5, 0, 1.5))
    rim = np.minimum(np.minimum(canvas.u, canvas.u[:, ::-1]), np.minimum(canvas.v, canvas.v[::-1]))
    shade = np.where(rim < 0.05 * canvas.size.min(), 0, shade)
    return (0.1 + 0.6 * canvas.palette(4))[shade] * weave(canvas)[..., None]


def painting(canvas: Canvas) -> np.ndarray:
    forms = sum(scale**0.7 * canvas.noise(1.5 * scale, scale) for scale in (0.25, 0.08, 0.02))
    shade = np.digitize(forms, np.linspace(-0.5, 0.5, 6))
    return canvas.palette(7)[shade] * (1 + 0.1 * canvas.noise(0.03, 0.01))[..., None]


def spines(canvas: Canvas) -> np.ndarray:
    """A row of books."""
    count = int(canvas.size[0] / 0.015) + 1
    book = np.searchsorted(np.cumsum(canvas.random.uniform(0.015, 0.045, count)), canvas.u)
    colours = canvas.random.permutation(canvas.palette(count + 1))[book]
    return colours * np.where(canvas.noise(0.02, 0.025) > 1.1, 1.8, 1)[..., None]


def daylight(canvas: Canvas) -> np.ndarray:
    """A window pane: burnt-out sky, and a hint of trees below it."""
    trees = np.clip(1.2 - 3 * canvas.v / canvas.size[1] + 0.3 * canvas.noise(0.3, 0.3), 0, 1)
    return 1 - trees[..., None] * (0.75, 0.65, 0.8)


CEILING = Material((0.8, 0.8, 0.78))
WHITE_GLOSS = Material((0.8, 0.79, 0.76), sheen=0.07, shininess=40)
METAL = Material((0.04, 0.04, 0.045), sheen=0.15, shininess=60)
SCREEN = Material((0.012, 0.012, 0.015), sheen=0.06, shininess=120)
PANE = Material((0.85, 0.9, 0.95), daylight, glow=2.5)
LAMP_GLASS = Material((0.9, 0.8, 0.62), glow=1.6)
LEAF = Material((0.06, 0.17, 0.04), weave, sheen=0.06, shininess=30)
BOOKS = Material((1, 1, 1), spines, sheen=0.02)
PICTURE = Material((1, 1, 1), painting, sheen=0.04, shininess=60)
ORNAMENT = Material((1, 1, 1), ornament, sheen=0.0)


def wall_paint(random: Random) -> Material:
    colour = _tinted(random, random.uniform(0.4, 0.68), 0.16)
    return Material(colour, sheen=random.uniform(0.05, 0.1), shininess=random.uniform(10, 25))


def flooring(random: Random) -> Material:
    if random.random() < 0.7:
        return Material(wood(random).colour, planks, sheen=0.05, shininess=50)
    return Material(_tinted(random, random.uniform(0.25, 0.45), 0.08), tiles, 0.06, 60)


def wood(random: Random) -> Material:
    tone = random.uniform(0.16, 0.48)
    colour = tone, tone * random.uniform(0.56, 0.68), tone * random.uniform(0.28, 0.38)
    return Material(colour, grain, sheen=0.05, shininess=40)


def fabric(random: Random) -> Material:
    return Material(_tinted(random, random.uniform(0.12, 0.45), 0.3), weave, 0.01, 4)


def glaze(random: Random) -> Material:
    return Material(_tinted(random, random.uniform(0.1, 0.6), 0.45), sheen=0.08, shininess=80)


def _tinted(random: Random, grey: float, strength: float) -> Colour:
    """A grey made warmer or cooler, as paints and fabrics mostly are."""
    warmth, green = random.uniform(-strength, strength, 2)
    return grey * (1 + warmth), grey * (1 + green / 4), grey * (1 - warmth)
