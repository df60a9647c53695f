"""A video's frames as photos."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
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
    with open_video(path, hidden=True) as reader:
        stamps = [packet.pts for packet in reader.packets()]
    numbers = {pts: n for n, pts in enumerate(sorted(p for p in stamps if p is not None))}
    last = min(max(targets, default=-1), len(stamps) - 1)
    with open_video(path, hidden=True) as reader:
        for count, frame in enumerate(track("Reading the video", reader.frames(), last + 1)):
            number = numbers.get(frame.pts or 0, count) if len(numbers) == len(stamps) else count
            if number > last:
                break
            if number in targets:
                _write(targets[number], stored_rgb(frame, frame.width, frame.height))


def sample_frames(path: Path, count: int) -> list[Rgb]:
    """At most `count` upright frames, spread over the video."""
    info = probe(path)
    samples: dict[int | None, Rgb] = {}
    with open_video(path, threads=False) as reader:
        stream = reader.stream
        for seconds in (np.arange(count) + 0.5) / count * info.seconds:
            ticks = (stream.start_time or 0) + int(seconds / float(stream.time_base))
            reader.container.seek(ticks, stream=stream)
            frame = next(reader.frames(), None)
            if frame and frame.pts not in samples:
                samples[frame.pts] = upright_rgb(frame, info)
    return list(samples.values())


def _all_frames(reader: Reader, info: VideoInfo) -> Iterator[av.VideoFrame]:
    count = 0
    for frame in track("Choosing frames", reader.frames(), info.frames):
        count += 1
        yield frame
    if reader.damaged:
        note(
            f"{reader.path} is damaged or cut off. Going on with the {count:,} frames that decode."
        )


def _write(path: Path, image: Rgb) -> None:
    with atomic_path(path) as partial:
        Image.fromarray(image).save(partial, quality=_JPEG_QUALITY, subsampling="4:4:4")
