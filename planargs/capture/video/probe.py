"""What a video holds, from its header and its first frame."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from planargs.capture.video.hdr import TRANSFERS
from planargs.capture.video.reader import REMEDY, Reader, open_video
from planargs.core.errors import PlanargsError

MOST_HOURS = 4
MOST_FRAMES = 500_000
LONGEST_SIDE = 8192


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    """As a player shows it: upright, with square pixels."""
    seconds: float
    frames: int
    """An estimate, where the header has no count."""
    rotation: int
    """The degrees anticlockwise by which stored frames are turned: 0, 90, 180 or 270."""
    mirrored: bool
    """Whether left and right are swapped after that turn."""
    hdr: str | None
    """HLG or PQ."""
    codec: str
    file_bytes: int


def probe(path: Path) -> VideoInfo:
    """Stops if the video is beyond the limits, or if none of it decodes."""
    with open_video(path, threads=False) as reader:
        coder = reader.stream.codec_context
        seconds, frames = _length(reader)
        _check_length(path, seconds, frames)
        _check_size(path, coder.width, coder.height)
        # PyAV shows the display matrix only on a decoded frame.
        first = next(reader.frames(), None)
        if first is None:
            raise PlanargsError(f"{path} has no frame that can be decoded. {REMEDY}")
        _check_colours(path, first)
        rotation, mirrored = _turn(first)
        # Stretching the coarser axis loses no detail.
        aspect = float(reader.stream.sample_aspect_ratio or 1)
        size = round(first.width * max(aspect, 1)), round(first.height / min(aspect, 1))
        _check_size(path, *size)
        width, height = size[::-1] if rotation % 180 else size
        hdr, codec = TRANSFERS.get(first.color_trc), coder.codec.canonical_name
    file_bytes = path.stat().st_size
    return VideoInfo(width, height, seconds, frames, rotation, mirrored, hdr, codec, file_bytes)


def estimated_seconds(info: VideoInfo) -> float:
    """The CPU time that choosing and writing its frames takes, roughly."""
    megapixels = info.width * info.height / 1e6
    decoding = info.frames * megapixels * (0.004 if info.hdr else 0.002) + 6e-8 * info.file_bytes
    chosen = min(info.frames, 3 * info.seconds)
    writing = chosen * min(megapixels, 2) * (0.05 if info.hdr else 0.015)
    return decoding + 0.0025 * info.frames + writing


def _length(reader: Reader) -> tuple[float, int]:
    stream, container = reader.stream, reader.container
    rate = float(stream.average_rate or stream.guessed_rate or 30)
    if stream.duration and stream.time_base:
        seconds = stream.duration * float(stream.time_base)
    elif tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        # Matroska's own length is that of its longest stream, which may be the sound.
        seconds = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    elif container.duration:
        seconds = container.duration / av.time_base
    else:
        # Browsers and raw streams state no length. Counting needs no decoding.
        with open_video(reader.path) as counter:
            seconds = sum(1 for _ in counter.packets()) / rate
    return seconds, stream.frames or max(1, round(seconds * rate))


def _check_length(path: Path, seconds: float, frames: int) -> None:
    if seconds > MOST_HOURS * 3600 or frames > MOST_FRAMES:
        raise PlanargsError(
            f"{path} is too long: {seconds / 3600:.1f} hours and {frames:,} frames, where the "
            f"limits are {MOST_HOURS} hours and {MOST_FRAMES:,} frames. Trim it to one room."
        )


def _check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > LONGEST_SIDE:
        raise PlanargsError(
            f"{path} has frames of {width}×{height} pixels, where the limit is {LONGEST_SIDE} a "
            "side. Export it at 4K or less."
        )


def _check_colours(path: Path, frame: av.VideoFrame) -> None:
    try:
        frame.reformat(16, 16, "rgb24", interpolation="POINT", threads=1)
    except av.FFmpegError as error:
        raise PlanargsError(
            f"{path} stores its colours in a way that cannot be converted, such as ICtCp or YCgCo. "
            "Export it as BT.709 or HLG."
        ) from error


def _turn(frame: av.VideoFrame) -> tuple[int, bool]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 0, False
    # A stored pixel (x, y) is shown at (a x + c y, b x + d y), with y down.
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    mirrored = a * d < b * c
    return 90 * round(math.atan2(-b, -a if mirrored else a) / (math.pi / 2)) % 360, mirrored
