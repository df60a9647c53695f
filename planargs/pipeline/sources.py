"""Where depth and regions come from, once the defaults are filled in. Imports nothing heavy."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from planargs.capture.map_files import PUBLISHED_DEPTH, PUBLISHED_MASKS, is_published
from planargs.core.errors import PlanargsError
from planargs.core.progress import note
from planargs.pipeline.wishes import NETWORKS, SENSOR, Wishes
from planargs.priors.weights import ModelError, locate

DEPTH_MODELS = {
    "dust3r": "naver/DUSt3R_ViTLarge_BaseDecoder_512_dpt",
    "mono": "depth-anything/Depth-Anything-V2-Small-hf",
}
DETECTOR = "IDEA-Research/grounding-dino-tiny"
SEGMENTER = "facebook/sam-vit-base"
PAPER_PROMPTS = ("wall", "floor", "door", "screen", "window", "ceiling", "table")
_HOW_TO_GET = "pip install 'planargs[models]' and connect to the Hugging Face hub, or give"


@dataclass(frozen=True)
class Sources:
    for_paper: bool = False
    """Whether the paper's sources stood in for those that the user did not name."""
    depth: str = "stereo"
    stereo: bool = True
    depth_model: str = ""
    prompts: tuple[str, ...] = ()
    detector: str = DETECTOR
    segmenter: str = SEGMENTER
    masks: str = ""
    """A folder of ready regions, named like one of depth maps."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What was wanted and could not be had, with the reason."""


def choose_sources(
    wishes: Wishes, scene: Path, has_sensor: bool, for_paper: bool, stored: Sources
) -> Sources:
    """The folders of `stored` count as present: an output folder has their content."""

    def has_published(name: str) -> bool:
        return is_published(scene / name) or name == stored.depth == f"./{PUBLISHED_DEPTH}"

    depth, prompts, masks = wishes.depth, wishes.prompts, ""
    if for_paper and depth is None:
        depth = f"./{PUBLISHED_DEPTH}" if has_published(f"./{PUBLISHED_DEPTH}") else "dust3r"
    if depth == SENSOR and not has_sensor:
        raise PlanargsError(f"{scene} has no sensor depth. Give --depth stereo.")
    depth = depth or (SENSOR if has_sensor else "stereo")
    stereo = depth == "stereo" or (not for_paper if wishes.stereo is None else wishes.stereo)
    if prompts is None:
        homes = [depth.rpartition("/")[0]] * has_published(depth) + ["."] * for_paper
        folders = (f"{home}/{PUBLISHED_MASKS}" for home in homes)
        masks = next((f for f in folders if (scene / f).is_dir() or f == stored.masks), "")
        prompts = PAPER_PROMPTS if for_paper and not masks else ()
    return Sources(
        for_paper,
        depth,
        stereo,
        (wishes.depth_model or DEPTH_MODELS[depth]) if depth in NETWORKS else "",
        prompts,
        wishes.detector or DETECTOR,
        wishes.segmenter or SEGMENTER,
        masks,
    )


def require_effect(said: Wishes, sources: Sources) -> None:
    if said.stereo is False and sources.stereo:
        raise PlanargsError("--no-stereo leaves no depth. Give another source with --depth.")
    if said.depth_model and not sources.depth_model:
        raise PlanargsError(f"--depth-model needs --depth {' or --depth '.join(NETWORKS)}.")


def with_depth_model(sources: Sources, wishes: Wishes) -> Sources:
    """Fetch the depth network. If only the preset wanted it, stereo can stand in."""
    if sources.depth not in NETWORKS:
        return sources
    try:
        locate(sources.depth_model, () if sources.depth == "dust3r" else ("transformers",), note)
    except ModelError as error:
        remedy = f"To get it, {_HOW_TO_GET} its folder as --depth-model."
        if wishes.depth_model:
            remedy = f"Give the hub id or folder of a model like {DEPTH_MODELS[sources.depth]}."
        if wishes.depth or wishes.depth_model or wishes.stereo is False:
            raise PlanargsError(
                f"--depth {sources.depth} has no model: {error}. {remedy}"
            ) from error
        note(f"Warning: stereo stands in for the paper's DUSt3R: {error}. {remedy}")
        skipped = sources.skipped | {"depth": f"{sources.depth}: {error}"}
        return replace(sources, depth="stereo", stereo=True, depth_model="", skipped=skipped)
    return sources


def with_prompt_models(sources: Sources, wishes: Wishes) -> Sources:
    """Fetch the detector and the segmenter. If a default one is missing, drop the prompts."""
    if not sources.prompts:
        return sources
    for flag, name in (("detector", wishes.detector), ("segmenter", wishes.segmenter)):
        try:
            if name:
                locate(name, announce=note)
        except ModelError as error:
            raise PlanargsError(
                f'--{flag} has no model: {error}. Mend that, or go on with --prompts "".'
            ) from error
    try:
        locate(sources.detector, announce=note)
        locate(sources.segmenter, announce=note)
    except ModelError as error:
        prompts = ", ".join(sources.prompts)
        note(
            f"Warning: the prompts went unserved ({prompts}): {error}. Geometry alone finds the "
            "planes, and names them wall, floor, ceiling, table or other. To get the models, "
            f"{_HOW_TO_GET} their folders as --detector and --segmenter."
        )
        skipped = sources.skipped | {"prompts": f"{prompts}: {error}"}
        return replace(sources, prompts=(), skipped=skipped)
    return sources
