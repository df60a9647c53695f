"""A video's frames as photos."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import Float
from PIL import Image

from planargs.capture.video.choice import choose
from planargs.capture.video.pixels import Rgb, small_grey, stored_rgb, upright_rgb
from planargs.capture.video.probe import VideoInfo, probe
from planargs.capture.video.reader import Reader, open_video
from planargs.core.errors import PlanargsError
from planargs.core.files import atomic_path
from planargs.core.limits import MOST_VIEWS
from planargs.core.progress import note, track

_JPEG_QUALITY = 95
_SAMPLING_PIXELS = 150_000_000
"""About a second of decoding."""


def write_chosen_frames(path: Path, folder: Path, prefix: str = "") -> list[str]:
    """Write sharp, distinct frames upright, and return their names, which hold their numbers."""
    info, scaler = probe(path), VideoReformatter()
    names: list[str] = []
    with open_video(path) as reader:
        frames = enumerate(_all_frames(reader, info))
        for index, frame in choose((f, small_grey(f[1], info, scaler)) for f in frames):
            if len(names) == MOST_VIEWS:
                raise PlanargsError(
                    f"{path} gives more than {MOST_VIEWS:,} distinct frames, which is the limit. "
                    f"Trim it to less than its first {reader.seconds_at(frame):.0f} seconds."
                )
            names.append(f"{prefix}{index:06d}.jpg")
            _write(folder / names[-1], upright_rgb(frame, info))
    return names


def write_frames_at(path: Path, targets: Mapping[int, Path]) -> None:
    """Write the frames with these numbers just as they are stored, for poses that refer to them.

    Every stored frame counts, even if an edit list hides it or it is damaged, so that no frame
    gets another's pose. Frames that are damaged or past the end are not written.
    """
    probe(path)
    numbers, last = _numbers_by_timestamp(path), max(targets, default=-1)
    with open_video(path, hidden=True) as reader:
        for count, frame in enumerate(track("Reading the video", reader.frames(), last + 1)):
            number = numbers.get(frame.pts, count)
            if number > last:
                break
            if number in targets:
                _write(targets[number], stored_rgb(frame, frame.width, frame.height))


def sample_frames(path: Path, count: int) -> list[Rgb]:
    """Upright frames spread over the video: `count`, or as many as can be reached quickly."""
    info = probe(path)
    affordable = min(info.frames, _SAMPLING_PIXELS // max(info.width * info.height, 640 * 480))
    shares = (np.arange(count) + 0.5) / count
    if affordable < info.frames and len(found := _key_frames(path, info, shares)) >= min(count, 2):
        return found
    wanted = set((shares * affordable).astype(int).tolist())
    with open_video(path) as reader:
        frames = enumerate(islice(reader.frames(), affordable))
        images = [upright_rgb(frame, info) for number, frame in frames if number in wanted]
    return images or _key_frames(path, info, np.zeros(min(count, 1)))


def _numbers_by_timestamp(path: Path) -> dict[int | None, int]:
    """Empty unless the container gives each frame a time of its own."""
    with open_video(path, hidden=True) as reader:
        if not reader.container.format.name.startswith(("mov", "matroska")):
            return {}
        stamps = [packet.pts or 0 for packet in reader.packets()]
    numbers: dict[int | None, int] = {pts: n for n, pts in enumerate(sorted(stamps))}
    return numbers if len(numbers) == len(stamps) else {}


def _key_frames(path: Path, info: VideoInfo, shares: Float[np.ndarray, " frame"]) -> list[Rgb]:
    """The last key frame before each of these shares of the length, if the file can seek."""
    images: dict[int | None, Rgb] = {}
    with open_video(path, threads=False) as reader, suppress(av.FFmpegError):
        for share in shares:
            if share:
                reader.seek(share * info.seconds)
            if (frame := next(reader.frames(), None)) and frame.pts not in images:
                images[frame.pts] = upright_rgb(frame, info)
    return list(images.values())


def _all_frames(reader: Reader, info: VideoInfo) -> Iterator[av.VideoFrame]:
    count, ends_early = 0, False
    for frame in track("Choosing frames", reader.frames(), info.frames):
        count += 1
        # The stated length may be the sound's, or rest on a last frame that is held.
        ends_early = count < 0.9 * info.frames and 0 < reader.seconds_at(frame) < 0.9 * info.seconds
        yield frame
    if reader.damaged or ends_early:
        note(
            f"{reader.path} is damaged or cut off. Going on with the {count:,} frames that decode, "
            f"of about {info.frames:,}."
        )


def _write(path: Path, image: Rgb) -> None:
    with atomic_path(path) as partial:
        Image.fromarray(image).save(partial, quality=_JPEG_QUALITY, subsampling="4:4:4")
