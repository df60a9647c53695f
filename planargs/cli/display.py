"""Progress on standard error, results on standard output."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from planargs.api import Inspection, Note, Progress, Result, listening

_MESH_SCORES = {
    "f1": "F1 (%)",
    "precision": "precision (%)",
    "recall": "recall (%)",
    "chamfer": "Chamfer (units/100)",
    "accuracy": "accuracy (units/100)",
    "completion": "completion (units/100)",
    "normal_consistency": "normal consistency (%)",
}
_LOG_LINES_PER_TASK = 4
_LOG_AFTER_SECONDS = 5
_SKIPPED_SHOWN = 20


@contextmanager
def progress_bars() -> Iterator[None]:
    # File names are the user's text, so nothing in them is markup.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    bars = progress.Progress(
        *columns, console=console, refresh_per_second=4, disable=not console.is_terminal
    )
    tasks: dict[str, progress.TaskID] = {}

    def show(event: Progress | Note) -> None:
        if isinstance(event, Note):
            console.print(event.text)
            return
        # A task that comes in rounds keeps its one bar.
        if event.done == 0 and [*tasks][-1:] == [event.task]:
            bars.reset(tasks[event.task], total=event.total)
            return
        if event.done == 0:
            tasks.pop(event.task, None)
            tasks[event.task] = bars.add_task(event.task, total=event.total)
        bars.update(tasks[event.task], completed=event.done)
        if not console.is_terminal:
            _log(console, bars.tasks[tasks[event.task]], event)

    with bars, listening(show):
        yield


def _log(console: Console, task: progress.Task, event: Progress) -> None:
    """A log file cannot redraw a bar, so a long task gets a few lines."""
    stride = max(1, event.total // _LOG_LINES_PER_TASK)
    if event.done == 0:
        console.print(event.task)
    elif (
        event.done % stride == 0
        and event.done < event.total
        and (task.elapsed or 0) > _LOG_AFTER_SECONDS
    ):
        console.print(f"  {event.done} of {event.total}, {task.time_remaining or 0:.0f} s left")


def show_result(result: Result) -> None:
    metrics = result.metrics or {}
    show_mesh_scores(
        {f"{name}.ply": metrics[name] for name in ("mesh", "mesh-prior") if name in metrics}
    )
    if views := metrics.get("views"):
        scores = f"PSNR {views['psnr']:.2f} dB, SSIM {views['ssim']:.4f}"
        print(f"{views['count']} held-out views: {scores}")
    if not metrics and all(stage["cached"] for stage in result.report["stages"].values()):
        print("Everything was up to date.")
    if outdated := result.report["outdated"]:
        print(f"Left from earlier photos or settings: {', '.join(outdated)}")
    if (share := result.report["stages"]["scene"].get("share_posed", 1)) < 1:
        print(f"These results are from the {int(100 * share)}% of the views that could be posed.")
    print("Results:")
    for path in result.files:
        print(f"  {path}")


def show_inspection(found: Inspection) -> None:
    more = [f"and {len(found.skipped) - _SKIPPED_SHOWN} more"] * (
        len(found.skipped) > _SKIPPED_SHOWN
    )
    time = f"{found.seconds / 60:.0f} min" if found.seconds > 90 else f"{found.seconds} s"
    rows = {
        "Recognised": [found.recognised],
        "Views": [f"{found.views}" + f", {found.masks} with masks" * bool(found.masks)],
        "Poses": ["given" if found.has_poses else "none; they will be computed"],
        "Depth": ["recorded by a sensor" if found.has_depth else "none; stereo will measure it"],
        "Skipped": found.skipped[:_SKIPPED_SHOWN] + more or ["nothing"],
        "Warnings": found.warnings or ["none"],
        "A run": [f"takes roughly {time} and {found.memory_mb / 1000:.1f} GB on this CPU"],
    }
    if found.problems:
        rows["A run"] = ["would stop"]
    for title, lines in rows.items():
        for index, line in enumerate(lines):
            print(f"{'' if index else title:12}{line}")


def show_mesh_scores(meshes: Mapping[str, Mapping[str, float]]) -> None:
    if meshes:
        print(" " * 24 + "".join(f"{name:>16}" for name in meshes))
        for key, title in _MESH_SCORES.items():
            print(f"{title:24}" + "".join(f"{scores[key]:16.2f}" for scores in meshes.values()))
