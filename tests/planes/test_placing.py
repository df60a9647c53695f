from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from scipy.special import ndtr
from shapes import camera_at

from planargs.geometry.plane import Plane
from planargs.planes.lines import triangulate_lines
from planargs.planes.outlines import Outline, joined
from planargs.planes.placing import place_planes
from planargs.planes.segments import Segments, find_segments, sharpen_axes
from planargs.planes.support import Candidate
from planargs.planes.survey import CELL, Survey
from planargs.scene.scene import View

AXES = Rotation.from_rotvec([0.1, -0.3, 0.05]).as_matrix()
FACING = np.array([0, 0, -1.0])


@pytest.mark.parametrize(("blur", "is_sharp"), [(0.4, True), (3.0, False)])
def test_an_edge_is_found_to_a_fraction_of_a_pixel(blur, is_sharp):
    camera = camera_at((1, 2, 3), (0.2, 0.1, 0))
    y, x = np.indices((120, 160)) + 0.5
    grey = 100 + 60 * ndtr((0.96 * x + 0.28 * y - 90.3) / blur)
    found = find_segments(View("", camera, np.dstack([grey.round().astype(np.uint8)] * 3)))
    pixels = camera.project(found.eye + found.ends)[0]
    longest = np.ptp(pixels[..., 1], axis=1).argmax()
    assert_allclose(pixels[longest] @ (0.96, 0.28), 90.3, atol=0.15 if is_sharp else 1)
    assert found.sharp[longest] == is_sharp


def test_a_photo_without_edges_gives_no_lines_and_leaves_the_axes():
    camera = camera_at((0, 0, 0))
    found = [find_segments(View("", camera, np.full((120, 160, 3), 128, np.uint8)))]
    assert_allclose(sharpen_axes(AXES, found), AXES)
    assert len(triangulate_lines(found, [camera], AXES)[0].ends) == 0


def seen_lines():
    """Lines along the axes, and their exact segments in nine views."""
    random = np.random.default_rng(0)
    middles = random.uniform((-1, -1, 2.5), (1, 1, 3.5), (18, 3))
    ends = middles[:, None] + np.array([-0.3, 0.3])[:, None] * AXES[np.arange(18) % 3, None]
    cameras = [camera_at((x, y, 0)) for x in (-0.5, 0, 0.5) for y in (-0.4, 0, 0.4)]
    rays = [ends - camera.centre for camera in cameras]
    segments = [
        Segments(camera.centre, ray / np.linalg.norm(ray, axis=2)[..., None], np.ones(18, bool))
        for camera, ray in zip(cameras, rays, strict=True)
    ]
    return ends, cameras, segments


def test_edges_turn_rough_axes_right():
    rough = Rotation.from_rotvec(np.radians([0.6, -0.7, 0.4])).apply(AXES)
    assert_allclose(sharpen_axes(rough, seen_lines()[2]), AXES, atol=3e-4)


def test_lines_are_placed_where_they_are():
    ends, cameras, segments = seen_lines()
    for lines in triangulate_lines(segments, cameras, AXES):
        assert len(lines.segment) >= 12
        assert_allclose(lines.ends, ends[lines.segment], atol=0.01)


def rectangle(width, height, z, label, weight):
    """The outline of an upright rectangle about the z axis."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * (width / 2, height / 2)
    flat = np.linspace(corners[:-1], corners[1:], 10, endpoint=False).reshape(-1, 2)
    points = np.column_stack([flat, np.full(40, z)])
    along = np.tile(np.eye(3)[[0, 1, 0, 1]], (10, 1))
    return Outline(points, along, 0 * points, np.full(40, weight), np.full(40, label))


def sheet(width, height, z):
    return (
        np.mgrid[-width / 2 : width / 2 : CELL, -height / 2 : height / 2 : CELL, z : z + 0.5]
        .reshape(3, -1)
        .T
    )


def test_a_wall_moves_back_from_its_curtain_and_leaves_a_recessed_door_alone():
    # The wall is at z = 3. Stereo found it twice, at a picture and at a curtain.
    sheets = [sheet(3, 2.5, 2.92), sheet(2, 2.5, 2.96), sheet(0.9, 2, 3.06)]
    candidates = [Candidate(Plane(FACING, -s[0, 2]), [s], s[:20]) for s in sheets]
    outline = joined(
        [
            rectangle(0.4, 2, 2.92, label=1, weight=0.3),
            rectangle(4, 2.5, 3, label=1, weight=0.05),
            rectangle(4, 2.5, 3, label=2, weight=0.05),
            rectangle(0.9, 2, 3.06, label=3, weight=0.1),
        ]
    )
    labels = np.repeat([1, 2, 3], [len(s) for s in sheets])
    survey = Survey(outline, np.vstack(sheets), labels, labels > 0, labels < 0)
    placed, new_label = place_planes(candidates, survey, np.eye(3))
    offsets = [placed[label - 1].plane.offset for label in new_label[1:]]
    assert_allclose(offsets, [-3, -3, -3.06], atol=0.004)
    assert new_label[0] == 0 and new_label[1] == new_label[2]
    assert sorted(len(c.patches) for c in placed) == [0, 0, 1, 2]


@pytest.mark.parametrize(("pierced", "offset"), [(False, -3), (True, -2.95)])
def test_a_plane_that_views_see_through_is_not_placed(pierced, offset):
    cells = sheet(2, 2, 2.95)
    labels = np.ones(len(cells), int)
    survey = Survey(rectangle(2, 2, 3, 1, 0.1), cells, labels, labels > 0, labels == pierced)
    (kept,), _ = place_planes(
        [Candidate(Plane(FACING, -2.95), [cells], cells[:0])], survey, np.eye(3)
    )
    assert kept.plane.offset == pytest.approx(offset, abs=0.004)


@pytest.mark.parametrize("degrees", [2.5, 3.5])
def test_a_wall_that_is_a_little_out_of_square_stays_so(degrees):
    turn, centre = Rotation.from_euler("y", degrees, degrees=True), np.array([0, 0, 3.0])
    cells, normal = turn.apply(sheet(4, 2.5, 0)) + centre, turn.apply(FACING)
    square = rectangle(4, 2.5, 0, label=1, weight=0.1)
    outline = replace(square, points=turn.apply(square.points) + centre)
    labels = np.ones(len(cells), int)
    survey = Survey(outline[outline.directions[:, 1] > 0], cells, labels, labels > 0, labels < 0)
    wall = Candidate(Plane(normal, normal @ centre), [cells], cells[:0])
    (kept,), _ = place_planes([wall], survey, np.eye(3))
    assert_allclose(kept.plane.height_of(cells), 0, atol=0.004)


def test_a_parallel_wall_in_another_room_keeps_its_place():
    sheets = [sheet(3, 2.5, 3), sheet(2.5, 2.5, 3.09) + np.array([8, 0, 0])]
    labels = np.repeat([1, 2], [len(s) for s in sheets])
    survey = Survey(rectangle(3, 2.5, 3, 1, 0.1), np.vstack(sheets), labels, labels > 0, labels < 0)
    walls = [Candidate(Plane(FACING, -s[0, 2]), [s], s[:0]) for s in sheets]
    placed, _ = place_planes(walls, survey, np.eye(3))
    assert_allclose([c.plane.offset for c in placed], [-3, -3.09], atol=0.004)
