"""A video file's frames, as far as they decode."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from planargs.core.errors import PlanargsError
from planargs.core.parallel import core_count

_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,dv,ivf,yuv4mpegpipe,h264,hevc"
"""These hold their frames themselves. Playlists and scripts name other files and hosts."""
_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails
_MOST_THREADS = 8
"""Each thread holds frames of its own."""
REMEDY = "Copy it from the camera again, or export it as MP4 with H.264 or HEVC."


@dataclass
class Reader:
    path: Path
    container: InputContainer
    stream: av.VideoStream
    damaged: bool = False
    """Whether something has failed to decode so far."""

    def packets(self) -> Iterator[av.Packet]:
        """From the present place to the end of the file, or to where it is cut off."""
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            self.damaged = True

    def frames(self) -> Iterator[av.VideoFrame]:
        """From the present place, in the order in which they are shown."""
        for packet in self.packets():
            if packet.is_corrupt:
                self.damaged = True
            else:
                yield from self.decode(packet)
        yield from self.decode(None)

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """The whole frames that are ready after this packet. None asks for all that are left."""
        try:
            frames = self.stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.damaged = True
            return []
        self.damaged |= any(frame.is_corrupt for frame in frames)
        return [frame for frame in frames if not frame.is_corrupt]

    def seek(self, seconds: float) -> None:
        """Go to the last key frame before this time from the start of the video."""
        ticks = int(seconds / float(self.stream.time_base)) + (self.stream.start_time or 0)
        self.container.seek(ticks, stream=self.stream)

    def seconds_at(self, frame: av.VideoFrame) -> float:
        """When the frame ends, from the start of the video."""
        ticks = (frame.pts or 0) + frame.duration - (self.stream.start_time or 0)
        return ticks * float(self.stream.time_base or 0)


@contextmanager
def open_video(path: Path, *, threads: bool = True, hidden: bool = False) -> Iterator[Reader]:
    """The file's main video stream. `hidden` includes the frames that its edit list leaves out.

    Threads speed up a long run of frames, and delay the first.
    """
    options = {
        "format_whitelist": _CONTAINERS,
        "protocol_whitelist": "none",
        "ignore_editlist": str(int(hidden)),
    }
    with ExitStack() as stack:
        try:
            # FFmpeg would read a name such as "concat:a.mp4" as an address.
            file = stack.enter_context(path.open("rb"))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*ignore_editlist")  # Only MP4 has one.
                container = stack.enter_context(av.open(file, "r", container_options=options))
        except (av.FFmpegError, OSError) as error:
            raise PlanargsError(f"{path} {_why_unreadable(path, error)}") from error
        stream = _main_stream(path, container)
        stream.codec_context.thread_type = "AUTO" if threads else "SLICE"
        stream.codec_context.thread_count = min(core_count() + 1, _MOST_THREADS)
        yield Reader(path, container, stream)


def _why_unreadable(path: Path, error: av.FFmpegError | OSError) -> str:
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
        return f"cannot be read: {error.strerror}. Check its name and its permissions."
    if path.stat().st_size == 0:
        return f"is empty. {REMEDY}"
    return f"is not a video, or was cut off before its index was written. {REMEDY}"


def _main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & _COVER_ART]
    if not streams:
        raise PlanargsError(f"{path} has no video stream. Give a video of the room, or photos.")
    known = [stream for stream in streams if stream.codec_context is not None]
    if not known:
        raise PlanargsError(f"{path} has a video codec that cannot be decoded. {REMEDY}")
    # Previews and depth tracks are smaller than the picture.
    return max(known, key=lambda s: s.codec_context.width * s.codec_context.height)
