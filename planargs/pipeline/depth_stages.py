"""The stages from the scene to measured depth: a sensor, a network or files, and stereo."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planargs.capture.map_files import is_published
from planargs.core.errors import PlanargsError
from planargs.core.progress import note
from planargs.pipeline.capture_stages import capture_of
from planargs.pipeline.job import (
    ESTIMATE_FILE,
    MEASURED_FILE,
    Inputs,
    Job,
    Product,
)
from planargs.pipeline.wishes import NETWORKS, SENSOR
from planargs.pipeline.workspace import digest
from planargs.scene.estimate import Estimates, load_estimates, save_estimates
from planargs.scene.masked import estimates_without_masked, without_masked
from planargs.scene.prior import save_measured
from planargs.scene.upright import turned, upright

if TYPE_CHECKING:
    from planargs.capture.data import Capture

NO_MODEL = {"models": None}


def estimate_inputs(job: Job) -> Inputs | None:
    depth = job.sources.depth
    if depth in NETWORKS:
        return {"depth": depth} | model_inputs("depth_model", job.sources.depth_model)
    if depth == SENSOR:
        return {"depth": depth, **NO_MODEL}
    return None if depth == "stereo" else {"depth_files": job.maps_digest(depth), **NO_MODEL}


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

        estimates = read_sensor_depth(capture_for(job, None), job.scene)
        facts = {"source": source}
    else:
        from planargs.capture.maps import read_depth_folder
        from planargs.capture.published import read_published_depth

        published = is_published(job.photos / source)
        read = read_published_depth if published else read_depth_folder
        estimates = read(job.photos / source, capture_for(job, source), job.scene)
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


def model_inputs(role: str, name: str) -> Inputs:
    """Hashing gigabytes would slow every command, so a folder counts by its files' dates."""
    files = sorted(Path(name).glob("[!.]*")) if Path(name).is_absolute() else []
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return {role: name, f"{role}_files": digest(stamps) if stamps else None}


def capture_for(job: Job, maps: str | None) -> "Capture":
    """Maps are undistorted like the photos, which takes the photos' lenses."""
    if job.form is None:
        what = f"the maps in {maps}" if maps else "the sensor's depth"
        raise PlanargsError(f"Reading {what} needs the photos. Give their folder.")
    if maps and not (job.photos / maps).is_dir():
        raise PlanargsError(f"{job.photos / maps} is gone. Put it back, or give another --depth.")
    return capture_of(job)
