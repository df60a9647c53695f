"""Choosing where to render."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from planargs.core.errors import PlanargsError
from planargs.core.progress import note
from planargs.render.contract import Backend


def choose_device(wish: Literal["auto", "cpu", "cuda"]) -> str:
    """Either "cpu" or "cuda": the GPU if it is allowed and gsplat works on it."""
    if wish == "cpu":
        return "cpu"
    if not torch.cuda.is_available():
        if wish == "cuda":
            raise PlanargsError("torch finds no CUDA GPU on this machine. Use --device cpu.")
        return "cpu"
    problem = _gsplat_problem()
    if problem is None:
        return "cuda"
    if wish == "cuda":
        raise PlanargsError(f"The GPU cannot be used: {problem}. Mend that, or use --device cpu.")
    note(f"Using the CPU although there is a GPU: {problem}.")
    return "cpu"


def backend_for(device: str) -> Backend:
    """Imported late, so that the CPU needs no gsplat and a GPU no numba."""
    if device == "cpu":
        from planargs.render import cpu

        return cpu
    from planargs.render import cuda

    return cuda


@contextmanager
def kernels_own_the_cores() -> Iterator[None]:
    """Keep torch on one thread: after each operation its workers spin on the kernels' cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _gsplat_problem() -> str | None:
    try:
        import gsplat

        # gsplat compiles its CUDA code at the first call, which can fail in many ways.
        directions = torch.ones(1, 3, device="cuda")
        gsplat.spherical_harmonics(0, directions, directions[None])
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "gsplat":
            return "gsplat is not installed (pip install 'planargs[cuda]')"
        return f"gsplat cannot compile or run its CUDA code ({type(error).__name__})"
    return None
