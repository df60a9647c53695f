"""A decoded frame as an array: in sRGB to keep, or small and grey to judge."""

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from jaxtyping import UInt8

from planargs.capture.video.hdr import TRANSFERS, WIDE_GAMUTS, to_srgb
from planargs.capture.video.probe import VideoInfo

Rgb = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]

_MOST_PIXELS = 1920 * 1080
_GREY_PIXELS = 640 * 360
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def upright_rgb(frame: av.VideoFrame, info: VideoInfo) -> Rgb:
    """What a player shows, at no more than Full HD's count of pixels."""
    width, height = _shrunk(info.width, info.height, _MOST_PIXELS)
    size = (height, width) if info.rotation % 180 else (width, height)
    image = np.rot90(stored_rgb(frame, *size), info.rotation // 90)
    return np.ascontiguousarray(image[:, ::-1] if info.mirrored else image)


def stored_rgb(frame: av.VideoFrame, width: int, height: int) -> Rgb:
    hdr = TRANSFERS.get(frame.color_trc)
    mapped = hdr or frame.color_primaries in WIDE_GAMUTS
    # The two fields of an interlaced frame show different moments, and must not be mixed.
    rows = frame.height if frame.interlaced_frame else height
    image = (
        VideoReformatter()
        .reformat(frame, width, rows, "rgb48le" if mapped else "rgb24", interpolation=_EXACT)
        .to_ndarray()
    )
    if frame.interlaced_frame:
        image = cv2.resize(image[::2], (width, height), interpolation=cv2.INTER_CUBIC)
    return to_srgb(image, hdr, frame.color_primaries) if mapped else image


def small_grey(frame: av.VideoFrame, info: VideoInfo, scaler: VideoReformatter) -> Grey:
    width, height = _shrunk(info.width, info.height, _GREY_PIXELS)
    size = (height, width) if info.rotation % 180 else (width, height)
    return scaler.reformat(frame, *size, "gray", interpolation="AREA", threads=1).to_ndarray()


def _shrunk(width: int, height: int, most_pixels: int) -> tuple[int, int]:
    scale = min(1, (most_pixels / (width * height)) ** 0.5)
    return max(1, round(width * scale)), max(1, round(height * scale))
