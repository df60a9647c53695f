"""Video files as cameras write them. The colour maths is the standards', not FFmpeg's."""

from fractions import Fraction
from itertools import chain

import av
import numpy as np

MATRICES = {"bt601": (6, 0.299, 0.114), "bt709": (1, 0.2126, 0.0722), "bt2020": (9, 0.2627, 0.0593)}
"""The code in H.273, and the shares of red and blue in luma."""
TRANSFERS = {None: 1, "pq": 16, "hlg": 18}
BT2020_FROM_BT709 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)
_TICKS = 90_000


def write_video(
    path,
    frames,
    *,
    rate=30,
    times=None,
    rotation=0,
    mirrored=False,
    hdr=None,
    matrix="bt709",
    full_range=False,
    pixel_aspect=1,
    codec="libx264",
    options=None,
    container_options=None,
    extra_streams=None,
):
    """Store `frames`, which are 8-bit sRGB arrays with even sides, and return `path`.

    A player turns them by `rotation` degrees anticlockwise, and then mirrors them if `mirrored`.
    `times` are in seconds; negative ones make an edit list that hides those frames. `hdr` is "hlg"
    or "pq", and takes floats too: linear light with diffuse white at 1. `extra_streams` is called
    with the container, before the first frame is written.
    """
    frames = iter(frames)
    first = next(frames)
    matrix = "bt2020" if hdr else matrix
    quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        settings = {"crf": "14", "preset": "superfast", **quiet, **(options or {})}
        stream = container.add_stream(codec, rate=Fraction(rate), options=settings)
        coder = stream.codec_context
        coder.height, coder.width = first.shape[:2]
        coder.pix_fmt = "yuv420p10le" if hdr else "yuv420p"
        coder.colorspace, coder.color_range = MATRICES[matrix][0], 2 if full_range else 1
        coder.color_trc, coder.color_primaries = TRANSFERS[hdr], 9 if hdr else 1
        coder.sample_aspect_ratio = Fraction(pixel_aspect)
        coder.time_base = 1 / Fraction(rate) if times is None else Fraction(1, _TICKS)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if extra_streams:
            extra_streams(container)
        for index, image in enumerate(chain([first], frames)):
            signal = _hdr_signal(image, hdr) if hdr else image / np.float32(255)
            frame = _yuv_frame(signal, matrix, full_range, 10 if hdr else 8)
            frame.pts = index if times is None else round(times[index] * _TICKS)
            frame.time_base = coder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _hdr_signal(image, hdr):
    """BT.2100's signal, with diffuse white at BT.2408's 203 cd/m²."""
    if image.dtype == np.uint8:
        image = image / 255
        image = np.where(image <= 0.04045, image / 12.92, ((image + 0.055) / 1.055) ** 2.4)
    nits = 203 * image @ BT2020_FROM_BT709.T
    if hdr == "pq":
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = np.maximum(nits @ [0.2627, 0.6780, 0.0593], 1e-9)[..., None] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def _yuv_frame(signal, matrix, full_range, bits):
    _, red, blue = MATRICES[matrix]
    luma = signal @ np.float32([red, 1 - red - blue, blue])
    planes = [luma]
    for channel, share in ((2, blue), (0, red)):
        full = (signal[..., channel] - luma) / (2 - 2 * share)
        planes.append((full[::2, ::2] + full[1::2, ::2] + full[::2, 1::2] + full[1::2, 1::2]) / 4)
    top, unit = 2**bits - 1, 2 ** (bits - 8)
    spans = (top,) * 3 if full_range else (219 * unit, 224 * unit, 224 * unit)
    zeros = (0 if full_range else 16 * unit, 128 * unit, 128 * unit)
    frame = av.VideoFrame(*luma.shape[::-1], "yuv420p10le" if bits == 10 else "yuv420p")
    for plane, values, span, zero in zip(frame.planes, planes, spans, zeros, strict=True):
        rows = np.frombuffer(plane, "<u2" if bits == 10 else "u1").reshape(plane.height, -1)
        rows[:, : plane.width] = np.clip(np.rint(values * span + zero), 0, top)
    return frame
