"""The stages from the scene to the prior: learned depth, stereo, regions, planes, pictures."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planargs.capture.map_files import is_published
from planargs.core.errors import PlanargsError
from planargs.core.files import write_json
from planargs.core.progress import note
from planargs.geometry.frame import Frame
from planargs.geometry.plane import Plane
from planargs.pipeline.capture_stages import capture_of
from planargs.pipeline.job import (
    ESTIMATE_FILE,
    MEASURED_FILE,
    PRIOR_FILE,
    REGIONS_FILE,
    Inputs,
    Job,
    Product,
)
from planargs.pipeline.wishes import NETWORKS, SENSOR
from planargs.pipeline.workspace import Workspace, digest
from planargs.scene.estimate import Estimates, load_estimates, save_estimates
from planargs.scene.masked import estimates_without_masked, without_masked
from planargs.scene.prior import MeasuredDepth, Prior, load_measured, save_measured, save_prior
from planargs.scene.regions import Regions, load_regions, save_regions
from planargs.scene.upright import turned, upright

if TYPE_CHECKING:
    from planargs.capture.data import Capture

_NO_MODEL = {"models": None}


def estimate_inputs(job: Job) -> Inputs | None:
    depth = job.sources.depth
    if depth in NETWORKS:
        return {"depth": depth} | _model_inputs("depth_model", job.sources.depth_model)
    if depth == SENSOR:
        return {"depth": depth, **_NO_MODEL}
    return None if depth == "stereo" else {"depth_files": job.maps_digest(depth), **_NO_MODEL}


def estimate_depth(job: Job) -> Product:
    source, model = job.sources.depth, job.sources.depth_model
    if source in NETWORKS:
        from planargs.depth.dust3r import dust3r_estimates
        from planargs.depth.mono import mono_estimates

        network = dust3r_estimates if source == "dust3r" else mono_estimates
        seen = network(upright(job.scene), model, job.settings.models.key_views, job.network_device)
        estimates: Estimates = {i: turned(e, -job.scene.views[i].turns) for i, e in seen.items()}
        facts: dict[str, Any] = {"source": source, "model": model, "device": job.network_device}
    elif source == SENSOR:
        from planargs.capture.sensor import read_sensor_depth

        estimates = read_sensor_depth(_capture_for(job, None), job.scene)
        facts = {"source": source}
    else:
        from planargs.capture.maps import read_depth_folder
        from planargs.capture.published import read_published_depth

        published = is_published(job.photos / source)
        read = read_published_depth if published else read_depth_folder
        estimates = read(job.photos / source, _capture_for(job, source), job.scene)
        note(f"Read {len(estimates)} depth maps from {job.photos / source}.")
        facts = {"source": "published" if published else "files"}
    estimates = estimates_without_masked(job.scene, estimates)
    facts["views"] = len(estimates)
    return Product({ESTIMATE_FILE: partial(save_estimates, estimates=estimates)}, facts)


def depth_inputs(job: Job) -> Inputs:
    return {} if job.sources.stereo else {"no_stereo": True}


def measure_depth(job: Job) -> Product:
    from planargs.depth.merge import merge_estimates
    from planargs.depth.sensor import sensor_depth
    from planargs.depth.stereo import stereo_depth

    scene, sources = job.scene, job.sources
    stereo = partial(stereo_depth, scene, job.settings.stereo)
    facts: dict[str, Any] = {"depth": sources.depth, "stereo": sources.stereo}
    if sources.depth == "stereo":
        measured = stereo()
    elif sources.depth == SENSOR:
        estimates = load_estimates(job.out / ESTIMATE_FILE)
        measured, found = sensor_depth(scene, estimates, stereo if sources.stereo else None)
        facts |= found
    else:
        estimates = load_estimates(job.out / ESTIMATE_FILE)
        measured, facts["alignment"] = merge_estimates(
            scene, estimates, stereo() if sources.stereo else None
        )
    measured = without_masked(scene, measured)
    return Product({MEASURED_FILE: partial(save_measured, views=measured)}, facts)


def region_inputs(job: Job) -> Inputs | None:
    sources = job.sources
    if sources.prompts:
        return (
            {"prompts": list(sources.prompts), "proposals": job.settings.planes.proposals}
            | _model_inputs("detector", sources.detector)
            | _model_inputs("segmenter", sources.segmenter)
        )
    return {"mask_files": job.maps_digest(sources.masks), **_NO_MODEL} if sources.masks else None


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

        capture = _capture_for(job, sources.masks)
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


def _model_inputs(role: str, name: str) -> Inputs:
    """Hashing gigabytes would slow every command, so a folder counts by its files' dates."""
    files = sorted(Path(name).glob("[!.]*")) if Path(name).is_absolute() else []
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return {role: name, f"{role}_files": digest(stamps) if stamps else None}


def _capture_for(job: Job, maps: str | None) -> "Capture":
    """Maps are undistorted like the photos, which takes the photos' lenses."""
    if job.form is None:
        what = f"the maps in {maps}" if maps else "the sensor's depth"
        raise PlanargsError(f"Reading {what} needs the photos. Give their folder.")
    if maps and not (job.photos / maps).is_dir():
        raise PlanargsError(f"{job.photos / maps} is gone. Put it back, or give another --depth.")
    return capture_of(job)


def _plane_entry(plane: Plane, frame: Frame) -> dict[str, Any]:
    offset = plane.normal @ frame.to_input(plane.normal * plane.offset)
    return {
        "label": plane.label,
        "normal": plane.normal.tolist(),
        "offset": float(offset),
        "area": plane.area * frame.unit**2,
    }
