"""GroundedSAM: Grounding DINO's boxes, then SAM's masks. Importing this file loads no torch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from planargs.priors.weights import locate

if TYPE_CHECKING:
    from planargs.priors.grounding_dino import Detector
    from planargs.priors.sam import Segmenter


def load_grounded_sam(
    detector: str,
    segmenter: str,
    prompts: Sequence[str],
    device: str,
    announce: Callable[[str], None] = lambda text: None,
) -> tuple["Detector", "Segmenter"]:
    """Each model is a hub id or a folder. `announce` hears of downloads."""
    folders = [locate(name, announce=announce) for name in (detector, segmenter)]
    # Only now is transformers known to be installed.
    from planargs.priors.grounding_dino import Detector
    from planargs.priors.sam import Segmenter

    return Detector(folders[0], prompts, device, detector), Segmenter(folders[1], device, segmenter)
