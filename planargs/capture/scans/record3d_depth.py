"""Record3D's two kinds of depth file. A damaged one raises OSError or ValueError."""

import re
import struct
from pathlib import Path

import av
import lzfse
import numpy as np
from jaxtyping import Float

from planargs.capture.scans.depth_files import trusted

_MOST_BYTES = 64_000_000
"""Unpacked. The largest real map has about a fiftieth of it."""
_LONE_CHANNEL = re.compile(rb"(channels\0chlist\0\x13\0\0\0)[A-Z]")


def read_packed(
    path: Path, confidence: Path | None, size: tuple[int, int], photo_size: tuple[int, int]
) -> Float[np.ndarray, "height width"]:
    metres = np.frombuffer(_unpacked(path), "<f4")
    width, height = size
    if not (width and height):
        # Early versions state no size, but depth has the photo's shape.
        width = round(np.sqrt(len(metres) * photo_size[0] / photo_size[1]))
        height = len(metres) // max(width, 1)
    if not 0 < len(metres) == width * height:
        raise ValueError(f"{path.name} holds {len(metres)} values, and not {width}×{height}")
    levels = np.frombuffer(_unpacked(confidence), np.uint8) if confidence else None
    shape = height, width
    return trusted(metres.reshape(shape), None if levels is None else levels.reshape(shape))


def read_exr(path: Path) -> Float[np.ndarray, "height width"]:
    """Depth is in the red channel, or in the only one."""
    # FFmpeg decodes a lone channel only if it is called Y.
    data = _LONE_CHANNEL.sub(rb"\1Y", path.read_bytes(), count=1)
    try:
        (frame,) = av.CodecContext.create("exr", "r").decode(av.Packet(data))
    except (av.FFmpegError, ValueError) as error:
        raise ValueError(f"{path.name} is no readable EXR file") from error
    assert isinstance(frame, av.VideoFrame)
    if not (floats := re.search(r"f(16|32)", frame.format.name)):
        raise ValueError(f"{path.name} holds whole numbers, and not metres")
    # Converting the frame would clip it to 1, so its plane is taken as it is.
    plane = frame.planes[frame.format.components[0].plane]
    values = np.frombuffer(bytes(plane), f"float{floats[1]}").reshape(frame.height, -1)
    return trusted(values[:, : frame.width], None)


def _unpacked(path: Path) -> bytes:
    data = path.read_bytes()
    try:
        if _stated_size(data) > _MOST_BYTES:
            raise ValueError(f"{path.name} would unpack to over {_MOST_BYTES:,} bytes")
        return bytes(lzfse.decompress(data))
    except (lzfse.error, struct.error) as error:
        raise ValueError(f"{path.name} is cut short or damaged") from error


def _stated_size(data: bytes) -> int:
    """The sum of what the LZFSE blocks say that they hold. The library sets no limit."""
    total = start = 0
    while (kind := data[start : start + 4]) != b"bvx$":
        (size,) = struct.unpack_from("<I", data, start + 4)
        total += size
        if kind == b"bvx-":
            start += 8 + size
        elif kind == b"bvxn":
            start += 12 + struct.unpack_from("<I", data, start + 8)[0]
        elif kind == b"bvx2":
            literals, matches, header = struct.unpack_from("<QQI", data, start + 8)
            start += max(header, 1) + (literals >> 20) % 2**20 + (matches >> 40) % 2**20
        else:
            raise lzfse.error
    return total
