"""What a run would find in a capture, without running it. Nothing of the user's is written to."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from planargs.capture.archive import unpack
from planargs.capture.forms import Form, is_archive, no_capture, overlooked_poses, recognise
from planargs.core.errors import PlanargsError
from planargs.core.memory import machine_megabytes
from planargs.pipeline.cost import estimate_cost
from planargs.pipeline.inputs import form_in_archive
from planargs.pipeline.settings import Settings
from planargs.pipeline.workspace import is_output


@dataclass(frozen=True)
class Inspection:
    recognised: str
    views: int
    """For a video, a guess at how many frames will be chosen."""
    has_poses: bool
    has_depth: bool
    masks: int
    skipped: list[str]
    warnings: list[str]
    problems: list[str]
    """What would stop a run."""
    seconds: int
    memory_mb: int
    """Both are rough, and for this machine's CPU cores."""


def inspect_scene(scene: Path, settings: Settings) -> Inspection:
    from planargs.capture.overview import overview_of

    if is_output(scene):
        raise PlanargsError(f"{scene} is an output folder. See its report.json.")
    with TemporaryDirectory(prefix="planargs-") as scratch:
        form = _form_of(scene, Path(scratch) / "unpacked")
        seen, has_depth = overview_of(form, Path(scratch)), form.has_depth
    cost = estimate_cost(seen.views, seen.pixels, has_depth, settings, seen.cpu_seconds)
    warnings = seen.findings.warnings + ([] if form.has_poses else overlooked_poses(scene))
    if cost.memory_mb > machine_megabytes():
        warnings.append("This machine may lack the memory. Use --preset fast, or fewer photos.")
    return Inspection(
        seen.words,
        seen.views - len(seen.findings.damaged),
        form.has_poses,
        has_depth,
        seen.masks,
        seen.skipped + [f"{name}: damaged" for name in seen.findings.damaged],
        warnings,
        seen.findings.problems,
        cost.seconds,
        cost.memory_mb,
    )


def _form_of(scene: Path, unpacked: Path) -> Form:
    if is_archive(scene):
        unpack(scene, unpacked)
        return form_in_archive(scene, unpacked)
    if form := recognise(scene):
        return form
    raise no_capture(scene)
