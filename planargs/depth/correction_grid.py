"""The grid of nodes that holds one view's correction, and that gives way at its edges."""

import cv2
import numpy as np
from jaxtyping import Float, Int

from planargs.depth.samples import Samples
from planargs.geometry.camera import Camera
from planargs.scene.prior import MeasuredDepth
from planargs.simd.compiler import kernel

SIDE = 32
NODES = SIDE * SIDE
# A step in log depth, between neighbouring pixels, that the slopes on both sides do not explain.
_JUMP = 0.005
_LEAST_BOND = 0.2
# Matching gives the background, this share of the width around a nearer thing, that thing's depth.
_HALO = 0.02
_NEARER = 0.92


class Grid:
    def __init__(self, camera: Camera, aligned: MeasuredDepth):
        self.camera, self._aligned = camera, aligned
        self.rows, self.columns = (
            ((np.arange(SIDE) + 0.5) * size / SIDE).astype(int) for size in aligned.depth.shape
        )
        at = np.ix_(self.rows, self.columns)
        self.depth, self.rays = aligned.depth[at], camera.world_rays()[at]
        self._median = np.median(self.depth[self.depth > 0]) if self.depth.any() else 1.0

    def relative(self, depth: np.ndarray) -> np.ndarray:
        """In units of the view's median depth, and 1 in the holes."""
        return np.where(depth > 0, depth / self._median, 1)

    def points(self) -> Float[np.ndarray, "node 3"]:
        return self.camera.centre + (self.rays * self.depth[..., None]).reshape(-1, 3)

    def bonds(self) -> tuple[Float[np.ndarray, "side side"], Float[np.ndarray, "side side"]]:
        """From 0 to 1, how firmly each node holds the next one to the right, and below."""
        across, down = self._summed_jumps()
        at = np.ix_(self.rows, self.columns)
        right, below = (
            _LEAST_BOND + 1 / (1 + np.diff(jumps[at], axis=axis, append=np.inf) ** 2)
            for axis, jumps in ((1, across), (0, down))
        )
        right[:, -1] = below[-1] = 0
        return right, below

    def targets(self, samples: Samples) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, " n"]]:
        """The node that each sample bears on, and the change of log depth that it asks for."""
        whole = self._aligned.depth
        window = np.ones((2 * round(_HALO * self.camera.width) + 1,) * 2, np.uint8)
        nearest = cv2.erode(np.where(whole > 0, whole, np.inf), window).ravel()[samples.pixel]
        depth = whole.ravel()[samples.pixel]
        known = (depth > 0) & (nearest > _NEARER * depth)
        nodes, weights = self._blend(samples.pixel[known])
        strongest = nodes[np.arange(len(nodes)), weights.argmax(axis=1)]
        return strongest, np.log(samples.depth[known] / depth[known])

    def spread(self, values: Float[np.ndarray, " node"]) -> Float[np.ndarray, "height width"]:
        nodes, weights = self._blend(np.arange(self._aligned.depth.size))
        return np.einsum("pk,pk->p", values[nodes], weights).reshape(self._aligned.depth.shape)

    def _blend(self, pixel: Int[np.ndarray, " pixel"]) -> tuple[np.ndarray, np.ndarray]:
        across, down = self._summed_jumps()
        return _blend(pixel, self.rows, self.columns, across, down, self.depth)

    def _summed_jumps(self) -> tuple[np.ndarray, np.ndarray]:
        """Running sums along rows and along columns, so that a difference spans any stretch."""
        log_depth = np.log(np.maximum(self._aligned.depth, 1e-3))
        return _row_jumps(log_depth), np.ascontiguousarray(_row_jumps(log_depth.T).T)


def unexplained(values: Float[np.ndarray, "*row column"]) -> Float[np.ndarray, "*row column"]:
    """How far each value lies outside those two places to its left and right."""
    columns = np.arange(values.shape[-1])
    before, after = (values.take(columns + step, -1, mode="clip") for step in (-2, 2))
    return np.abs(values - np.clip(values, np.minimum(before, after), np.maximum(before, after)))


def _row_jumps(log_depth: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "height width"]:
    jumps = unexplained(np.diff(log_depth, axis=1, prepend=log_depth[:, :1]))
    noise = 3 * np.median(jumps[::4])
    return np.cumsum(np.maximum(jumps - noise, 0) / _JUMP, axis=1)


@kernel
def _blend(
    pixels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    node_depth: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The four nodes around each pixel, and bilinear weights that fade beyond a jump."""
    height, width = across.shape
    nodes, weights = np.empty((len(pixels), 4), np.int32), np.empty((len(pixels), 4), np.float32)
    for i in range(len(pixels)):
        y, x = divmod(pixels[i], width)
        v = min(max((y + 0.5) * SIDE / height - 0.5, 0), SIDE - 1.001)
        u = min(max((x + 0.5) * SIDE / width - 0.5, 0), SIDE - 1.001)
        total = 0.0
        for corner in range(4):
            row, column = int(v) + corner // 2, int(u) + corner % 2
            b, a = rows[row], columns[column]
            jumps = min(
                abs(across[y, x] - across[y, a]) + abs(down[y, a] - down[b, a]),
                abs(down[y, x] - down[b, x]) + abs(across[b, x] - across[b, a]),
            )
            nearness = (1.01 - abs(v - row)) * (1.01 - abs(u - column))
            nodes[i, corner] = row * SIDE + column
            weights[i, corner] = nearness * (1e-6 + (node_depth[row, column] > 0)) / (1 + jumps**2)
            total += weights[i, corner]
        for corner in range(4):
            weights[i, corner] /= total
    return nodes, weights
