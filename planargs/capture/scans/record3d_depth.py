"""Record3D's depth, packed with LZFSE. A damaged file raises OSError or ValueError."""

import struct
from pathlib import Path

import lzfse
import numpy as np
from jaxtyping import Float

from planargs.capture.depth_files import trusted

_MOST_BYTES = 64_000_000
"""Unpacked. The largest real map has about a fiftieth of it."""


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
