"""Which photos share a camera, and the focal length that their EXIF data suggest."""

import math
from dataclasses import dataclass

from PIL.ExifTags import Base

from planargs.capture.data import Picture
from planargs.capture.image_file import opened
from planargs.capture.orientation import exif_tags
from planargs.capture.pixels import picture_size

_FILM_DIAGONAL = math.hypot(36, 24)
_MILLIMETRES_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_PLAUSIBLE = (0.15, 6.0)
"""Focal lengths over the diagonal. Editors that resize a photo often leave wrong tags."""
_IDENTITY = (
    *(Base.Make, Base.Model, Base.LensModel),
    *(Base.FocalLength, Base.FocalLengthIn35mmFilm, Base.DigitalZoomRatio),
)


@dataclass(frozen=True)
class Device:
    """A camera with one lens at one zoom. Equal devices share their intrinsics."""

    identity: tuple[str, ...]
    size: tuple[int, int]
    focal: float | None
    """Over the photo's diagonal, if the tags give it."""


def device_of(picture: Picture) -> Device:
    """May raise one of `UNREADABLE`."""
    size = picture_size(picture)
    with opened(picture.path) as image:
        tags = exif_tags(image)
    identity = tuple(str(tags.get(tag, "")).strip("\0 ") for tag in _IDENTITY)
    return Device(identity, size, _focal(tags, size))


def _focal(tags: dict, size: tuple[int, int]) -> float | None:
    def number(tag: int) -> float:
        try:
            return float(tags.get(tag, 0))
        except (TypeError, ValueError, ZeroDivisionError):
            return 0.0

    guesses = [number(Base.FocalLengthIn35mmFilm) / _FILM_DIAGONAL]
    unit = _MILLIMETRES_PER_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
    # The resolution refers to the size that the camera recorded, not to a shrunk copy's.
    recorded = number(Base.ExifImageWidth), number(Base.ExifImageHeight)
    diagonal = math.hypot(*(recorded if min(recorded) > 0 else size))
    guesses.append(number(Base.FocalLength) * number(Base.FocalPlaneXResolution) / unit / diagonal)
    return next((guess for guess in guesses if _PLAUSIBLE[0] < guess < _PLAUSIBLE[1]), None)
