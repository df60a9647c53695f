"""A capture of any form in a few words and numbers, with what the quick checks find."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from planargs.capture import checks
from planargs.capture.capture import checked, read_poses
from planargs.capture.checks import Findings
from planargs.capture.data import Capture, Picture
from planargs.capture.forms import Form
from planargs.capture.masks import mask_doubts
from planargs.capture.pixels import picture_size
from planargs.capture.sfm import cost
from planargs.capture.unposed import photo_paths, usable_pictures
from planargs.capture.video.frames import sample_frames, write_frames_at
from planargs.capture.video.probe import VideoInfo, estimated_seconds, probe
from planargs.scene.scene import View

_FRAMES_A_SECOND = 3
_FEW_FRAMES = 200
"""A video this short is more likely a series of photos, which are all used."""
_FRAMES_CHECKED = 24


@dataclass(frozen=True)
class Overview:
    words: str
    views: int
    pixels: int
    """Of one photo."""
    masks: int
    skipped: list[str]
    findings: Findings
    cpu_seconds: float = 0.0
    """Roughly what its frames and poses will take."""


def overview_of(form: Form, scratch: Path) -> Overview:
    if form.kind == "video":
        return replace(_of_videos(form.media), skipped=list(form.unused))
    if form.kind == "photos":
        pictures, skipped = usable_pictures(form, photo_paths(form))
        seen = _of_pictures("photos", pictures, skipped, checks.check_pictures(pictures))
        seconds = cost.estimated_seconds(len(pictures), *picture_size(pictures[0]))
        return replace(seen, cpu_seconds=seconds)
    capture = read_poses(form)
    if form.scan and form.scan.video:
        return _of_posed_video(capture, form.scan.video, scratch)
    return _of_capture(checked(capture))


def _of_capture(capture: Capture) -> Overview:
    words = f"{capture.source}; photos"
    return _of_pictures(words, capture.photos, capture.skipped, checks.check_capture(capture))


def _of_pictures(
    what: str, pictures: Sequence[Picture], skipped: list[str], findings: Findings
) -> Overview:
    sizes = Counter(map(picture_size, pictures))
    width, height = max(sizes, key=sizes.__getitem__)
    words = f"{what} of {width}×{height}" + " and other sizes" * (len(sizes) > 1)
    masks = sum(picture.mask is not None for picture in pictures)
    findings.warnings += mask_doubts(findings.sample)
    return Overview(words, len(pictures), width * height, masks, skipped, findings)


def _of_posed_video(capture: Capture, video: Path, scratch: Path) -> Overview:
    """Only its first frames are checked, since later ones take decoding all before them."""
    first = [replace(p, path=scratch / p.name) for p in capture.photos[:_FRAMES_CHECKED]]
    write_frames_at(video, {p.frame: p.path for p in first if p.frame is not None})
    seen = _of_capture(checked(replace(capture, photos=first)))
    return replace(seen, views=len(capture.photos), cpu_seconds=estimated_seconds(probe(video)))


def _of_videos(paths: Sequence[Path]) -> Overview:
    infos = [probe(path) for path in paths]
    count = -(-checks.MATCHED_VIEWS // len(paths))
    views = [
        _view(f"{path.name} near {(index + 0.5) / count * info.seconds:.1f} s", frame)
        for path, info in zip(paths, infos, strict=True)
        for index, frame in enumerate(sample_frames(path, count))
    ]
    frames = sum(map(_frames_chosen, infos))
    width, height = infos[0].width, infos[0].height
    seconds = sum(map(estimated_seconds, infos)) + cost.estimated_seconds(frames, width, height)
    findings = Findings(checks.check_unposed_views(views))
    return Overview("; ".join(map(_words, infos)), frames, width * height, 0, [], findings, seconds)


def _view(name: str, frame: UInt8[np.ndarray, "height width 3"]) -> View:
    camera = checks.usual_lens(*frame.shape[1::-1]).ideal().limited_to(checks.PIXELS)
    size = camera.width, camera.height
    return View(name, camera, cv2.resize(frame, size, interpolation=cv2.INTER_AREA))


def _frames_chosen(info: VideoInfo) -> int:
    by_length = min(info.frames, round(_FRAMES_A_SECOND * info.seconds))
    return info.frames if info.frames <= _FEW_FRAMES else by_length


def _words(info: VideoInfo) -> str:
    hdr = f", {info.hdr} HDR" if info.hdr else ""
    return f"{info.codec} video of {info.width}×{info.height}, {info.seconds:.0f} s{hdr}"
