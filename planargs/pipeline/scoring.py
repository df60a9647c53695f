"""metrics.json: the scores of whatever an output folder holds. Nothing is trained for it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from planargs.core.errors import PlanargsError
from planargs.core.files import write_json
from planargs.core.progress import track
from planargs.evaluate.surface import score_against_truth, score_meshes
from planargs.pipeline.job import Job
from planargs.pipeline.runner import Pipeline

FORMAT = 1


def score_results(pipeline: Pipeline, truth: Path | None, threshold: float) -> dict[str, Any]:
    job = pipeline.job
    trained = pipeline.is_done("train")
    if not pipeline.is_done("planes"):
        raise PlanargsError(
            f"{job.out} holds no results for the photos as they are now, and eval never trains. "
            "Use `planargs run` first."
        )
    if truth is None and (job.photos / "truth").is_dir():
        truth = job.photos / "truth"
    scores: dict[str, Any] = {}
    if truth is not None:
        for name in ("mesh", "mesh-prior") if trained else ("mesh-prior",):
            pipeline.make(name)
            scores[name] = score_mesh(job.out / f"{name}.ply", truth, threshold)
    if trained and job.scene.held_out:
        scores["views"] = _score_views(job)
    if not scores:
        raise PlanargsError(
            "There is nothing to score against. Give a true mesh with --truth, or use "
            "`planargs run --holdout 8` to leave out photos."
        )
    metrics = {"format": FORMAT, "threshold": threshold, **scores}
    write_json(job.out / "metrics.json", metrics)
    scored = [pipeline.key("train" if part == "views" else part) for part in scores]
    write_json(pipeline.workspace.scored_keys, scored)
    return metrics


def score_mesh(mesh: Path, truth: Path, threshold: float) -> dict[str, float]:
    """`truth` is a mesh, or a folder that also says from where the truth was seen."""
    score = score_against_truth if truth.is_dir() else score_meshes
    return asdict(score(mesh, truth, threshold))


def _score_views(job: Job) -> dict[str, float]:
    from planargs.evaluate.images import mean_scores
    from planargs.render.views import render_views

    views = job.scene.held_out
    renders = render_views(job.gaussians, [view.camera for view in views], job.device)
    return mean_scores((r.colour for r in track("Scoring views", renders, len(views))), views)
