"""What the user is told about the alignment of estimated depth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from planargs.core.errors import PlanargsError
from planargs.core.progress import note
from planargs.scene.prior import MeasuredDepth

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Facts:
    """For report.json. The errors are shares of the depth, and the lists name views."""

    read_as: str | None = None
    error_before_correction: float | None = None
    error_after_correction: float | None = None
    agreement: float = 0.0
    down_weighted: list[str] = field(default_factory=list)
    not_aligned: list[str] = field(default_factory=list)


def refuse(
    stereo: Sequence[MeasuredDepth] | None, fault: str, facts: Facts
) -> tuple[list[MeasuredDepth], dict[str, Any]]:
    """Go on without the estimates, if there is anything else."""
    cause = f"The depth maps {fault} {_measurements(stereo is not None)}"
    remedy = "Check the model, or that each of your maps shows its own photo, the same way up"
    if stereo is None:
        raise PlanargsError(f"{cause}. {remedy}, or give --with-stereo.")
    note(f"{cause}, so they get no weight. {remedy}.")
    return list(stereo), asdict(facts)


def note_doubts(facts: Facts, has_stereo: bool) -> None:
    against = f"the {_measurements(has_stereo)} or the other maps"
    groups = {
        f"Depth maps down-weighted for contradicting {against}": facts.down_weighted,
        "Depth maps left out, since nothing measured overlaps them": facts.not_aligned,
    }
    sentences = []
    for reason, names in groups.items():
        more = len(names) - _NAMES_SHOWN
        rest = f" and {more} more, listed in report.json" if more > 0 else ""
        if names:
            sentences.append(f"{reason}: {', '.join(names[:_NAMES_SHOWN])}{rest}.")
    if sentences:
        note(" ".join(sentences))


def _measurements(has_stereo: bool) -> str:
    return "stereo measurements" if has_stereo else "points matched between the photos"
