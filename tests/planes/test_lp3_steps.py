from dataclasses import astuple

import numpy as np
import pytest
from shapes import camera_at, plane_depth

from planargs.geometry.plane import Plane
from planargs.planes.lp3.boxes import carried_boxes, filter_nested
from planargs.planes.lp3.carry import Sources
from planargs.planes.lp3.inspection import Guide, inspect_edges, inspect_normals
from planargs.planes.lp3.masks import Mask, clean_up
from planargs.scene.regions import Box, Regions

CAMERA = camera_at((0, 0, 0))
WALL = Plane(np.array([0.0, 0, -1]), -3)
SCREEN = Plane(np.array([0.0, 0, -1]), -1.5)
SIDE = Plane(np.array([-1.0, 0, 0]), -0.6)


def rectangle(left, top, right, bottom, name="wall"):
    pixels = np.zeros((120, 160), bool)
    pixels[top:bottom, left:right] = True
    return Mask(name, pixels)


def guide_of(camera, near, is_near):
    """WALL, and the plane `near` where `is_near` holds for the point on it."""
    depth = plane_depth(camera, near)
    front = is_near(camera.unproject(depth)) & (depth > 0)
    normal = np.where(front[..., None], near.normal, WALL.normal) @ camera.rotation.T
    return Guide(camera, np.where(front, depth, plane_depth(camera, WALL)), normal), front


def corner(camera=CAMERA):
    return guide_of(camera, SIDE, lambda points: points[..., 2] < 3)


def screened(camera=CAMERA):
    return guide_of(camera, SCREEN, lambda points: (np.abs(points[..., :2]) < 0.25).all(axis=-1))


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def test_edge_inspection_parts_parallel_planes_and_normals_do_not():
    guide, front = screened()
    everything = [rectangle(0, 0, 160, 120)]
    wall, screen = sorted(inspect_edges(everything, guide), key=lambda mask: -mask.area)
    assert overlap(wall.pixels, ~front) > 0.98 and overlap(screen.pixels, front) > 0.9
    assert len(inspect_normals(everything, guide)) == 1


def test_normal_inspection_parts_a_corner():
    guide, side = corner()
    everything = [rectangle(0, 0, 160, 120)]
    first, second = inspect_normals(everything, guide)
    assert (first.pixels == ~side).all() and (second.pixels == side).all()


def test_a_sliver_that_faces_another_way_is_dropped():
    guide, side = corner()
    [kept] = inspect_normals([rectangle(0, 0, 115, 120)], guide)
    assert side[:, :115].any() and (kept.pixels == ~side).all()


def test_where_no_depth_is_known_a_mask_stays():
    unknown, mask = (
        Guide(CAMERA, np.zeros((120, 160)), np.zeros((120, 160, 3))),
        rectangle(9, 9, 90, 70),
    )
    [kept] = inspect_normals(inspect_edges([mask], unknown), unknown)
    assert (kept.pixels == mask.pixels).all()


def test_clean_up():
    wall, door = rectangle(0, 0, 100, 120), rectangle(40, 0, 60, 120, "door")
    masks = clean_up([rectangle(2, 2, 30, 30), door, wall, rectangle(150, 0, 155, 5, "speck")])
    assert sorted((m.name, m.area) for m in masks) == [("door", 2400), *[("wall", 4800)] * 2]


def test_the_inner_of_nested_boxes_stays_but_walls_may_nest():
    inner, outer = (0.2, 0.2, 0.5, 0.5), (0.202, 0.1, 0.9, 0.9)
    boxes = [
        (Box("window", 0, 0, 1, 1), False),
        (Box("window", *outer), False),
        (Box("door", *outer), True),
        (Box("door", *inner, is_carried=True), True),
        (Box("window", *inner), True),
        (Box("white walls", *outer), True),
        (Box("white walls", *inner), True),
        (Box("white walls", *inner), False),
    ]
    assert [box.is_kept for box in filter_nested([b for b, _ in boxes])] == [k for _, k in boxes]


@pytest.mark.parametrize("size", [(160, 120), (100, 140)])
def test_masks_are_carried_by_the_poses_and_not_through_what_hides_them(size):
    source = camera_at((-0.4, 0.1, 0.2), (0.05, -0.2, 0.1))
    target = camera_at((0.5, -0.1, -0.3), (-0.05, 0.2, -0.2), *size)
    (seen, seen_screen), (guide, screen) = screened(source), screened(target)
    regions = Regions(1 + seen_screen.astype(np.int16), ["wall", "screen"])
    carried = {m.name: m.pixels for m in Sources({0: regions}, [seen, guide]).masks_in(1)}
    points = target.unproject(guide.depth)
    crossing = source.centre + (points - source.centre) * (1.5 - 0.2) / (3 - 0.2)
    hidden = (np.abs(crossing[..., :2]) < 0.25).all(axis=-1) & ~screen
    assert hidden.mean() > 0.03
    assert overlap(carried["screen"], screen) > 0.95
    assert overlap(carried["wall"], source.sees(points) & ~screen & ~hidden) > 0.98


def test_only_what_a_view_lacks_gets_a_carried_box():
    wall, door = rectangle(0, 0, 80, 120), rectangle(96, 30, 120, 90, "door")
    [box] = carried_boxes([wall, door, door], rectangle(0, 0, 75, 120).pixels)
    assert astuple(box) == ("door", 0.6, 0.25, 0.75, 0.75, True, True)
