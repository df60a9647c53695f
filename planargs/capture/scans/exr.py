"""Depth in OpenEXR files, decoded by FFmpeg. A damaged file raises OSError or ValueError."""

import re
import struct
from pathlib import Path

import av
import numpy as np
from jaxtyping import Float

from planargs.capture.depth_files import trusted

_LONE_CHANNEL = re.compile(rb"(channels\0chlist\0\x13\0\0\0)[A-Z]")


def read_exr(path: Path) -> Float[np.ndarray, "height width"]:
    """Metres, from the red channel or the only one."""
    # FFmpeg decodes a lone channel only if it is called Y.
    data = _LONE_CHANNEL.sub(rb"\1Y", path.read_bytes(), count=1)
    try:
        _require_whole(data)
        (frame,) = av.CodecContext.create("exr", "r").decode(av.Packet(data))
    except (av.FFmpegError, ValueError, OverflowError, struct.error) as error:
        raise ValueError(f"{path.name} is cut short, or no EXR file of scan lines") from error
    assert isinstance(frame, av.VideoFrame)
    if not (floats := re.search(r"f(16|32)", frame.format.name)):
        raise ValueError(f"{path.name} holds whole numbers, and not metres")
    # Converting the frame would clip it to 1, so its plane is taken as it is.
    plane = frame.planes[frame.format.components[0].plane]
    values = np.frombuffer(bytes(plane), f"float{floats[1]}").reshape(frame.height, -1)
    return trusted(values[:, : frame.width], None)


def _require_whole(data: bytes) -> None:
    """FFmpeg passes over the rows that a file lacks without a word."""
    table = 8
    while data[table : table + 1] != b"\0":
        # An attribute is a name, a type, a size and that many bytes.
        table = data.index(b"\0", data.index(b"\0", table) + 1) + 1
        table += 4 + struct.unpack_from("<I", data, table)[0]
    # The offsets of the blocks of rows end where the first block begins.
    (first,) = struct.unpack_from("<Q", data, table + 1)
    (last,) = struct.unpack_from("<Q", data, first - 8)
    if last + 8 + struct.unpack_from("<4xI", data, last)[0] > len(data):
        raise ValueError("the last rows are missing")
