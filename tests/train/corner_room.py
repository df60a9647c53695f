"""A tiny room that is ray-cast exactly: a blank wall ahead, a tiled floor, a striped side wall."""

import numpy as np

from planargs.geometry.camera import Camera
from planargs.geometry.frame import Frame
from planargs.geometry.plane import Plane
from planargs.render.views import RenderedView, render_views
from planargs.scene.gaussians import Gaussians
from planargs.scene.prior import Prior, ViewPrior
from planargs.scene.scene import Scene, View

WALL, FLOOR, SIDE = 1, 2, 3
PLANES = [
    Plane(np.array([0.0, 0, -1]), -2.0),
    Plane(np.array([0.0, -1, 0]), -0.6),
    Plane(np.array([1.0, 0, 0]), -1.0),
]


def camera_at(x: float, y: float) -> Camera:
    angle = 0.2 * x
    pose = np.eye(4)
    pose[[0, 0, 2, 2], [0, 2, 0, 2]] = np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)
    pose[:3, 3] = -pose[:3, :3] @ [x, y, 0]
    return Camera(80, 60, 64.0, 64.0, 40.0, 30.0, pose)


def exact_maps(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The depth and the label of each pixel."""
    rays = camera.world_rays()
    depths = np.stack(
        [-p.height_of(camera.centre) / np.minimum(rays @ p.normal, -1e-9) for p in PLANES]
    )
    return depths.min(axis=0).astype(np.float32), (depths.argmin(axis=0) + 1).astype(np.int16)


def photograph(camera: Camera) -> View:
    depth, label = exact_maps(camera)
    x, y, z = np.moveaxis(camera.unproject(depth), 2, 0)[..., None]
    paints = [
        np.array([0.7, 0.7, 0.6]) + 0 * x,
        np.array([0.5, 0.35, 0.3]) + 0.25 * np.tanh(3 * np.sin(12 * x) * np.sin(9 * z)),
        np.array([0.3, 0.4, 0.6]) + 0.2 * np.sin(20 * y),
    ]
    colour = np.choose(label[..., None] - 1, paints)
    return View("photo", camera, np.round(255 * colour).astype(np.uint8))


def exact_prior(camera: Camera, bow: float = 0.0) -> ViewPrior:
    """The truth, but for the blank wall, whose middle lies `bow` too deep."""
    depth, label = exact_maps(camera)
    normal = np.stack([plane.normal for plane in PLANES])[label - 1]
    wall, rays = label == WALL, camera.world_rays()
    for _ in range(4):
        x = camera.unproject(depth)[..., 0].clip(-1, 1)
        z = 2 + bow * np.cos(np.pi * x / 2) ** 2
        depth = np.where(wall, z / rays[..., 2], depth).astype(np.float32)
    normal[wall, 0] = -bow * np.pi / 2 * np.sin(np.pi * x[wall])
    normal = normal / np.linalg.norm(normal, axis=2, keepdims=True) @ camera.rotation.T
    return ViewPrior(depth, normal.astype(np.float32), np.ones_like(depth), label, label == WALL)


def sparse_points(count: int) -> np.ndarray:
    camera = camera_at(0, 0)
    points = camera.unproject(exact_maps(camera)[0]).reshape(-1, 3)
    return np.random.default_rng(0).choice(points, count, replace=False)


def corner_room(bow: float = 0.0) -> tuple[Scene, Prior]:
    cameras = [camera_at(x, y) for x in (-0.4, 0, 0.4) for y in (-0.15, 0.15)]
    views, held_out = [photograph(camera) for camera in cameras], [photograph(camera_at(0.15, 0))]
    scene = Scene(views, held_out, Frame(np.zeros(3), 1.0), sparse_points(400))
    return scene, Prior(PLANES, [exact_prior(camera, bow) for camera in cameras])


def held_out_render(gaussians: Gaussians, scene: Scene) -> RenderedView:
    return next(render_views(gaussians, [scene.held_out[0].camera], "cpu"))


def held_out_psnr(gaussians: Gaussians, scene: Scene) -> float:
    error = held_out_render(gaussians, scene).colour - scene.held_out[0].image / 255
    return float(-10 * np.log10(np.mean(error**2)))


def wall_bow(gaussians: Gaussians, scene: Scene) -> float:
    """How far the middle of the blank wall is drawn from where it is."""
    camera = scene.held_out[0].camera
    x, y, z = np.moveaxis(camera.unproject(held_out_render(gaussians, scene).depth), 2, 0)
    return float(np.abs(z - 2)[(np.abs(x) < 0.2) & (np.abs(y) < 0.4)].mean())
