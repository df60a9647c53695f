"""The PLY layout of 3D Gaussian Splatting, which splat viewers read."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from plyfile import PlyData, PlyElement

from planargs.core.files import atomic_path
from planargs.geometry.frame import Frame
from planargs.scene.gaussians import Gaussians


def write_splats(path: Path, gaussians: Gaussians, frame: Frame) -> None:
    """Write the Gaussians in the input's frame, less its `float32_offset`.

    Gaussians that are not finite are left out, since one is enough to blank a viewer.
    """
    offset = frame.float32_offset
    comments = [] if frame.fits_float32 else ["offset {!r} {!r} {!r}".format(*offset.tolist())]
    rotations = gaussians.rotations.copy()
    rotations[~rotations.any(axis=1), 0] = 1
    columns = {
        **_named(["x", "y", "z"], frame.to_input(gaussians.positions) - offset),
        **_named(["nx", "ny", "nz"], np.zeros_like(gaussians.positions)),
        **_numbered("f_dc", gaussians.harmonics[:, 0]),
        # All of red's coefficients come first, then green's, then blue's.
        **_numbered("f_rest", np.hstack(list(gaussians.harmonics[:, 1:].transpose(2, 0, 1)))),
        "opacity": gaussians.opacity_logits,
        **_numbered("scale", gaussians.log_scales + np.log(frame.unit)),
        **_numbered("rot", rotations / np.linalg.norm(rotations, axis=1, keepdims=True)),
    }
    table = np.stack(list(columns.values()), axis=1, dtype=np.float32)
    rows = unstructured_to_structured(table[np.isfinite(table).all(axis=1)], names=list(columns))
    with atomic_path(path) as partial:
        vertices = PlyElement.describe(rows, "vertex")
        PlyData([vertices], byte_order="<", comments=comments).write(partial)


def _named(names: list[str], values: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(names, values.T, strict=True))


def _numbered(prefix: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{prefix}_{index}": column for index, column in enumerate(values.T)}
