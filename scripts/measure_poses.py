"""Take the poses away from scenes that have them, and score the poses and the mesh that result."""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import av
import numpy as np
import pycolmap
import tyro
from scipy.spatial.transform import Rotation

from planargs import api
from planargs.capture.capture import read_capture
from planargs.capture.data import Photo
from planargs.capture.pixels import picture_size, read_pixels
from planargs.core.progress import Note, Progress, listening
from planargs.evaluate.mesh_file import read_mesh
from planargs.evaluate.surface import score_against_truth
from planargs.scene.mesh import write_mesh
from planargs.synthetic.room import generate_room

Source = Literal["prior", "splats"]
_COLUMNS = ("Scene", "Posed", "CPU seconds", "Centres, median", "worst", "Degrees, median", "F1")


def measure_poses(
    scenes: tyro.conf.Positional[tuple[Path, ...]] = (),
    rooms: tuple[int, ...] = (),
    video: bool = False,
    source: Source = "prior",
) -> None:
    """Print the share posed, the time, the errors after a similarity fit of the centres, and F1.

    Args:
        scenes: Posed scenes, with truth/ for F1. Errors of centres are in their unit.
        rooms: Seeds of generated rooms to add.
        video: Encode the photos as H.264 first, and count the frames that are chosen.
        source: The mesh to score: the fused prior, or that of the trained splats.
    """
    print(f"| {' | '.join(_COLUMNS)} |\n" + "| --- " * len(_COLUMNS) + "|")
    wanted: list[Path | int] = [*scenes, *rooms]
    for given in wanted:
        with TemporaryDirectory() as temporary:
            work = Path(temporary)
            scene = work / f"room-{given}" if isinstance(given, int) else given.resolve()
            if isinstance(given, int):
                generate_room(scene, given)
            cells = _measure(scene, work, video, source)
            print(f"| {scene.name} | {' | '.join(cells)} |", flush=True)


def _measure(scene: Path, work: Path, video: bool, source: Source) -> list[str]:
    photos, out = read_capture(scene).photos, work / "out"
    capture = _encoded(photos, work / "walk.mp4") if video else _copied(photos, work / "photos")
    clock: dict[str, float] = {}

    def watch(event: Progress | Note) -> None:
        if isinstance(event, Note) and "without poses" in event.text:
            clock["start"] = time.process_time()
        if isinstance(event, Note) and "could be posed" in event.text:
            clock["end"] = time.process_time()

    with listening(watch):
        result = api.mesh(capture, source, out=out, allow_partial=True)
    images = list(pycolmap.Reconstruction(out / "sparse").images.values())
    found = np.array([image.cam_from_world().inverse().matrix() for image in images])
    true = np.linalg.inv([photos[int(Path(image.name).stem)].camera_from_world for image in images])
    fit = pycolmap.estimate_sim3d(found[..., 3], true[:, :3, 3])
    gaps = np.linalg.norm(fit * found[..., 3] - true[:, :3, 3], axis=1)
    turns = Rotation.from_matrix(fit.rotation.matrix() @ found[..., :3] @ true[:, :3, :3].mT)

    f1 = ""
    if (scene / "truth").is_dir():
        mesh = read_mesh(result.files[-1])
        write_mesh(work / "fitted.ply", replace(mesh, vertices=fit * mesh.vertices))
        f1 = f"{score_against_truth(work / 'fitted.ply', scene / 'truth').f1:.1f}"
    total = len(list((out / "frames").glob("*.jpg"))) if video else len(photos)
    return [
        f"{len(images)} of {total}",
        f"{clock['end'] - clock['start']:.0f}",
        *(f"{gap:.4f}" for gap in (np.median(gaps), gaps.max())),
        f"{np.degrees(np.median(turns.magnitude())):.2f}",
        f1,
    ]


def _copied(photos: list[Photo], folder: Path) -> Path:
    """Named by their number, as the frames of a video are."""
    folder.mkdir()
    for number, photo in enumerate(photos):
        shutil.copyfile(photo.path, folder / f"{number:06d}{photo.path.suffix}")
    return folder


def _encoded(photos: list[Photo], path: Path) -> Path:
    size = picture_size(photos[0])
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"crf": "23"})
        stream.codec_context.width, stream.codec_context.height = size
        for photo in photos:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(read_pixels(photo, size)[0])))
        container.mux(stream.encode())
    return path


if __name__ == "__main__":
    try:
        tyro.cli(measure_poses)
    except api.PlanargsError as error:
        sys.exit(f"error: {error}")
