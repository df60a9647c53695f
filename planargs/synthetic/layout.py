"""Where things go in a rectangular living room.

Published scores depend on every draw made here, and on their order. A new shape of room gets
a new kind and leaves this one as it is.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from planargs.synthetic import furniture, materials
from planargs.synthetic.materials import Random
from planargs.synthetic.model import Footprint, Light, Opening, Room, Wall
from planargs.synthetic.shapes import Builder
from planargs.synthetic.shell import build_wall, cornice, frame_around, panel

_TRIES = 200
Piece = Callable[[Footprint, Random], Light | None]


def rectangular_room(random: Random) -> Room:
    length, width, height = random.uniform((4.6, 3.7, 2.45), (6.6, 5.0, 3.0)).round(2).tolist()
    # No wall lies along an axis of the world, so nothing downstream can come to rely on that.
    build = Builder().at(0, 0, turn=random.uniform(0, 2 * np.pi))
    corners = [(0, 0), (length, 0), (length, width), (0, width)]
    walls = [
        Wall(build.at(x, y, turn=index * np.pi / 2), (length, width)[index % 2])
        for index, (x, y) in enumerate(corners)
    ]
    room = Room(height, walls, build.patches)
    floor = np.array([[(x, y, 0) for x in (0, length)] for y in (0, width)])
    build.sheet(floor, materials.flooring(random), "floor")
    build.at(0, 0, height).sheet(floor[::-1], materials.CEILING, "ceiling")

    door_wall, *window_walls = (walls[i] for i in random.permutation(4)[: random.integers(2, 4)])
    _add_opening(door_wall, "door", random.uniform(0.8, 0.95), 0, random.uniform(2, 2.1), random)
    for wall in window_walls:
        span, bottom = random.uniform(1.0, 1.8), random.uniform(0.8, 1.0)
        _add_opening(wall, "window", span, bottom, height - random.uniform(0.3, 0.45), random)
    paint, skirting = materials.wall_paint(random), random.uniform(0.07, 0.14)
    for wall in walls:
        build_wall(room, wall, paint, skirting, random)
    if random.random() < 0.6:
        cornice(room, random.uniform(0.06, 0.1))

    rug = build.at(length / 2, width / 2, turn=random.uniform(-0.15, 0.15))
    x, y = random.uniform(0.17, 0.25, 2) * (length, width)
    rug.box((-x, -y, -0.01), (x, y, 0.012), materials.ORNAMENT, label="rug")
    for share in (0.5,) if length < 5.6 else (0.3, 0.7):
        room.lights.append(furniture.pendant(build.at(share * length, width / 2, height), random))
    _furnish(room, random)
    return room


def _add_opening(
    wall: Wall, kind: str, span: float, bottom: float, top: float, random: Random
) -> None:
    left = random.uniform(0.45, wall.length - span - 0.45)
    wall.openings.append(Opening(kind, left, left + span, bottom, top))


def _furnish(room: Room, random: Random) -> None:
    """The large pieces go first. One that finds no room is left out."""
    openings = [
        Footprint(
            wall.frame.at((opening.left + opening.right) / 2, 0),
            opening.right - opening.left + 0.5,
            0.8 if opening.kind == "door" else 0.1,
        )
        for wall in room.walls
        for opening in wall.openings
    ]
    by_wall, free = partial(_by_wall, room, random), partial(_free_standing, room, random)
    uniform = random.uniform
    # Each piece, how it stands, its width and depth, and the gap that it keeps from the others.
    pieces: list[tuple[Piece, Callable[[float], Builder], float, float, float]] = [
        (furniture.sofa, by_wall, uniform(1.6, 2.3), uniform(0.82, 0.92), 0.1),
        (furniture.shelves, by_wall, uniform(0.8, 1.2), uniform(0.28, 0.36), 0.1),
        (furniture.dining_set, free, uniform(0.9, 1.5), uniform(1.42, 1.55), 0.45),
        (furniture.sideboard, by_wall, uniform(1.0, 1.6), uniform(0.4, 0.48), 0.3),
        (furniture.coffee_table, free, uniform(0.8, 1.1), uniform(0.45, 0.6), 0.4),
        (furniture.sofa, free, uniform(0.8, 0.9), 0.8, 0.4),
        (furniture.floor_lamp, by_wall, 0.4, 0.55, 0.1),
        (furniture.plant, by_wall, 0.6, 0.6, 0.1),
        (furniture.side_table, by_wall, 0.45, 0.5, 0.1),
        (furniture.pouffe, free, 0.45, 0.45, 0.3),
    ]
    covering = list(openings)
    for piece, stand, width, depth, gap in pieces:
        for _ in range(_TRIES):
            place = Footprint(stand(width), width, depth)
            points = place.points()
            inside = room.wall_distance(points).min() > 0.02
            apart = room.furniture_distance(points).min() > gap
            if inside and apart and _is_clear(points, openings):
                room.footprints.append(place)
                if light := piece(place, random):
                    room.lights.append(light)
                if piece is furniture.shelves:
                    covering.append(place)
                break
    _hang_pictures(room, covering, random)


def _by_wall(room: Room, random: Random, width: float) -> Builder:
    wall = room.walls[random.integers(len(room.walls))]
    return wall.frame.at(random.uniform(width / 2, wall.length - width / 2), 0.03)


def _free_standing(room: Room, random: Random, width: float) -> Builder:
    """Some way out from a wall, and as often as not turned."""
    turn = random.uniform(-0.8, 0.8) if random.random() < 0.6 else 0.0
    return _by_wall(room, random, width).at(0, random.uniform(0.1, 1.6), turn=turn)


def _is_clear(points: np.ndarray, taken: list[Footprint]) -> bool:
    return all(other.distance(points).min() > 0.05 for other in taken)


def _hang_pictures(room: Room, covering: list[Footprint], random: Random) -> None:
    wanted = len(covering) + random.integers(3, 6)
    for _ in range(_TRIES):
        width, height, bottom = random.uniform((0.35, 0.35, 1.25), (0.9, 0.7, 1.45))
        place = Footprint(_by_wall(room, random, width + 0.6), width, 0.01)
        if len(covering) < wanted and _is_clear(place.points(), covering):
            covering.append(place)
            picture = Opening("other", -width / 2, width / 2, bottom, bottom + height)
            frame = materials.METAL if random.random() < 0.5 else materials.wood(random)
            frame_around(place.frame, picture, 0.025, -0.03, 0, frame)
            panel(place.frame, picture, -0.012, materials.PICTURE)
