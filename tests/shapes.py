"""Cameras and exact pictures that several tests share."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.transform import Rotation

from planargs.geometry.camera import Camera


def camera_at(centre, turn=(0, 0, 0), width=160, height=120):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    pose[:3, 3] = -pose[:3, :3] @ np.array(centre, float)
    return Camera(width, height, 0.9 * width, 0.92 * width, 0.48 * width, 0.53 * height, pose)


def plane_depth(camera, plane):
    return (-plane.height_of(camera.centre) / (camera.world_rays() @ plane.normal)).astype(
        np.float32
    )


def speckled_grey(points):
    """A fixed random paint, from the x and y of world points."""
    paint = gaussian_filter(np.random.default_rng(0).normal(size=(256, 256)), 1.5, mode="wrap")
    places = np.moveaxis(points[..., :2], -1, 0) * 60
    return np.clip(128 + 200 * map_coordinates(paint, places, mode="grid-wrap"), 0, 255)
