"""Simulate learned depth from a scene's truth, and print the F1 that planargs makes of it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import tyro

from planargs import api
from planargs.capture.capture import read_capture
from planargs.capture.lens import Lens
from planargs.depth.images import shrink
from planargs.evaluate.mesh_file import read_mesh
from planargs.fusion.tsdf import DepthView, fuse
from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.mesh.clean import clean
from planargs.mesh.settings import MeshSettings
from planargs.pipeline.job import SCENE_FILE
from planargs.scene.mesh import Mesh, write_mesh
from planargs.scene.scene import Scene, load_scene
from planargs.synthetic.warped_depth import Distortion, TrueView, true_views, warped_depth

Kind = Literal["learned", "exact", "noise"]
_PIXELS = 64_000


def measure_depth(
    scene: tyro.conf.Positional[Path],
    kinds: tuple[Kind, ...] = ("learned", "exact", "noise"),
    distortion: Distortion = Distortion(),  # noqa: B008
    seed: int = 0,
    train: bool = False,
    keep: Path | None = None,
) -> None:
    """Write simulated depth maps into folders, and score `--depth FOLDER` on each.

    Args:
        scene: A scene folder with a truth/ folder. Nothing is written to it.
        kinds: The maps to try: warped truth, truth in whole millimetres, or uniform noise.
        distortion: How the learned maps are spoiled.
        seed: Of the distortion and the noise.
        train: Score the trained mesh, and not the fused prior.
        keep: A folder to keep the maps and the results in.
    """
    with TemporaryDirectory() as temporary:
        work = (keep or Path(temporary)).resolve()

        def report(name: str, mesh: Path) -> None:
            print(f"| {name} | {api.compare_meshes(mesh, scene / 'truth')['f1']:.1f} |", flush=True)

        def reconstruct(name: str, depth: str | Path, stereo: bool) -> None:
            source: Literal["splats", "prior"] = "splats" if train else "prior"
            made = api.mesh(scene, source, out=work / "output", depth=depth, stereo=stereo)
            report(name, made.files[0])

        print("| Depth | F1 |\n| --- | --- |")
        reconstruct("stereo alone", "stereo", True)
        posed, truth = load_scene(work / "output" / SCENE_FILE), read_mesh(scene / "truth/mesh.ply")
        caster = Raycaster(posed.frame.to_working(truth.vertices), truth.faces)
        views = true_views(caster, [view.camera.limited_to(_PIXELS) for view in posed.views])
        lenses = {photo.name: photo.lens for photo in read_capture(scene).photos}
        for kind in kinds:
            random = np.random.default_rng(seed)
            maps = [_simulate(kind, view, posed, distortion, random) for view in views]
            for view, true, values in zip(posed.views, views, maps, strict=True):
                path = (work / kind / view.name).with_suffix(".npy")
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path, _through_lens(values, true.camera, lenses[view.name]))
            if kind == "learned":
                write_mesh(work / "fitted.ply", _fuse_fitted(posed, views, maps, distortion))
                report("learned, best scale and shift per view, fused", work / "fitted.ply")
            if kind != "noise":
                reconstruct(f"{kind}, no stereo", work / kind, False)
            reconstruct(f"{kind}, with stereo", work / kind, True)


def _simulate(
    kind: Kind, view: TrueView, scene: Scene, distortion: Distortion, random: np.random.Generator
) -> np.ndarray:
    if kind == "learned":
        return warped_depth(view, distortion, random)
    if kind == "exact":
        return np.round(1000 * scene.frame.unit * view.depth)
    return 1 + random.random(view.depth.shape, np.float32)


def _through_lens(values: np.ndarray, camera: Camera, lens: Lens) -> np.ndarray:
    """A map of the undistorted view, as a map of the photo itself."""
    if not lens.is_distorted:
        return values
    small = lens.ideal().limited_to(_PIXELS)
    pixels = np.dstack(np.meshgrid(np.arange(small.width), np.arange(small.height))) + 0.5
    rays = lens.resized(small.width, small.height).to_colmap().cam_from_img(pixels.reshape(-1, 2))
    places = np.floor(rays * (camera.fx, camera.fy) + (camera.cx, camera.cy)).astype(int)
    x, y = np.clip(places + 1, 0, (camera.width + 1, camera.height + 1)).T
    return np.pad(values, 1)[y, x].reshape(small.height, small.width)


def _fuse_fitted(
    scene: Scene, views: Sequence[TrueView], maps: Sequence[np.ndarray], distortion: Distortion
) -> Mesh:
    """Each map after its least-squares fit to the truth, which shows how bad the maps are."""
    power, fitted = -1 if distortion.inverse else 1, []
    for view, true, values in zip(scene.views, views, maps, strict=True):
        if (known := true.depth > 0).sum() > 1:
            line = np.polyfit(values[known], true.depth[known] ** power, 1)
            depth = np.maximum(np.polyval(line, values), 0.02) ** power * known
            fitted.append(DepthView(true.camera, depth, known, shrink(view.image, true.camera)))
    mesh = clean(fuse(fitted, MeshSettings.voxel, 0.02, "Fusing"), MeshSettings.least_area)
    return Mesh(scene.frame.to_input(mesh.vertices), mesh.faces)


if __name__ == "__main__":
    try:
        tyro.cli(measure_depth)
    except api.PlanargsError as error:
        sys.exit(f"error: {error}")
