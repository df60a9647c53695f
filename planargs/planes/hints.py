"""What a view's prompted regions say about its labels."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Hint(NamedTuple):
    label: Int[np.ndarray, "height width"]
    """1 + an index into the candidates, or 0."""
    gain: Float[np.ndarray, "height width"]
    """What a pixel gains by taking that label. Meeting a fully confident measurement gains 1."""
