"""What a small camera makes of the light: exposure, a tone curve and noise."""

import numpy as np
from jaxtyping import Float, UInt8

from planargs.synthetic.materials import Random

JPEG_QUALITY = 90
_MID_GREY = 0.3
_ADAPTATION = 0.2
"""How far the automatic exposure follows what each view sees."""
_SHOT_NOISE, _READ_NOISE = 0.009, 0.001


def meter(radiance: Float[np.ndarray, "height width 3"]) -> Float[np.ndarray, " 3"]:
    """The typical colour of a view, little swayed by a window or a lamp."""
    return np.exp(np.log(radiance + 0.01).mean(axis=(0, 1)))


def develop(
    radiance: Float[np.ndarray, "height width 3"],
    room_colour: Float[np.ndarray, " 3"],
    random: Random,
) -> UInt8[np.ndarray, "height width 3"]:
    """The photo, exposed and partly white-balanced for a room that meters as `room_colour`."""
    level = room_colour.mean()
    gain = _MID_GREY / level * (level / meter(radiance[::4, ::4]).mean()) ** _ADAPTATION
    gain *= np.exp(random.normal(0, 0.015)) * (level / room_colour) ** 0.6
    signal = radiance * gain.astype(np.float32)
    deviation = np.sqrt(_SHOT_NOISE**2 * signal + _READ_NOISE**2)
    signal += deviation * random.standard_normal(signal.shape, np.float32)
    toned = np.tanh(np.maximum(signal, 0)) ** (1 / 2.2)
    return np.round(255 * toned).astype(np.uint8)
