"""Pieces of furniture. Each fills the footprint that it is given, with its back at y = 0."""

from itertools import pairwise, product

import numpy as np

from planargs.synthetic import materials
from planargs.synthetic.materials import METAL, WHITE_GLOSS, Material, Random
from planargs.synthetic.model import Footprint, Light
from planargs.synthetic.shapes import Builder

WARM_WHITE = np.array([1.1, 0.98, 0.82])


def sofa(place: Footprint, random: Random) -> None:
    """An armchair, if there is room for one seat only."""
    build, half, depth = place.frame, place.width / 2, place.depth
    cloth, arm, back = materials.fabric(random), 0.15, random.uniform(0.75, 0.9)
    _legs(build.at(0, depth / 2), half - 0.08, depth / 2 - 0.08, 0.14, 0.02, METAL)
    build.box((-half + 0.02, 0.02, 0.12), (half - 0.02, depth - 0.04, 0.3), cloth, 0.02)
    build.box((-half + 0.03, 0, 0.2), (half - 0.03, 0.16, back - 0.08), cloth, 0.05)
    for side in (-1, 1):
        build.box((side * half, 0.01, 0.13), (side * (half - arm), depth - 0.02, 0.6), cloth, 0.05)
    seats = max(1, round((place.width - 2 * arm) / 0.65))
    for left, right in pairwise(np.linspace(-half + arm, half - arm, seats + 1)):
        build.box((left, 0.15, 0.3), (right, depth, 0.45), cloth, 0.05)
        leaning = build.at(0, 0.18, 0.42, tilt=0.2)
        leaning.box((left, 0, 0), (right, 0.16, back - 0.42), cloth, 0.06)
        if random.random() < 0.6:
            cushion = build.at((left + right) / 2, 0.42, 0.44, random.uniform(-0.3, 0.3), 0.4)
            cushion.box((-0.18, 0, 0), (0.18, 0.11, 0.34), materials.ORNAMENT, 0.05)


def shelves(place: Footprint, random: Random) -> None:
    build, half, depth = place.frame, place.width / 2, place.depth
    board, height = _carcass(random), random.uniform(1.5, 2.0)
    build.box((-half + 0.02, 0, 0), (half - 0.02, 0.012, height), board)
    for side in (-1, 1):
        build.box((side * half, 0, 0), (side * (half - 0.02), depth, height), board)
    levels = np.linspace(0.08, height, round(height / 0.37) + 1)
    for z in levels:
        build.box((-half + 0.02, 0.012, z - 0.024), (half - 0.02, depth - 0.004, z), board)
    for z in levels[:-1]:
        edges = np.linspace(-half + 0.03, half - 0.03, 4)
        for (left, right), choice in zip(pairwise(edges), random.random(3), strict=True):
            if choice < 0.65:
                corner = (right, depth - random.uniform(0.03, 0.09), z + random.uniform(0.18, 0.27))
                build.box((left, 0.03, z), corner, materials.BOOKS)
            elif choice < 0.85:
                _vase(
                    build.at((left + right) / 2, depth / 2, z), random.uniform(0.14, 0.24), random
                )


def sideboard(place: Footprint, random: Random) -> None:
    build, half, depth = place.frame, place.width / 2, place.depth
    board, height = _carcass(random), random.uniform(0.5, 0.85)
    _legs(build.at(0, depth / 2), half - 0.06, depth / 2 - 0.07, 0.15, 0.016, METAL)
    build.box((-half, 0, 0.15), (half, depth - 0.04, height), board)
    for left, right in pairwise(np.linspace(-half, half, round(place.width / 0.45) + 1)):
        door = (right - 0.005, depth - 0.022, height - 0.015)
        build.box((left + 0.005, depth - 0.04, 0.16), door, board)
        knob = build.at((left + right) / 2, depth - 0.022, height - 0.09)
        knob.box((-0.05, 0, 0), (0.05, 0.02, 0.012), METAL)
    if random.random() < 0.5:
        screen = build.at(0, depth / 2, height, random.uniform(-0.15, 0.15))
        screen.box((-0.15, -0.08, 0), (0.15, 0.08, 0.015), METAL)
        screen.box((-0.03, -0.035, 0), (0.03, -0.015, 0.2), METAL)
        screen.box((-0.42, -0.015, 0.08), (0.42, 0.015, 0.57), materials.SCREEN)
    else:
        _clutter(build.at(0, depth / 2 - 0.02, height), half - 0.18, random)


def dining_set(place: Footprint, random: Random) -> None:
    """A table, with chairs drawn up to both long sides."""
    build, timber = place.frame.at(0, place.depth / 2), materials.wood(random)
    half_x, half_y = place.width / 2, place.depth / 2 - 0.36
    _table(build, half_x, half_y, 0.75, timber, random)
    seats = [0.0] if place.width < 1.2 else [-half_x / 2 + 0.02, half_x / 2 - 0.02]
    for x, turn in product(seats, (0, np.pi)):
        drawn_up = build.at(0, 0, turn=turn).at(x, -half_y - random.uniform(-0.05, 0.08))
        _chair(drawn_up.at(0, 0, turn=random.uniform(-0.25, 0.25)), timber)


def coffee_table(place: Footprint, random: Random) -> None:
    build, height = place.frame.at(0, place.depth / 2), random.uniform(0.38, 0.48)
    _table(build, place.width / 2, place.depth / 2, height, materials.wood(random), random)


def side_table(place: Footprint, random: Random) -> None:
    build, radius = place.frame.at(0, place.depth / 2), place.width / 2
    height = random.uniform(0.5, 0.65)
    _legs(build, radius / 2, radius / 2, height - 0.02, 0.011, METAL)
    build.cylinder(radius, height - 0.025, height, _carcass(random))
    _vase(build.at(0, 0, height), random.uniform(0.15, 0.3), random)


def pouffe(place: Footprint, random: Random) -> None:
    radius = place.width / 2
    profile = [(0.85, 0), (1, 0.08), (1, 0.3), (0.92, 0.37), (0.75, 0.4), (0, 0.41)]
    build = place.frame.at(0, place.depth / 2)
    build.lathe([(radius * share, z) for share, z in profile], materials.fabric(random))


def plant(place: Footprint, random: Random) -> None:
    build, height = place.frame.at(0, place.depth / 2), random.uniform(0.8, 1.3)
    build.lathe([(0.11, 0), (0.16, 0.3)], materials.glaze(random))
    build.lathe([(0.16, 0.3), (0, 0.27)], Material((0.05, 0.035, 0.02), materials.weave, 0.0))
    build.cylinder(0.012, 0.27, height, materials.wood(random))
    blade = np.array([(0.004, 0, 0), (0.05, 0.35, 0.01), (0.045, 0.7, 0), (0.004, 1, -0.04)])
    blade[:, 1] *= place.width / 2 - 0.03
    for index, z in enumerate(np.linspace(0.45, height, 22)):
        leaf = build.at(0, 0, z, turn=2.4 * index, tilt=random.uniform(0, 0.9))
        leaf.sheet([[(-x, y, h), (x, y, h)] for x, y, h in blade], materials.LEAF)
        leaf.sheet([[(x, y, h - 0.002), (-x, y, h - 0.002)] for x, y, h in blade], materials.LEAF)


def floor_lamp(place: Footprint, random: Random) -> Light:
    build, height = place.frame.at(0, place.depth / 2), random.uniform(1.3, 1.55)
    build.cylinder(0.13, 0, 0.02, METAL)
    build.cylinder(0.011, 0.02, height, METAL)
    shade = [(place.width / 2, height - 0.06), (place.width / 3, height + 0.2)]
    build.lathe(shade, Material((0.85, 0.72, 0.5), materials.weave, 0.0, glow=0.7))
    power = WARM_WHITE * random.uniform(0.15, 0.3)
    return Light(build.to_world((0, 0, height + 0.07)), 0.05 * np.eye(3), power)


def pendant(build: Builder, random: Random) -> Light:
    """A glass globe that hangs from the builder's origin."""
    drop, radius = random.uniform(0.35, 0.5), random.uniform(0.1, 0.15)
    build.cylinder(0.05, -0.03, 0, WHITE_GLOSS)
    build.cylinder(0.007, -drop, -0.03, METAL)
    globe = build.at(0, 0, -drop)
    globe.ball(radius, materials.LAMP_GLASS)
    return Light(globe.origin, radius * np.eye(3), WARM_WHITE * random.uniform(0.35, 0.6), 0.3)


def _carcass(random: Random) -> Material:
    return WHITE_GLOSS if random.random() < 0.4 else materials.wood(random)


def _legs(
    build: Builder, x: float, y: float, height: float, radius: float, material: Material
) -> None:
    for corner in product((-x, x), (-y, y)):
        build.at(*corner).lathe([(0.75 * radius, 0), (radius, height)], material)


def _table(
    build: Builder, half_x: float, half_y: float, height: float, timber: Material, random: Random
) -> None:
    build.box((-half_x, -half_y, height - 0.03), (half_x, half_y, height), timber, label="table")
    _legs(build, half_x - 0.05, half_y - 0.05, height - 0.03, random.uniform(0.015, 0.025), timber)
    _clutter(build.at(0, 0, height), half_x - 0.2, random)


def _chair(build: Builder, timber: Material) -> None:
    _legs(build, 0.17, 0.17, 0.43, 0.016, timber)
    build.box((-0.2, -0.2, 0.43), (0.2, 0.2, 0.455), timber)
    back = build.at(0, -0.18, 0.45, tilt=0.1)
    for x in (-0.17, 0.17):
        back.at(x, 0).cylinder(0.014, 0, 0.42, timber)
    for bottom, top in ((0.16, 0.21), (0.3, 0.4)):
        back.box((-0.17, -0.008, bottom), (0.17, 0.008, top), timber)


def _clutter(build: Builder, reach: float, random: Random) -> None:
    """A vase and a book, either side of the middle of a top."""
    left, right = reach * random.uniform(0.5, 1, 2)
    _vase(build.at(-left, 0), random.uniform(0.15, 0.35), random)
    book = build.at(right, 0, turn=random.uniform(0, np.pi))
    book.box((-0.08, -0.11, 0), (0.08, 0.11, random.uniform(0.02, 0.06)), materials.PICTURE)


def _vase(build: Builder, height: float, random: Random) -> None:
    share = np.linspace(0, 1, 9)
    radius = height * (0.22 + 0.1 * np.sin(share * random.uniform(3, 6)))
    glaze = materials.glaze(random)
    build.lathe(list(zip(radius, share * height, strict=True)), glaze)
    build.lathe([(radius[-1], height), (0, 0.85 * height)], glaze)
