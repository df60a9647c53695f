"""Where the time of one CPU training step goes, on one core and on all.

python scripts/profile_step.py OUT_FOLDER

The folder is the output of `planargs train`. The steps are real ones, at full size, on a copy of
its Gaussians.
"""

import argparse
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from llvmlite.binding import get_host_cpu_name

from planargs.core.parallel import core_count
from planargs.render import cpu, cpu_tiles
from planargs.render.device import kernels_own_the_cores
from planargs.render.table import to_table
from planargs.scene.gaussians import Gaussians, load_gaussians
from planargs.scene.prior import load_prior
from planargs.scene.scene import Scene, load_scene
from planargs.simd.threads import using_cores
from planargs.train import cpu_adam, step
from planargs.train.loop import recipe_for, targets_of
from planargs.train.settings import TrainSettings
from planargs.train.state import State
from planargs.train.targets import ViewTarget

STEPS = 100
# Each part's functions. The losses get what is left, since autograd scatters their backward pass.
PARTS: dict[str, list[tuple[Any, str]]] = {
    "projection": [(step, "visible_rows"), (cpu._Project, "forward"), (cpu._Project, "backward")],
    "sorting": [(cpu_tiles, "sort_into_tiles")],
    "blending, forward": [(cpu._Blend, "forward")],
    "blending, backward": [(cpu._Blend, "backward")],
    "losses": [(step, "take_step")],
    "optimiser": [(cpu_adam, "adam_step"), (step, "_update_exposure"), (step, "add_evidence")],
}


@contextmanager
def timing_parts() -> Iterator[dict[str, float]]:
    """Seconds in each part's functions, less the time that they spend in other parts."""
    seconds: dict[str, float] = defaultdict(float)
    callers = ["outside"]

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            callers.append(part)
            start = time.perf_counter()
            result = function(*arguments)
            elapsed = time.perf_counter() - start
            seconds[callers.pop()] += elapsed
            seconds[callers[-1]] -= elapsed
            return result

        return call

    with ExitStack() as patches:
        for part, functions in PARTS.items():
            for owner, name in functions:
                patches.enter_context(patch.object(owner, name, timed(part, getattr(owner, name))))
        yield seconds


def step_milliseconds(
    scene: Scene, gaussians: Gaussians, targets: list[ViewTarget], cores: int
) -> list[float]:
    # The last steps of a long run, whose learning rates leave the Gaussians nearly as they are.
    settings = TrainSettings(steps=1000 * STEPS)
    recipe = recipe_for(scene, settings)
    state = State.starting_at(gaussians, len(targets), "cpu")
    state.step = settings.steps - STEPS - 1
    with kernels_own_the_cores(), using_cores(cores):
        step.take_step(state, targets, recipe, "cpu")  # loads the kernels
        with timing_parts() as seconds:
            for _ in range(STEPS):
                step.take_step(state, targets, recipe, "cpu")
    times = [1000 * seconds[part] / STEPS for part in PARTS]
    return [*times, math.fsum(times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, metavar="OUT_FOLDER")
    cache = parser.parse_args().out / "cache"
    files = [cache / name for name in ("scene.npz", "prior.npz", "gaussians.npz")]
    if missing := [str(file) for file in files if not file.is_file()]:
        parser.error(f"{', '.join(missing)} not found. Run `planargs train` first.")
    scene, prior, gaussians = load_scene(files[0]), load_prior(files[1]), load_gaussians(files[2])

    targets, table = targets_of(scene, prior, "cpu"), to_table(gaussians)
    for target in targets:
        target.photo(target.view.camera)
    cameras = [view.camera for view in scene.views]
    in_view = sum(len(cpu.in_view(table, camera)) for camera in cameras) / len(cameras)
    print(
        f"{len(gaussians):,} Gaussians, {in_view:,.0f} in view; "
        f"{cameras[0].width}x{cameras[0].height}; CPU {get_host_cpu_name()}; mean of {STEPS} steps"
    )
    one, every = (
        step_milliseconds(scene, gaussians, targets, cores) for cores in (1, core_count())
    )
    print(f"\n| Part | 1 core, ms | {core_count()} cores, ms | Speed-up |\n|---|---|---|---|")
    for part, alone, shared in zip([*PARTS, "step"], one, every, strict=True):
        print(f"| {part} | {alone:.1f} | {shared:.1f} | {alone / shared:.2f} |")


if __name__ == "__main__":
    main()
