"""The stages from the user's files to the scene: unpacking, frames, poses and the scene itself."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planargs.capture.files import natural_order
from planargs.capture.forms import Form, is_archive, overlooked_poses
from planargs.core.limits import require_few_enough
from planargs.core.progress import note
from planargs.pipeline.job import FRAMES, POSES_FILE, SCENE_FILE, UNPACKED, Inputs, Job, Product
from planargs.pipeline.left_out import note_skipped, pose_facts, share_posed, views_noun
from planargs.pipeline.wishes import SENSOR
from planargs.pipeline.workspace import Workspace
from planargs.scene.scene import save_scene

if TYPE_CHECKING:
    from planargs.capture.data import Capture, Picture


def archive_inputs(job: Job) -> Inputs | None:
    return {} if is_archive(job.photos) else None


def unpack_archive(job: Job) -> Product:
    from planargs.capture.archive import unpack

    unpack(job.photos, job.scratch / "content")

    def move(stamp: Path) -> None:
        shutil.rmtree(stamp.parent, ignore_errors=True)
        (job.scratch / "content").rename(stamp.parent)
        stamp.touch()

    # One file stands for all, since every command looks for each file of a stage.
    return Product({f"{UNPACKED}/.complete": move}, {"file": job.photos.name})


def frame_inputs(job: Job) -> Inputs | None:
    return {} if job.form and job.form.has_video else None


def take_frames(job: Job) -> Product:
    from planargs.capture.capture import read_poses
    from planargs.capture.video.frames import write_chosen_frames, write_frames_at

    form = _form(job)
    if form.scan and form.scan.video:
        photos = read_poses(form).photos
        targets = {p.frame: job.scratch / p.name for p in photos if p.frame is not None}
        write_frames_at(form.scan.video, targets)
        names = [path.name for path in targets.values() if path.exists()]
    else:
        names = []
        for number, video in enumerate(form.media, start=1):
            prefix = f"{number}-" if len(form.media) > 1 else ""
            names += write_chosen_frames(video, job.scratch, prefix)
            require_few_enough(form.place, len(names))
    (job.out / FRAMES).mkdir(exist_ok=True)
    writers = {f"{FRAMES}/{name}": (job.scratch / name).replace for name in names}
    return Product(dict(writers), {"file": job.photos.name, "frames": len(names)})


def pose_inputs(job: Job) -> Inputs | None:
    return {} if job.form and not job.form.has_poses else None


def find_poses(job: Job) -> Product:
    from planargs.capture.checks import check_pictures
    from planargs.capture.sfm import poses
    from planargs.capture.unposed import save_poses

    is_video = _form(job).kind == "video"
    pictures, skipped = _pictures(job)
    note(f"{'Chose' if is_video else 'Found'} {len(pictures)} {views_noun(job)} without poses.")
    for hint in overlooked_poses(job.photos):
        note(f"Warning: {hint}")
    note_skipped(skipped)
    check_pictures(pictures).announce()
    solved = poses.find_poses(pictures, is_video, job.scratch)
    facts = {"posed": len(solved.photos), "failed": solved.failed, **solved.facts}
    save = partial(save_poses, photos=solved.photos, points=solved.points)
    return Product({POSES_FILE: save}, facts)


def scene_inputs(job: Job) -> Inputs:
    """A sensor can stand in for the points that the photos lack."""
    return {"holdout": job.holdout} | ({"sensor": True} if job.sources.depth == SENSOR else {})


def read_photos(job: Job) -> Product:
    from planargs.capture.build import build_scene
    from planargs.capture.checks import check_capture
    from planargs.capture.colmap_export import write_colmap
    from planargs.depth.poses import refine_poses

    capture = capture_of(job)
    if job.sources.depth != SENSOR:
        capture = replace(capture, photos=[replace(p, depth=None) for p in capture.photos])
    facts: dict[str, Any] = {}
    if _form(job).has_poses:
        note(f"Found {len(capture.photos)} posed photos: {capture.source}.")
        note_skipped(capture.skipped)
        check_capture(capture).announce()
    else:
        facts["share_posed"] = share_posed(job)
    given = build_scene(capture, job.settings.photos.max_pixels, job.holdout)
    scene = refine_poses(given) if job.settings.photos.poses == "refine" else given
    loaded = {view.name for view in scene.views + scene.held_out}
    damaged = [f"{photo.name}: damaged" for photo in capture.photos if photo.name not in loaded]
    facts |= {
        "poses": capture.source,
        "poses_refined": scene is not given,
        "views": len(scene.views),
        "held_out": [view.name for view in scene.held_out],
        "skipped": capture.skipped + damaged,
        "working_unit": scene.frame.unit,
        "metres": scene.metric,
    }
    writers: dict[str, Callable[[Path], object]] = {
        SCENE_FILE: partial(save_scene, scene=scene),
        "sparse": partial(write_colmap, capture=capture, scene=scene),
    }
    return Product(writers, facts)


def capture_of(job: Job) -> "Capture":
    """The posed photos, wherever the earlier stages left them."""
    from planargs.capture.capture import checked, read_poses
    from planargs.capture.data import Capture
    from planargs.capture.unposed import load_poses

    if job.capture is None and _form(job).has_poses:
        capture = read_poses(_form(job))
        photos = [
            p if p.frame is None else replace(p, path=job.out / FRAMES / p.name, frame=None)
            for p in capture.photos
        ]
        job.capture = checked(replace(capture, photos=photos))
    elif job.capture is None:
        pictures, skipped = _pictures(job)
        skipped += [f"{name}: {reason}" for name, reason in pose_facts(job)["failed"].items()]
        photos, points = load_poses(job.out / POSES_FILE, pictures)
        job.capture = Capture(job.photos, "structure from motion", photos, points, skipped)
    return job.capture


def _pictures(job: Job) -> tuple[list["Picture"], list[str]]:
    from planargs.capture.unposed import photo_paths, usable_pictures

    form = _form(job)
    if form.kind == "photos":
        return usable_pictures(form, photo_paths(form))
    record = Workspace(job.out).record("frames")
    names = sorted(record.files if record else (), key=natural_order)
    return usable_pictures(form, {Path(name).name: job.out / name for name in names})


def _form(job: Job) -> Form:
    assert job.form is not None, "Without the user's files, these stages do not run."
    return job.form
