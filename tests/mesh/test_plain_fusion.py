"""The paper's fusion: every view counts the same, whatever its prior and its distance."""

from dataclasses import replace

import numpy as np
import pytest
from train.corner_room import camera_at, corner_room, photograph

from planargs.core.errors import PlanargsError
from planargs.mesh.settings import MeshSettings
from planargs.mesh.surface import final_mesh

SCENE, PRIOR = corner_room()


def fused_wall(walls, distances, confidences, fusion):
    """The depths in a wall that each view sees at its own place, from its own distance."""
    views, priors = [], []
    for wall, distance, confidence in zip(walls, distances, confidences, strict=True):
        camera = camera_at(0, 0)
        camera.camera_from_world[2, 3] = distance - wall
        views.append(replace(photograph(camera_at(0, 0)), camera=camera))
        priors.append(replace(PRIOR.views[0], confidence=np.full((60, 80), confidence)))
    depths = [np.full((60, 80), distance, np.float32) for distance in distances]
    scene, prior = replace(SCENE, views=views), replace(PRIOR, views=priors)
    vertices = final_mesh(scene, prior, depths, MeshSettings(fusion=fusion)).vertices
    return vertices[np.abs(vertices[:, :2]).max(axis=1) < 0.3, 2]


def test_two_walls_within_four_voxels_meet_halfway():
    arguments = [2.0, 2.07], [1.0, 3.0], [1.0, 0.0]
    assert np.abs(fused_wall(*arguments, "plain") - 2.035).max() < 1e-3
    assert np.abs(fused_wall(*arguments, "weighted") - 2).max() < 1e-3


def test_a_view_that_sees_through_a_wall_counts_as_one_of_many():
    # Three views' distances, in truncations, balance the fourth's 1 at a third of 0.08 behind.
    depths = fused_wall([2.0, 2, 2, 3], [2.0] * 4, [1.0] * 4, "plain")
    assert depths.min() == pytest.approx(2 + 0.08 / 3, abs=1e-3)


def test_an_unknown_fusion_is_named():
    with pytest.raises(PlanargsError, match="fusion"):
        MeshSettings(fusion="fancy")
