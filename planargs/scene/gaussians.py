"""Gaussians as plain arrays, in the working frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from planargs.core.files import read_arrays, write_arrays

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Gaussians:
    positions: Float[np.ndarray, "gaussian 3"]
    log_scales: Float[np.ndarray, "gaussian 3"]
    """Logarithms of the standard deviations along the Gaussian's own axes."""
    rotations: Float[np.ndarray, "gaussian 4"]
    """Quaternions (wxyz, of any length) that turn those axes into the world's."""
    opacity_logits: Float[np.ndarray, " gaussian"]
    harmonics: Float[np.ndarray, "gaussian coefficient 3"]
    """RGB − 0.5 in spherical harmonics: (degree + 1)² coefficients."""

    def __len__(self) -> int:
        return len(self.positions)


def save_gaussians(path: Path, gaussians: Gaussians) -> None:
    write_arrays(path, FORMAT, {}, vars(gaussians))


def load_gaussians(path: Path) -> Gaussians:
    return Gaussians(**read_arrays(path, FORMAT)[1])
