"""The commands and their flags. Only light modules are imported, so that `--help` is quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from planargs.pipeline.settings import Device, Preset, Settings

_Model = Annotated[str | None, tyro.conf.arg(metavar="HUB_ID|FOLDER")]


@dataclass(frozen=True)
class Reconstruction:
    """The flags of every command that runs stages."""

    out: Path | None = None
    """Where results go: SCENE/output, or NAME-output beside a file, if left out."""
    preset: Preset | None = None
    """How much effort to spend."""
    config: Path | None = None
    """A TOML file of settings, applied over the preset. Flags override both."""
    holdout: int | None = None
    """Leave out every Nth photo, for `eval`; 0 uses all. The output folder remembers it."""
    prompts: str | None = None
    """What planes to look for, such as "wall,floor,door"; "" for none. Remembered."""
    depth: Annotated[str | None, tyro.conf.arg(metavar="{stereo,sensor,dust3r,mono,FOLDER}")] = None
    """What to merge with stereo: by default a scan's sensor, which stereo ignores. Remembered."""
    no_stereo: tyro.conf.FlagCreatePairsOff[bool] = False
    """Use that source alone. Remembered until --depth is given again."""
    with_stereo: tyro.conf.FlagCreatePairsOff[bool] = False
    """Merge it with stereo even under --preset paper. Remembered likewise."""
    depth_model: _Model = None
    """The network for --depth dust3r or mono. Remembered."""
    detector: _Model = None
    """The Grounding DINO that finds the prompts' boxes. Remembered."""
    segmenter: _Model = None
    """The SAM that turns boxes into masks. Remembered."""
    allow_partial: tyro.conf.FlagCreatePairsOff[bool] = False
    """Go on even if under 80% of the photos could be posed."""
    vis: tyro.conf.FlagCreatePairsOff[bool] = False
    """Write pictures of each view's boxes, masks, depth, normals and confidence to vis/."""
    device: Device = "auto"
    """Where to train and render. auto takes a GPU if gsplat works on it."""
    settings: Annotated[Settings, tyro.conf.arg(name="")] = Settings()


@dataclass(frozen=True)
class Run(Reconstruction):
    """Turn photos, a video or a scan into splats.ply and mesh.ply."""

    scene: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="SCENE")] = Path()
    """A folder of photos with or without poses, a video, a scan's export, or an output folder."""


@dataclass(frozen=True)
class Preprocess(Run):
    """Compute the depth prior and planes.json."""


@dataclass(frozen=True)
class Train(Run):
    """Fit Gaussians and write splats.ply."""


@dataclass(frozen=True)
class Mesh(Run):
    """Fuse depth into mesh.ply."""

    source: Annotated[Literal["splats", "prior"], tyro.conf.arg(name="from")] = "splats"
    """prior skips training and writes mesh-prior.ply."""
    tsdf: tyro.conf.FlagCreatePairsOff[bool] = False
    """Fuse with a truncated signed distance field. This happens with or without the flag."""


@dataclass(frozen=True)
class Eval:
    """Score a scene's results, or any mesh, against the truth. Never trains."""

    scene: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="SCENE")] = Path()
    """What was given to `run`."""
    out: Path | None = None
    """Where its results are, if `run` was given --out."""
    truth: Path | None = None
    """A true mesh or a truth folder: SCENE/truth if left out."""
    mesh: Path | None = None
    """Score this mesh in place of the scene's results."""
    threshold: float = 0.05
    """The distance that counts as right, in the meshes' unit."""
    device: Device = "auto"
    """Where to render held-out views."""


@dataclass(frozen=True)
class Demo(Reconstruction):
    """Generate a furnished room with exact truth, reconstruct it and score the result."""

    scene: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="SCENE")] = Path(
        "planargs-demo"
    )
    """The folder to generate the room in."""
    seed: int = 0
    """Which room."""


@dataclass(frozen=True)
class Inspect:
    """Say in seconds what a capture holds, what looks wrong, and how long a run will take."""

    scene: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="SCENE")] = Path()
    """A folder of photos with or without poses, a video, or a scan's export."""
    preset: Preset | None = None
    """The effort to estimate the time for."""
    config: Path | None = None
    """A TOML file of settings, applied over the preset."""


Command = Run | Inspect | Preprocess | Train | Mesh | Eval | Demo
