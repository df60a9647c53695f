"""A quick look at some of the photos, for what would spoil a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from planargs.capture.blur import blur_width
from planargs.capture.build import spread_of
from planargs.capture.data import Capture, Photo, Picture
from planargs.capture.lens import Lens
from planargs.capture.pair_checks import MISTAKES, Pair, matched_pairs, share_explained
from planargs.capture.pixels import picture_size
from planargs.capture.views import load_view
from planargs.core.errors import PlanargsError
from planargs.core.limits import MIN_VIEWS
from planargs.core.parallel import parallel_map
from planargs.core.progress import note
from planargs.scene.scene import View

T = TypeVar("T")
P = TypeVar("P", bound=Picture)

MATCHED_VIEWS = 24
_RUN = 3
"""Neighbours are sampled together, so that some overlap however large the capture is."""
_MOST_VIEWS = 60
_DECODED_PIXELS = 300_000_000
PIXELS = 200_000
_BLURRED_PIXELS = 2.0
_LEAST_PAIRS = 5
_MOSTLY_FLAT = 0.95
_POOR_POSES, _GOOD_POSES = 0.5, 0.75
"""Shares of the matches that the poses explain. Look-alike places keep it below 1."""
_NO_OVERLAP = (
    "No two sampled views share enough detail. Let each view overlap the last by two thirds, and "
    "keep furniture or a corner in it."
)
_NO_PARALLAX = (
    "The sampled views show no parallax: the camera turned on the spot, or saw only flat walls. "
    "Walk between photos."
)


@dataclass
class Findings:
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What stops a run."""
    damaged: list[str] = field(default_factory=list)
    """The names of the sampled photos that do not decode."""
    sample: list[View] = field(default_factory=list)

    def announce(self) -> None:
        for warning in self.warnings:
            note(f"Warning: {warning}")
        if self.problems:
            raise PlanargsError(self.problems[0])


def check_pictures(pictures: Sequence[Picture]) -> Findings:
    """For photos that have no poses yet."""
    photos = [
        Photo(**vars(p), lens=usual_lens(*picture_size(p)), camera_from_world=np.eye(4))
        for p in _affordable(pictures)
    ]
    views, damaged = _load(photos)
    return Findings(check_unposed_views(views), [], damaged, views)


def check_unposed_views(views: Sequence[View]) -> list[str]:
    pairs = matched_pairs(in_runs(views, MATCHED_VIEWS))
    return _blur(views) + _parallax(pairs) if pairs else [*_blur(views), _NO_OVERLAP]


def check_capture(capture: Capture) -> Findings:
    views, damaged = _load(_affordable(capture.photos))
    findings = Findings(_blur(views), [], damaged, views)
    has_depth = any(photo.depth for photo in capture.photos)
    if len(views) >= MIN_VIEWS and not has_depth:
        spread_of(capture, views)
    views = in_runs(views, MATCHED_VIEWS)
    pairs, poses = matched_pairs(views), [view.camera.camera_from_world for view in views]
    if len(pairs) >= _LEAST_PAIRS and (share := share_explained(pairs, poses)) < _POOR_POSES:
        said = f"The poses in {capture.source} fit {share:.0%} of the sampled matches"
        shares = {k: share_explained(pairs, [*map(undo, poses)]) for k, undo in MISTAKES.items()}
        if shares[mistake := max(shares, key=shares.__getitem__)] > _GOOD_POSES:
            findings.problems.append(
                f"{capture.folder}: {said}, and the photos show that {mistake}. Convert the poses, "
                "or remove them to have them computed."
            )
        else:
            findings.warnings.append(f"{said}. Check their axes, or remove them to get new ones.")
    elif not has_depth:
        findings.warnings += _parallax(pairs)
    return findings


def usual_lens(width: int, height: int) -> Lens:
    """A phone's main camera, which is near enough for matching."""
    return Lens("SIMPLE_PINHOLE", width, height, (0.8 * max(width, height), width / 2, height / 2))


def in_runs(items: Sequence[T], count: int) -> list[T]:
    """About `count` of them, in short runs that are spread evenly."""
    if len(items) <= count:
        return list(items)
    runs = len(items) // _RUN
    starts = _RUN * np.linspace(0, runs - 1, count // _RUN).round().astype(int)
    return [item for start in starts for item in items[start : start + _RUN]]


def _affordable(pictures: Sequence[P]) -> list[P]:
    width, height = picture_size(pictures[0])
    count = np.clip(_DECODED_PIXELS // (width * height), MATCHED_VIEWS, _MOST_VIEWS)
    return in_runs(pictures, int(count))


def _load(photos: Sequence[Photo]) -> tuple[list[View], list[str]]:
    views = parallel_map(lambda photo: load_view(photo, PIXELS), photos, "Checking photos")
    damaged = [photo.name for photo, view in zip(photos, views, strict=True) if view is None]
    return list(filter(None, views)), damaged


def _blur(views: Sequence[View]) -> list[str]:
    widths = parallel_map(lambda view: blur_width(view.image), views)
    worst = [views[i].name for i in np.argsort(widths)[::-1] if widths[i] > _BLURRED_PIXELS]
    warning = (
        f"{len(worst)} of {len(views)} sampled views are blurred, worst of all "
        f"{', '.join(worst[:3])}. Move more slowly, or add light."
    )
    return [warning] * bool(worst)


def _parallax(pairs: Sequence[Pair]) -> list[str]:
    is_flat = len(pairs) >= _LEAST_PAIRS and np.mean([p.is_flat for p in pairs]) >= _MOSTLY_FLAT
    return [_NO_PARALLAX] * bool(is_flat)
