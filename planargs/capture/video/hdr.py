"""HDR and wide-gamut signals to sRGB. The curves are BT.2100's, and the levels BT.2408's."""

from functools import cache

import cv2
import numpy as np
from jaxtyping import Float, UInt8, UInt16

TRANSFERS = {16: "PQ", 18: "HLG"}
"""By their code in H.273."""
WIDE_GAMUTS = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]],
}
"""Linear sRGB from BT.2020 and from Display P3, by their code in H.273."""
_BT709, _BT2020 = 1, 9
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_WHITE_NITS = 203
_HLG_PEAK_NITS, _HLG_GAMMA = 1000, 1.2
_KNEE = 0.75
"""Light up to this share of diffuse white is kept as it is. All the rest shares what is left."""
_LEVELS = np.linspace(0, 1, 2**16)


def to_srgb(
    signal: UInt16[np.ndarray, "height width 3"], hdr: str | None, primaries: int
) -> UInt8[np.ndarray, "height width 3"]:
    """One fixed curve serves all frames, so that a surface keeps its colour from view to view."""
    light = _light_table(hdr)[signal]
    if hdr == "HLG":
        light *= cv2.pow(cv2.transform(light, _LUMINANCE), _HLG_GAMMA - 1)[..., None]
        light *= _HLG_PEAK_NITS / _WHITE_NITS
    if primaries != _BT709:
        light = cv2.transform(light, np.array(WIDE_GAMUTS.get(primaries, WIDE_GAMUTS[_BT2020])))
    if hdr:
        light *= _highlight_gain(light)[..., None]
    light *= len(_LEVELS) - 1
    return _srgb_table()[light.clip(0, len(_LEVELS) - 1, out=light).astype(np.uint16)]


def _highlight_gain(
    light: Float[np.ndarray, "height width 3"],
) -> Float[np.ndarray, "height width"]:
    """A shoulder that leaves the knee with slope 1 and tends to 1. One gain a pixel keeps hue."""
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    return (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak


@cache
def _light_table(hdr: str | None) -> Float[np.ndarray, " level"]:
    """Light with diffuse white at 1; for HLG, the scene's light with its peak at 1."""
    if hdr == "PQ":
        m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
        root = _LEVELS ** (1 / m2)
        light = 10_000 / _WHITE_NITS * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)
    elif hdr == "HLG":
        a, b, c = 0.17883277, 0.28466892, 0.55991073
        light = np.where(_LEVELS <= 0.5, _LEVELS**2 / 3, (np.exp((_LEVELS - c) / a) + b) / 12)
    else:
        light = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _srgb_table() -> UInt8[np.ndarray, " level"]:
    return np.rint(np.interp(_LEVELS, _light_table(None), 255 * _LEVELS)).astype(np.uint8)
