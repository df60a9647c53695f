"""report.json: how the results in an output folder were made."""

from importlib.metadata import version
from typing import Any

from planargs.core.files import read_json, write_json
from planargs.pipeline.runner import Pipeline
from planargs.pipeline.stages import STAGES
from planargs.pipeline.workspace import Record

FORMAT = 1


def write_report(pipeline: Pipeline) -> dict[str, Any]:
    """Covers the stages that follow from the stored scene, whichever command ran them."""
    records: dict[str, Record] = {}
    outdated = []
    for name in filter(pipeline.is_needed, STAGES):
        if (record := pipeline.workspace.record(name)) is None:
            continue
        before = pipeline.before(name)
        if before is None or (before in records and records[before].key == record.source):
            records[name] = record
        else:
            outdated += sorted({path.partition("/")[0] for path in record.files} - {"cache"})
    scored = pipeline.workspace.scored_keys
    if scored.exists() and set(read_json(scored)) - {record.key for record in records.values()}:
        outdated.append("metrics.json")
    report = {
        "format": FORMAT,
        "planargs": version("planargs"),
        "settings": pipeline.workspace.last_settings(records),
        "stages": {
            name: {
                "cached": name not in pipeline.computed,
                "seconds": record.seconds,
                "peak_memory_mb": record.peak_memory_mb,
                **record.facts,
                "notes": record.notes,
            }
            for name, record in records.items()
        },
        "metres": _is_in_metres(records),
        "skipped": pipeline.job.sources.skipped,
        "seconds": round(sum(record.seconds for record in records.values()), 2),
        "peak_memory_mb": max(record.peak_memory_mb for record in records.values()),
        "outdated": [name for name in outdated if (pipeline.workspace.folder / name).exists()],
    }
    write_json(pipeline.workspace.folder / "report.json", report)
    return report


def _is_in_metres(records: dict[str, Record]) -> bool:
    """A sensor that fits the poses has measured their unit. Otherwise the format may promise it."""
    sensed = records["depth"].facts if "depth" in records else {}
    return sensed["metres"] if "scale" in sensed else records["scene"].facts.get("metres", False)
