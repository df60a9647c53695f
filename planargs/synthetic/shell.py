"""A wall with its skirting, cornice, doors and windows."""

from itertools import pairwise

import numpy as np

from planargs.synthetic import materials
from planargs.synthetic.materials import WHITE_GLOSS, Material, Random
from planargs.synthetic.model import Light, Opening, Room, Wall
from planargs.synthetic.shapes import Builder

_ARCHITRAVE = 0.07


def build_wall(room: Room, wall: Wall, paint: Material, skirting: float, random: Random) -> None:
    # One patch with holes, since the lighting of several would not meet without seams.
    xs = np.unique([0, wall.length, *(x for o in wall.openings for x in (o.left, o.right))])[::-1]
    zs = np.unique([0, room.height, *(z for o in wall.openings for z in (o.bottom, o.top))])
    holes = np.zeros((len(zs) - 1, len(xs) - 1), bool)
    for o in wall.openings:
        rows, columns = (zs >= o.bottom) & (zs < o.top), (xs > o.left) & (xs <= o.right)
        holes |= rows[:-1, None] & columns[:-1]
    wall.frame.sheet([[(x, 0, z) for x in xs] for z in zs], paint, "wall", holes)

    doors = [opening for opening in wall.openings if opening.kind == "door"]
    ends = sorted([0, wall.length, *(x for door in doors for x in (door.left, door.right))])
    for start, end in zip(ends[::2], ends[1::2], strict=True):
        wall.frame.box((start, -0.01, -0.01), (end, 0.016, skirting), WHITE_GLOSS)
    for opening in wall.openings:
        if opening.kind == "door":
            _door(wall.frame, opening, random)
        else:
            room.lights.append(_window(wall.frame, opening, paint, random))


def cornice(room: Room, size: float) -> None:
    """A stepped moulding between the walls and the ceiling."""
    for wall in room.walls:
        build = wall.frame.at(0, 0, room.height)
        build.box((0, -0.01, -size), (wall.length, size / 3, 0.01), materials.CEILING)
        build.box((0, -0.01, -size / 3), (wall.length, size, 0.01), materials.CEILING)


def frame_around(
    build: Builder, opening: Opening, width: float, back: float, front: float, material: Material
) -> None:
    """Four bars of the given width just inside an opening, between two depths."""
    left, right, bottom, top = opening.left, opening.right, opening.bottom, opening.top
    for x in (left, right - width):
        build.box((x, back, bottom), (x + width, front, top), material)
    for z in (bottom, top - width):
        build.box((left + width, back, z), (right - width, front, z + width), material)


def panel(build: Builder, opening: Opening, y: float, material: Material) -> None:
    """A sheet that fills an opening at depth `y`, facing the room."""
    xs, zs = (opening.right, opening.left), (opening.bottom, opening.top)
    build.sheet([[(x, y, z) for x in xs] for z in zs], material, opening.kind)


def _recess(build: Builder, opening: Opening, depth: float, material: Material) -> None:
    left, right, bottom, top = opening.left, opening.right, opening.bottom, opening.top
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    for side in pairwise(corners):
        build.sheet([[(x, y, z) for x, z in side] for y in (-depth, 0)], material)


def _door(build: Builder, door: Opening, random: Random) -> None:
    depth, left, right, top = random.uniform(0.04, 0.1), door.left, door.right, door.top
    leaf = WHITE_GLOSS if random.random() < 0.6 else materials.wood(random)
    _recess(build, door, depth, WHITE_GLOSS)
    panel(build, door, -depth, leaf)
    for bottom, upper in ((0.2, 0.9), (1.05, top - 0.15)):
        moulding = Opening("other", left + 0.13, right - 0.13, bottom, upper)
        frame_around(build, moulding, 0.025, -depth - 0.01, -depth + 0.012, leaf)
    for x in (left - _ARCHITRAVE, right):
        build.box((x, 0, 0), (x + _ARCHITRAVE, 0.022, top), WHITE_GLOSS)
    lintel = (right + _ARCHITRAVE, 0.022, top + _ARCHITRAVE)
    build.box((left - _ARCHITRAVE, 0, top), lintel, WHITE_GLOSS)
    handle = build.at(left + 0.06, -depth, 1.0)
    handle.box((-0.01, 0, -0.01), (0.01, 0.04, 0.01), materials.METAL)
    handle.box((-0.01, 0.04, -0.01), (0.12, 0.055, 0.01), materials.METAL)


def _window(build: Builder, window: Opening, paint: Material, random: Random) -> Light:
    depth, left, right = random.uniform(0.12, 0.24), window.left, window.right
    bottom, top, middle = window.bottom, window.top, (left + right) / 2
    _recess(build, window, depth, paint)
    panel(build, window, -depth, materials.PANE)
    frame_around(build, window, 0.06, -depth - 0.01, -depth + 0.04, WHITE_GLOSS)
    build.box((middle - 0.03, -depth, bottom), (middle + 0.03, -depth + 0.035, top), WHITE_GLOSS)
    bar = bottom + random.uniform(0.55, 0.75) * (top - bottom)
    build.box((left, -depth, bar), (right, -depth + 0.025, bar + 0.03), WHITE_GLOSS)
    sill = (right + 0.04, 0.04, bottom + 0.012)
    build.box((left - 0.04, -depth, bottom - 0.02), sill, WHITE_GLOSS)
    if random.random() < 0.6:
        _curtains(build, window, materials.fabric(random))

    half_size = np.array([[right - left, 0, 0], [0, 0, top - bottom]]) / 2 - 0.08 * np.eye(3)[::2]
    power = np.array([0.9, 1.0, 1.15]) * (right - left) * (top - bottom) * random.uniform(0.5, 1.0)
    position = build.to_world((middle, -depth + 0.05, (bottom + top) / 2))
    return Light(position, half_size @ build.rotation.T, power, facing=build.rotation[:, 1])


def _curtains(build: Builder, window: Opening, cloth: Material) -> None:
    rail = window.top + 0.1
    ends = (window.left - 0.27, 0.07, rail), (window.right + 0.27, 0.09, rail + 0.02)
    build.box(*ends, materials.METAL)
    for start in (window.left + 0.08, window.right + 0.25):
        folds = [(start - 0.33 * t, 0.08 + 0.025 * np.sin(22 * t)) for t in np.linspace(0, 1, 29)]
        build.sheet([[(x, y, z) for x, y in folds] for z in (0.15, rail)], cloth)
