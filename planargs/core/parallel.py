"""Work on all cores. Threads suffice, since the kernels and libraries release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from planargs.core.progress import track

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(work: Callable[[T], R], items: Iterable[T], task: str | None = None) -> list[R]:
    """`work` applied to each item, in order, with progress reported under the name `task`."""
    items = list(items)
    pool = ThreadPoolExecutor(core_count())
    try:
        results = pool.map(work, items)
        return list(track(task, results, len(items)) if task else results)
    finally:
        pool.shutdown(cancel_futures=True)
