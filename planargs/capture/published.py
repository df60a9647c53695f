"""The priors that the published PlanarGS code leaves in a scene."""

from pathlib import Path

import numpy as np

from planargs.capture.data import Capture
from planargs.capture.lens import Lens
from planargs.capture.maps import for_each_map, read_map
from planargs.core.errors import PlanargsError
from planargs.core.files import read_json
from planargs.geometry.camera import Camera
from planargs.scene.estimate import Estimate, Estimates, with_paper_confidence
from planargs.scene.regions import Regions
from planargs.scene.scene import Scene

_MOST_PIXELS = 350_000
_MOST_REGIONS = 1000


def read_published_depth(folder: Path, capture: Capture, scene: Scene) -> Estimates:
    """Depth in the working frame. Confidence is the view's weight g inside the mask M."""
    weights_path = folder / "depth_weights.json"
    weights = read_json(weights_path)

    def read(path: Path, lens: Lens, camera: Camera) -> tuple[Estimate, float]:
        camera = camera.limited_to(_MOST_PIXELS)
        for beside in (folder / kind / path.name for kind in ("resized_confs", "prior_normal")):
            if not beside.is_file():
                raise PlanargsError(f"{beside} is missing. Restore it, or remove {path} too.")
        depth = read_map(path, lens, camera) / np.float32(scene.frame.unit)
        confidence = read_map(folder / "resized_confs" / path.name, lens, camera)
        normal = read_map(folder / "prior_normal" / path.name, lens, camera, channels=3)
        if not depth.shape == confidence.shape == normal.shape[:2]:
            raise PlanargsError(f"{folder}: the three maps named {path.name} differ in size.")
        weight = weights.get(path.stem) if isinstance(weights, dict) else None
        if not (isinstance(weight, int | float) and 0 <= weight <= 1):
            raise PlanargsError(f'{weights_path} has no weight from 0 to 1 for "{path.stem}".')
        known = (depth > 0) & np.isfinite(depth + confidence + normal.sum(axis=2))
        normal = np.where(known[..., None], normal, 0)
        estimate = Estimate(np.where(known, depth, 0), np.where(known, confidence, 0), normal)
        return estimate, weight

    maps = for_each_map(folder / "aligned_depth", capture, scene, read, "Reading depth maps")
    estimates = {view: estimate for view, (estimate, _) in maps.items()}
    return with_paper_confidence(estimates, {view: weight for view, (_, weight) in maps.items()})


def read_published_masks(folder: Path, capture: Capture, scene: Scene) -> list[Regions]:
    def read(path: Path, lens: Lens, camera: Camera) -> Regions:
        label = read_map(path, lens, camera.limited_to(_MOST_PIXELS))
        if not np.isin(label, np.arange(_MOST_REGIONS + 1)).all():
            raise PlanargsError(f"{path} must hold whole numbers from 0 to {_MOST_REGIONS}.")
        return Regions(label.astype(np.int16), [""] * int(label.max()))

    found = for_each_map(folder, capture, scene, read, "Reading plane masks")
    empty = Regions(np.zeros((1, 1), np.int16), [])
    return [found.get(view, empty) for view in range(len(scene.views))]
