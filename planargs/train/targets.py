"""What a render is compared with: a view's photo and prior, on the training device."""

import math

import numpy as np
import torch
from jaxtyping import Bool, Float, Int64, UInt8
from torch import Tensor
from torch.nn.functional import interpolate

from planargs.geometry.camera import Camera
from planargs.geometry.plane import Plane
from planargs.scene.masked import cleared
from planargs.scene.masks import mask_at
from planargs.scene.prior import ViewPrior
from planargs.scene.scene import View
from planargs.train.surface_loss import SurfaceTarget

LATTICE_PIXELS = 20_000
"""The surface terms look at no more than about this many pixels in a step."""


def resized_photo(view: View, camera: Camera) -> UInt8[Tensor, "3 height width"]:
    photo = torch.tensor(view.image).permute(2, 0, 1)[None]
    size = camera.height, camera.width
    return interpolate(photo, size, mode="bilinear", antialias=True)[0].contiguous()


class ViewTarget:
    def __init__(self, view: View, prior: ViewPrior, planes: list[Plane], device: str):
        self.view = view
        self.is_wholly_masked = view.mask is not None and not view.mask.any()
        self._device = device
        self._photo = torch.empty(3, 0, 0)
        self._mask: Tensor | None = None
        prior = cleared(view, prior)
        # Only this view's planes are kept, so a step costs the same however many the scene has.
        used = np.flatnonzero(np.bincount(prior.label.ravel())[1:])
        renumbered = np.zeros(len(planes) + 1, np.int16)
        renumbered[used + 1] = np.arange(len(used)) + 1
        maps = vars(prior) | {"label": renumbered[prior.label]}
        self._maps = {name: torch.from_numpy(m).to(device) for name, m in maps.items()}
        own_planes = _in_camera_frame([planes[index] for index in used], view.camera)
        self._planes = torch.from_numpy(own_planes).to(device)
        self._prior_camera = view.camera.sized_like(prior.depth)

    def photo(
        self, camera: Camera
    ) -> tuple[UInt8[Tensor, "3 height width"], Bool[Tensor, "height width"] | None]:
        """The photo at the size of `camera`, black where masked, and its mask if it has one.

        Only the latest size is kept.
        """
        if self._photo.shape[1:] != (camera.height, camera.width):
            self._photo = resized_photo(self.view, camera).to(self._device)
            if self.view.mask is not None:
                self._mask = torch.from_numpy(mask_at(self.view, camera)).to(self._device)
                self._photo *= self._mask
        return self._photo, self._mask

    def on_lattice(
        self, camera: Camera, random: np.random.Generator
    ) -> tuple[SurfaceTarget, Int64[Tensor, "height width"]]:
        """The prior on a randomly shifted lattice, and the pixels of `camera` that lie there."""
        own = self._prior_camera
        stride = math.ceil(math.sqrt(own.width * own.height / LATTICE_PIXELS))
        top, left = random.integers(stride, size=2).tolist()
        maps = {name: m[top::stride, left::stride] for name, m in self._maps.items()}
        y = torch.arange(top, own.height, stride, device=self._device)[:, None]
        x = torch.arange(left, own.width, stride, device=self._device)
        # A prior's pixel may cover several of the render's, and each gets its turn.
        down, across = random.uniform(0.01, 0.99, size=2).tolist()
        rows = ((y + down) * (camera.height / own.height)).long()
        columns = ((x + across) * (camera.width / own.width)).long()
        return self._target(maps, own, x, y), rows * camera.width + columns

    def at_every_pixel(self, camera: Camera) -> SurfaceTarget:
        """The prior at the size of `camera`, each pixel taking the nearest of the prior's."""
        own, maps = self._prior_camera, self._maps
        y = torch.arange(camera.height, device=self._device)[:, None]
        x = torch.arange(camera.width, device=self._device)
        if (own.width, own.height) != (camera.width, camera.height):
            rows = ((y + 0.5) * (own.height / camera.height)).long()
            columns = ((x + 0.5) * (own.width / camera.width)).long()
            maps = {name: m[rows, columns] for name, m in maps.items()}
        return self._target(maps, camera, x, y)

    def _target(
        self, maps: dict[str, Tensor], camera: Camera, x: Tensor, y: Tensor
    ) -> SurfaceTarget:
        """`maps` hold the prior at the columns `x` and the rows `y` of `camera`."""
        slopes = (
            (x + 0.5 - camera.cx) / camera.fx,
            (y + 0.5 - camera.cy) / camera.fy,
            x.new_ones(()),
        )
        return SurfaceTarget(
            rays=torch.stack(torch.broadcast_tensors(*slopes)),
            depth=maps["depth"].float().contiguous(),
            normal=maps["normal"].permute(2, 0, 1).float().contiguous(),
            confidence=maps["confidence"].float().contiguous(),
            label=maps["label"].long(),
            low_texture=maps["low_texture"].contiguous(),
            planes=self._planes,
        )


def _in_camera_frame(planes: list[Plane], camera: Camera) -> Float[np.ndarray, "3 label"]:
    coefficients = np.zeros((3, len(planes) + 1), np.float32)
    for label, plane in enumerate(planes, start=1):
        height = float(plane.height_of(camera.centre))
        if abs(height) > 1e-6:
            coefficients[:, label] = camera.rotation @ plane.normal / -height
    return coefficients
