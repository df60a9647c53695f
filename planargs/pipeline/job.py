"""What a stage is: a function from a Job to a Product.

A stage first computes, and returns how to write the result, so that a failure leaves the earlier
result whole. Its imports are local, since a cached stage must not pay for loading torch or Open3D.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planargs.capture.files import files_under
from planargs.capture.forms import Form
from planargs.pipeline.settings import Device, Settings
from planargs.pipeline.sources import Sources
from planargs.pipeline.workspace import content_digest
from planargs.scene.gaussians import Gaussians, load_gaussians
from planargs.scene.prior import Prior, load_prior
from planargs.scene.scene import Scene, load_scene

if TYPE_CHECKING:
    from planargs.capture.data import Capture

UNPACKED = "cache/unpacked"
FRAMES = "frames"
POSES_FILE = "cache/poses.npz"
SCENE_FILE = "cache/scene.npz"
ESTIMATE_FILE = "cache/estimate.npz"
MEASURED_FILE = "cache/measured.npz"
REGIONS_FILE = "cache/regions.npz"
PRIOR_FILE = "cache/prior.npz"
GAUSSIANS_FILE = "cache/gaussians.npz"
CHECKPOINT_FILE = "checkpoint.npz"

Inputs = dict[str, Any]
"""What a stage's result depends on, beside its settings. None is a value that does not count."""


@dataclass
class Job:
    """What one stage may read: the command's wishes, and the stored results of earlier stages.

    Stages run in order, so a result is never loaded before it is up to date.
    """

    photos: Path
    """What the user gave as the scene."""
    out: Path
    settings: Settings
    holdout: int
    sources: Sources
    wished_device: Device
    allow_partial: bool
    form: Form | None
    """None where only the stored scene is left, or while an archive is still packed."""
    capture: "Capture | None" = None
    """Once a stage has read it."""
    source: str = ""
    """The key of the stage before the one that is running."""
    scratch: Path = field(init=False)
    """An empty folder that lasts until the running stage's product is written."""
    _digests: dict[str, str] = field(default_factory=dict)

    @cached_property
    def device(self) -> str:
        from planargs.render.device import choose_device

        return choose_device(self.wished_device)

    @cached_property
    def network_device(self) -> str:
        """The networks need torch alone, so they take a GPU that gsplat cannot."""
        import torch

        return "cuda" if self.wished_device != "cpu" and torch.cuda.is_available() else "cpu"

    @cached_property
    def scene(self) -> Scene:
        return load_scene(self.out / SCENE_FILE)

    @cached_property
    def prior(self) -> Prior:
        return load_prior(self.out / PRIOR_FILE)

    @cached_property
    def gaussians(self) -> Gaussians:
        return load_gaussians(self.out / GAUSSIANS_FILE)

    def maps_digest(self, name: str) -> str | None:
        """Of the maps in a folder that the sources name, or None if it is gone."""
        folder = self.photos / name
        if name not in self._digests and folder.is_dir():
            kinds = (".npy", ".png", ".json")
            paths = [path for path in files_under(folder) if path.suffix.lower() in kinds]
            self._digests[name] = content_digest(folder, paths)
        return self._digests.get(name)


@dataclass(frozen=True)
class Product:
    writers: dict[str, Callable[[Path], object]]
    """By path in the output folder."""
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Stage:
    after: str | None
    section: str | None
    """The part of the settings that it reads."""
    compute: Callable[[Job], Product]
    inputs: Callable[[Job], Inputs | None] = lambda job: {}
    """None if the job does not need this stage."""
    revision: int = 1
    """Raised when the code gives another result, so that its own command makes it again."""
    saving: str = "Lower --photos.max-pixels, or use fewer photos"
    """What to do if it runs out of memory."""
