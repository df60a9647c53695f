"""The capture that a command was given, and the hash that says whether it has changed."""

from pathlib import Path

from planargs.capture.archive import require_within_limits, unpacked_root
from planargs.capture.forms import Form, input_files, is_archive, no_capture, recognise
from planargs.core.errors import PlanargsError
from planargs.core.limits import MOST_VIEWS
from planargs.core.progress import note
from planargs.pipeline.workspace import Workspace, content_digest, is_output


def find_inputs(
    scene: Path, out: Path, is_own_out: bool, depth: str | None
) -> tuple[Form | None, str | None]:
    """The capture's form and the hash of its files. Without a hash, the stored scene is used.

    `is_own_out` is whether `out` is the default, and so cannot be another scene's.
    """
    if is_output(scene):
        if out.resolve() != scene.resolve():
            raise PlanargsError(
                f"{scene} is an output folder, so results go there. Leave out --out."
            )
        return None, None
    if is_archive(scene):
        if not is_output(out):
            require_within_limits(scene)
        return None, _digest_of_file(scene, out, is_own_out)
    if (form := recognise(scene)) is None:
        if not is_own_out or not Workspace(out).record("scene"):
            raise no_capture(scene)
        note(f"{scene} has no capture, so the one stored in {out} is used.")
        return None, None
    if depth and depth.startswith("./"):
        form = form.without_maps_in(scene / depth)
    paths = input_files(form)
    _refuse_before_hashing(form, len(paths), is_output(out))
    if scene.is_file():
        return form, _digest_of_file(scene, out, is_own_out)
    if form.scan:  # Its paths may be absolute where the masks' are not.
        return form, content_digest(scene.absolute(), [path.absolute() for path in paths])
    return form, content_digest(form.place, paths)


def _digest_of_file(scene: Path, out: Path, is_own_out: bool) -> str:
    """walk.mov and walk.mp4 have one default folder, which the second must not take over."""
    digest, workspace = content_digest(scene, [scene]), Workspace(out)
    records = filter(None, (workspace.record("unpack"), workspace.record("frames")))
    owners = {record.facts["file"]: record.source for record in records}
    if is_own_out and owners and scene.name not in owners and digest not in owners.values():
        raise PlanargsError(f"{out} holds the results of {min(owners)}. Give another --out.")
    return digest


def _refuse_before_hashing(form: Form, files: int, has_run: bool) -> None:
    """What is beyond a limit is large, and its hash would take long."""
    if files > MOST_VIEWS and form.kind in ("transforms", "colmap"):
        from planargs.capture.capture import read_poses

        read_poses(form)
    elif form.kind == "video" and not has_run:
        from planargs.capture.video.probe import probe

        for video in form.media:
            probe(video)


def form_in_archive(archive: Path, unpacked: Path) -> Form:
    if form := recognise(unpacked_root(unpacked)):
        return form
    raise PlanargsError(f"{archive} holds no photos, video or scan. Export it again as raw data.")
