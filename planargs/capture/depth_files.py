"""A sensor's depth files to metres. A damaged file raises OSError or ValueError."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from planargs.capture.data import SensorDepth
from planargs.capture.image_file import opened
from planargs.capture.images import UNREADABLE
from planargs.capture.lens import Lens
from planargs.core.limits import MOST_PIXELS

MILLIMETRES = 1000.0
_NEAREST_MILLIMETRES = 100
"""No view of a room lies all this close, so floats that stay below it are metres."""


def depth_file(
    path: Path | None,
    confidence: Path | None = None,
    per_metre: float = MILLIMETRES,
    lens: Lens | None = None,
) -> SensorDepth | None:
    """A 16-bit PNG or a .npy file, which is not opened until it is needed."""
    return SensorDepth(path, partial(_read, path, confidence, per_metre), lens) if path else None


def trusted(metres: np.ndarray, confidence: np.ndarray | None) -> Float[np.ndarray, "height width"]:
    """Zero where depth is unknown or has the lowest confidence, which every app writes as 0."""
    keep = np.isfinite(metres) & (metres > 0)
    if confidence is not None:
        confident = (confidence > 0).astype(np.uint8)
        keep &= cv2.resize(confident, keep.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    return np.where(keep, metres, 0).astype(np.float32)


def stored_values(path: Path) -> np.ndarray:
    """Those of an image, or of a .npy file, which is mapped and not yet read."""
    if path.suffix.lower() != ".npy":
        with opened(path) as image:
            return np.array(image)
    values = np.lib.format.open_memmap(path, "r")
    if values.dtype.kind not in "fiu":
        raise ValueError(f"{path.name} holds no numbers")
    return values.squeeze()


def without_saturated(counts: np.ndarray) -> np.ndarray:
    """Sensors write the largest value where they measured nothing."""
    return np.where(counts == np.iinfo(np.uint16).max, 0, counts)


def _read(path: Path, confidence: Path | None, per_metre: float) -> Float[np.ndarray, "_ _"]:
    values = _decode(path)
    if values.ndim != 2 or values.itemsize < 2:
        raise ValueError(f"{path.name} is a picture in colour or in 8 bits, and no depth map")
    if values.dtype.kind != "f":
        values = without_saturated(values)
    elif trusted(values, None).max() < _NEAREST_MILLIMETRES:
        per_metre = 1.0
    levels = np.atleast_3d(_decode(confidence))[..., 0] if confidence else None
    return trusted(values / np.float64(per_metre), levels)


def _decode(path: Path) -> np.ndarray:
    try:
        values = stored_values(path)
    except (*UNREADABLE, EOFError) as error:
        raise OSError(f"{path.name} cannot be read") from error
    if not 0 < values.size <= MOST_PIXELS:
        raise ValueError(f"{path.name} holds no map of numbers")
    return np.array(values)
