"""The stages from measured depth to the prior: regions, planes and their pictures."""

from functools import partial
from typing import Any

from planargs.core.files import write_json
from planargs.core.progress import note
from planargs.geometry.frame import Frame
from planargs.geometry.plane import Plane
from planargs.pipeline.depth_stages import NO_MODEL, capture_for, model_inputs
from planargs.pipeline.job import (
    ESTIMATE_FILE,
    MEASURED_FILE,
    PRIOR_FILE,
    REGIONS_FILE,
    Inputs,
    Job,
    Product,
)
from planargs.pipeline.workspace import Workspace
from planargs.scene.estimate import load_estimates
from planargs.scene.masked import without_masked
from planargs.scene.prior import MeasuredDepth, Prior, load_measured, save_prior
from planargs.scene.regions import Regions, load_regions, save_regions
from planargs.scene.upright import turned, upright


def region_inputs(job: Job) -> Inputs | None:
    sources = job.sources
    if sources.prompts:
        return (
            {"prompts": list(sources.prompts), "proposals": job.settings.planes.proposals}
            | model_inputs("detector", sources.detector)
            | model_inputs("segmenter", sources.segmenter)
        )
    return {"mask_files": job.maps_digest(sources.masks), **NO_MODEL} if sources.masks else None


def find_regions(job: Job) -> Product:
    sources = job.sources
    if sources.prompts:
        from planargs.planes.lp3.prompted import prompted_regions

        turns = [view.turns for view in job.scene.views]
        regions = prompted_regions(
            upright(job.scene),
            list(map(turned, load_measured(job.out / MEASURED_FILE), turns)),
            sources.prompts,
            sources.detector,
            sources.segmenter,
            job.settings.models.key_views,
            job.network_device,
            geometric=job.settings.planes.proposals == "all",
        )
        regions = [turned(found, -count) for found, count in zip(regions, turns, strict=True)]
        facts: dict[str, Any] = {"source": "prompts", "device": job.network_device}
    else:
        from planargs.capture.published import read_published_masks

        capture = capture_for(job, sources.masks)
        regions = read_published_masks(job.photos / sources.masks, capture, job.scene)
        regions = without_masked(job.scene, regions)
        facts = {"source": "published"}
    facts["regions"] = sum(len(view.names) for view in regions)
    return Product({REGIONS_FILE: partial(save_regions, views=regions)}, facts)


def find_planes(job: Job) -> Product:
    from planargs.planes.completion import complete_with_planes

    measured, regions = load_measured(job.out / MEASURED_FILE), _regions(job)
    geometric = job.settings.planes.proposals == "all" or regions is None
    prior = complete_with_planes(job.scene, measured, regions, geometric)
    if not prior.planes:
        note("No plane was found, so training goes on without its plane terms.")
    if geometric and job.settings.planes.proposals != "all":
        note("No prompts are served, so geometry proposes the planes after all.")
    labels = {plane.label for plane in prior.planes}
    if unfound := [f'"{prompt}"' for prompt in job.sources.prompts if prompt not in labels]:
        note(f"No plane is named {' or '.join(unfound)}.")
    entries = [_plane_entry(plane, job.scene.frame) for plane in prior.planes]
    proposers = ["geometry"] * geometric + ["regions"] * (regions is not None)
    facts = {
        "planes": len(entries),
        "planes_from": " and ".join(proposers),
        "up": None if prior.up is None else prior.up.tolist(),
        "prior": "scene",
    }
    # Stereo alone has no depth on plain walls, which is where the paper's terms need it.
    if job.settings.planes.prior == "view" and _alignment(job).get("read_as"):
        prior, facts["prior"] = _per_view_prior(job, measured, regions, prior), "view"
    return Product(
        {
            PRIOR_FILE: partial(save_prior, prior=prior),
            "planes.json": partial(write_json, value=entries),
        },
        facts,
    )


def draw_pictures(job: Job) -> Product:
    from planargs.report.pictures import picture_writers

    measured = load_measured(job.out / MEASURED_FILE)
    writers = picture_writers(job.scene, measured, _regions(job), job.prior)
    return Product({f"vis/{name}": write for name, write in writers.items()})


def _per_view_prior(
    job: Job, measured: list[MeasuredDepth], regions: list[Regions] | None, completed: Prior
) -> Prior:
    from planargs.depth.paper_depth import paper_depth, require_same_scale
    from planargs.planes.per_view import per_view_prior

    estimates, down_weighted = (
        load_estimates(job.out / ESTIMATE_FILE),
        _alignment(job)["down_weighted"],
    )
    doubted = {i for i, view in enumerate(job.scene.views) if view.name in down_weighted}
    # Only the published files have normals, and they are aligned already.
    normals = {i: e.normal for i, e in estimates.items() if e.normal is not None}
    if job.sources.stereo or not normals:
        measured, normals = paper_depth(measured, estimates, doubted), {}
    else:
        require_same_scale(estimates, measured, job.sources.depth)
        for view, estimate in estimates.items():
            measured[view] = MeasuredDepth(estimate.values, estimate.confidence)
    names = [plane.label for plane in completed.planes]
    regions = regions or [Regions(view.label, names) for view in completed.views]
    return per_view_prior(job.scene, measured, regions, normals)


def _alignment(job: Job) -> dict[str, Any]:
    record = Workspace(job.out).record("depth")
    return record.facts.get("alignment", {}) if record else {}


def _regions(job: Job) -> list[Regions] | None:
    return load_regions(job.out / REGIONS_FILE) if region_inputs(job) else None


def _plane_entry(plane: Plane, frame: Frame) -> dict[str, Any]:
    offset = plane.normal @ frame.to_input(plane.normal * plane.offset)
    return {
        "label": plane.label,
        "normal": plane.normal.tolist(),
        "offset": float(offset),
        "area": plane.area * frame.unit**2,
    }
