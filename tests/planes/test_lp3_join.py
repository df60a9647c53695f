import numpy as np
import pytest
from scipy.ndimage import binary_erosion
from shapes import camera_at, plane_depth

from planargs.geometry.plane import Plane
from planargs.planes.lp3.join import join_regions, name_by_regions
from planargs.planes.support import Candidate
from planargs.scene.prior import MeasuredDepth, Prior, ViewPrior
from planargs.scene.regions import Regions

CAMERAS = [camera_at((x, 0.1 * x, 0), (0, 0.1 * x, 0)) for x in (-0.3, 0, 0.3)]
WALL = Plane(np.array([0.0, 0, -1]), -2.5)
OBLIQUE = Plane(np.array([0.6, 0, -0.8]), -2)


def panel(plane, bulge=0.0, blank=False, outliers=0.0):
    """A region on the plane in each view, at twice the size of its noisy depth."""
    random, regions, measured = np.random.default_rng(0), [], []
    for camera in CAMERAS:
        depth = plane_depth(camera, plane)
        x, y, _ = np.moveaxis(camera.unproject(depth), -1, 0)
        inside = (np.abs(x) < 0.7) & (np.abs(y) < 0.6)
        depth += random.normal(0, 0.004, depth.shape) - bulge * np.cos(2.2 * x) * np.cos(2.6 * y)
        depth *= 1 - 0.3 * (random.random(depth.shape) < outliers)
        known = inside & ~(blank & binary_erosion(inside, iterations=2))
        measured.append(MeasuredDepth(depth * known, known.astype(np.float32)))
        regions.append(Regions(inside.repeat(2, 0).repeat(2, 1).astype(np.int16), [""]))
    return regions, CAMERAS, measured, np.eye(3)


@pytest.mark.parametrize("plane", [WALL, OBLIQUE])
@pytest.mark.parametrize("blank", [False, True])
def test_a_flat_region_gives_one_plane_for_all_views(plane, blank):
    regions, *rest = panel(plane, blank=blank, outliers=0.1)
    [found], hints = join_regions([], regions, *rest)
    assert found.plane.normal @ plane.normal > np.cos(np.radians(0.3))
    assert abs(found.plane.offset - plane.offset) < 0.01
    for hint, own in zip(hints, regions, strict=True):
        assert (hint.label == own.label[::2, ::2]).all()
        assert ((hint.gain > 0) == (hint.label > 0)).all()


def test_a_region_that_bulges_is_dropped():
    known = Candidate(WALL, [], np.array([(0, 0, 2.5)]))
    candidates, hints = join_regions([known], *panel(WALL, bulge=0.4))
    assert candidates == [known]
    assert not any(hint.label.any() for hint in hints)


def test_a_plane_that_geometry_found_is_not_proposed_again():
    corners = np.array([(x, y, 2.5) for x in (-1, 1) for y in (-1, 1)])
    known = [Candidate(plane, [corners], np.zeros((0, 3))) for plane in (OBLIQUE, WALL)]
    candidates, hints = join_regions(known, *panel(WALL))
    assert candidates == known
    assert all(set(np.unique(hint.label)) == {0, 2} for hint in hints)


def test_regions_without_depth_propose_nothing():
    regions, cameras, measured, axes = panel(WALL)
    nothing = [MeasuredDepth(0 * m.depth, 0 * m.confidence) for m in measured]
    assert join_regions([], regions, cameras, nothing, axes) == ([], [])
    _, hints = join_regions([], regions, cameras, [nothing[0], *measured[1:]], axes)
    assert [hint.label.any() for hint in hints] == [False, True, True]


@pytest.mark.parametrize(
    ("shares", "name"),
    [
        ({"blackboard": 6}, "blackboard"),
        ({"door": 2}, "other"),
        ({"door": 2, "wall": 5}, "wall"),
        ({"wooden floor": 10}, "other"),
        ({"floor": 6, "door": 4}, "door"),
        ({"": 10}, "other"),
        ({}, "other"),
    ],
)
def test_names_go_by_vote(shares, name):
    ones = np.ones((20, 30), np.float32)
    view = ViewPrior(2 * ones, ones[..., None] * WALL.normal, ones, ones.astype(np.int16), ones > 0)
    prior = Prior([WALL], [view], up=np.array([0.0, -1, 0]))
    label = np.zeros((4, 10), np.int16)
    label[:, : sum(shares.values())] = np.repeat(1 + np.arange(len(shares)), [*shares.values()])
    assert name_by_regions(prior, [Regions(label, list(shares))]).planes[0].label == name
