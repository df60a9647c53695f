import numpy as np
import pytest
from numpy.testing import assert_allclose
from shapes import camera_at, plane_depth

from planargs.core.errors import PlanargsError
from planargs.fusion.tsdf import DepthView, fuse
from planargs.geometry.plane import Plane
from planargs.geometry.raycast import Raycaster

CAMERA = camera_at((0.1, 0.2, 0))


def view_of(depth, trust=1.0, colour=(200, 100, 50)):
    depth = np.broadcast_to(np.float32(depth), (120, 160))
    return DepthView(CAMERA, depth, np.full_like(depth, trust), np.full((120, 160, 3), colour))


@pytest.mark.parametrize("degrees", [0, 30, 50])
def test_a_plane_comes_out_in_place_whole_coloured_and_facing_the_camera(degrees):
    plane = Plane(np.array([0, -np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))]), -1.2)
    mesh = fuse([view_of(plane_depth(CAMERA, plane))], 0.02, 0.02, "")
    assert np.percentile(abs(plane.height_of(mesh.vertices)), 99) < 0.003
    assert (mesh.area_vectors() @ plane.normal >= 0).all()
    assert_allclose(np.median(mesh.colours, axis=0), (200, 100, 50))
    assert (Raycaster(mesh.vertices, mesh.faces).view(CAMERA).face[8:-8, 8:-8] >= 0).mean() > 0.99


def test_the_surface_lies_at_the_weighted_mean():
    mesh = fuse([view_of(2.0, trust=3), view_of(2.02, trust=1)], 0.02, 0.1, "")
    assert np.median(mesh.vertices[:, 2]) == pytest.approx(2.005, abs=1e-3)


def test_a_floater_that_other_views_see_through_is_removed_and_leaves_no_colour():
    depth = np.full((120, 160), 2.0)
    depth[50:70, 70:90] = 1.6
    assert fuse([view_of(depth)], 0.02, 0.1, "").vertices[:, 2].min() < 1.61
    assert (
        fuse([view_of(depth), view_of(2.0), view_of(2.0)], 0.02, 0.1, "").vertices[:, 2].min()
        > 1.99
    )


@pytest.mark.parametrize("view", [view_of(0.0), view_of(2.0, trust=0.01)])
def test_too_little_evidence_gives_an_empty_mesh(view):
    assert len(fuse([view], 0.02, 0.1, "").faces) == 0


def test_a_grid_too_large_for_memory_is_refused():
    camera = camera_at((0, 0, 0), width=1200, height=900)
    depth = np.random.default_rng(0).uniform(2, 9, (900, 1200))
    with pytest.raises(PlanargsError, match="too fine"):
        fuse([DepthView(camera, depth, depth, np.zeros((900, 1200, 3)))], 0.002, 0.1, "")
