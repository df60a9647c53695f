from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from planargs.depth.poses import refine_poses
from planargs.scene.upright import upright


def test_exact_poses_are_left_alone(whole_room):
    assert refine_poses(whole_room.scene) is whole_room.scene


def test_rough_poses_come_closer_to_the_truth(whole_room):
    random, exact = np.random.default_rng(0), whole_room.scene
    views = []
    for view in exact.views:
        error = np.eye(4)
        error[:3, :3] = Rotation.from_rotvec(random.normal(0, np.radians(0.2), 3)).as_matrix()
        camera = replace(view.camera, camera_from_world=error @ view.camera.camera_from_world)
        views.append(replace(view, camera=camera))

    def median_turn(found):
        pairs = zip(found, exact.views, strict=True)
        return np.median(
            Rotation.from_matrix(
                [a.camera.rotation @ b.camera.rotation.T for a, b in pairs]
            ).magnitude()
        )

    assert median_turn(refine_poses(replace(exact, views=views)).views) < 0.6 * median_turn(views)


@pytest.mark.parametrize("turns", [0, 1], ids=["landscape", "portrait"])
def test_a_rolling_shutter_is_taken_out_of_the_photos(whole_room, turns):
    random, exact = np.random.default_rng(0), whole_room.scene
    views = []
    for view in exact.views:
        rays = view.camera.rays().reshape(-1, 3)
        turned = Rotation.from_rotvec(rays[:, 1:2] * (0, random.normal(0, 0.03), 0)).apply(rays)
        pixels = (turned / turned[:, 2:]) @ view.camera.intrinsics[:2].T - 0.5
        warp = pixels.reshape(*view.image.shape[:2], 2).astype(np.float32)
        views.append(replace(view, image=cv2.remap(view.image, warp, None, cv2.INTER_CUBIC)))
    views, true = (
        upright(replace(exact, views=[replace(view, turns=turns) for view in some])).views
        for some in (views, exact.views)
    )

    def difference(found):
        pairs = zip(found, true, strict=True)
        return np.mean([(a.image.astype(float) - b.image)[10:-10, 10:-10] ** 2 for a, b in pairs])

    assert difference(refine_poses(replace(exact, views=views)).views) < 0.5 * difference(views)
