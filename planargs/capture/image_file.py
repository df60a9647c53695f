"""Opening image files of any kind, within our limits on size and on memory."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import pillow_heif
from PIL import Image

from planargs.capture.float_tiff import FloatTiff
from planargs.core.errors import PlanargsError
from planargs.core.limits import MOST_PIXELS

pillow_heif.register_heif_opener()

T = TypeVar("T")
Shrink = Callable[[Image.Image, tuple[float, float]], T]
"""Takes the pixels, and the width and height of them that the picture fills."""

_DECODERS = 8
_PIXELS_AT_ONCE = 75_000_000
"""Decoding takes up to about 10 bytes a pixel. A larger image is decoded alone."""
_FAILURES = (ValueError, EOFError, RuntimeError)
"""What libheif and some of Pillow's decoders raise in place of an OSError."""


class _LiftedLimit:
    """Sets Pillow's own limit, which large phone photos exceed, aside while any thread is inside.

    The limit is one global of the process, and no call takes another.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limit = Image.MAX_IMAGE_PIXELS

    def __enter__(self) -> int | None:
        with self._lock:
            if not self._inside:
                self._limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            self._inside += 1
            return self._limit

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                Image.MAX_IMAGE_PIXELS = self._limit


class _Budget:
    """Makes threads wait until there is room for their pixels, however many cores there are."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken = 0

    @contextmanager
    def taking(self, pixels: int) -> Iterator[None]:
        pixels = min(pixels, _PIXELS_AT_ONCE)
        with self._changed:
            self._changed.wait_for(lambda: self._taken + pixels <= _PIXELS_AT_ONCE)
            self._taken += pixels
        try:
            yield
        finally:
            with self._changed:
                self._taken -= pixels
                self._changed.notify_all()


_lifted_limit, _budget = _LiftedLimit(), _Budget()


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The file with only its header read. Use this in place of `Image.open`."""
    with ExitStack() as stack:
        with _lifted_limit as pillows_limit:
            image = _open(path)
        stack.callback(image.close)
        pixels = image.width * image.height
        if pixels > MOST_PIXELS:
            raise PlanargsError(
                f"{path} is {image.width}×{image.height}, which is over the limit of "
                f"{MOST_PIXELS // 10**6} megapixels an image. Shrink it."
            )
        if pillows_limit is not None and pixels > pillows_limit:
            stack.enter_context(_lifted_limit)
        yield image


def with_pixels(path: Path, shrink: Shrink[T], least_size: tuple[int, int] | None = None) -> T:
    """Decode the file, once there is memory for it, and keep only what `shrink` makes of it.

    JPEG decodes at down to an eighth of its size for that much less work, if `least_size` allows.
    """
    with opened(path) as image:
        whole = image.width * image.height
        draft = image.draft("RGB", least_size) if least_size else None

        def work() -> T:
            with closing(image):
                try:
                    image.load()
                except _FAILURES as error:
                    raise OSError(f"{path} cannot be decoded: {error}") from error
                return shrink(image, draft[1][2:] if draft else image.size)

        # A progressive JPEG is held whole, at whatever size it comes out.
        pixels = whole if "progressive" in image.info else image.width * image.height
        with _budget.taking(pixels):
            return _decoders(os.getpid()).submit(work).result()


@cache
def _decoders(process: int) -> ThreadPoolExecutor:
    """Always the same few threads, since glibc keeps freed memory for each. A fork gets its own."""
    return ThreadPoolExecutor(_DECODERS)


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path)
    except Image.UnidentifiedImageError:
        return FloatTiff(path)
    except _FAILURES as error:
        raise OSError(f"{path} cannot be opened: {error}") from error
