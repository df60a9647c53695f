"""Telling the user which views were left out, and stopping if they are too many."""

from collections.abc import Sequence
from typing import Any

from planargs.core.errors import PlanargsError
from planargs.core.limits import MIN_VIEWS
from planargs.core.progress import note
from planargs.pipeline.job import Job
from planargs.pipeline.workspace import Workspace

LEAST_SHARE_POSED = 0.8
_NAMES_SHOWN = 3
_FAILURES_SHOWN = 20
_ADVICE = (
    "Capture again: walk sideways instead of turning on the spot, let each view share two thirds "
    "of the last, keep furniture or a corner in every view, and move slowly in good light."
)


def share_posed(job: Job) -> float:
    """Stops if it is too small. The poses stay cached, so going on after all costs nothing."""
    from planargs.capture.sfm.reasons import DAMAGED

    posed, skipped = pose_facts(job)["posed"], pose_facts(job)["failed"]
    # A damaged file was never a view of the room.
    failed = {name: reason for name, reason in skipped.items() if reason != DAMAGED}
    total = max(1, posed + len(failed))
    said = f"{posed} of {total} {views_noun(job)} ({100 * posed // total}%) could be posed"
    earlier = Workspace(job.out).record("scene")
    is_allowed = job.allow_partial or (earlier is not None and earlier.source == job.source)
    if posed >= MIN_VIEWS and (posed >= LEAST_SHARE_POSED * total or is_allowed):
        note(f"{said}.")
        note_skipped([f"{name}: {reason}" for name, reason in skipped.items()])
        return round(posed / total, 4)
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        by_reason.setdefault(reason, []).append(name)
    record = job.out / "cache/poses.json"
    lists = [f"{_some(n, _FAILURES_SHOWN, ', ', record)}: {why}." for why, n in by_reason.items()]
    way_on = " --allow-partial goes on with the posed part." if posed >= MIN_VIEWS else ""
    raise PlanargsError(
        f"{job.photos}: only {said}, where {LEAST_SHARE_POSED:.0%} are needed.{way_on} "
        f"Failed: {' '.join(lists)} {_ADVICE}"
    )


def pose_facts(job: Job) -> dict[str, Any]:
    record = Workspace(job.out).record("poses")
    assert record is not None
    return record.facts


def note_skipped(lines: Sequence[str]) -> None:
    if lines:
        note(f"Skipped {_some(lines, _NAMES_SHOWN, '; ', 'report.json')}.")


def _some(items: Sequence[str], count: int, between: str, listed_in: object) -> str:
    more = [f"and {len(items) - count} more, listed in {listed_in}"] * (len(items) > count)
    return between.join([*items[:count], *more])


def views_noun(job: Job) -> str:
    return "frames" if job.form and job.form.kind == "video" else "photos"
