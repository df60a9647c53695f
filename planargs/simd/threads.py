"""Runs a kernel on all cores.

Each thread calls the same kernel, which claims numbered jobs from a shared queue until none is
left. Unlike numba's own threading layers this adds no compile time, is the same on every system,
and has workers that sleep instead of spinning against torch's.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numba.core import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

from planargs.core.parallel import core_count

_ALL_CORES = core_count()
_cores = ContextVar("cores", default=_ALL_CORES)
_workers = ThreadPoolExecutor(_ALL_CORES, thread_name_prefix="planargs-kernel")


class _ClaimsType(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("Claims", types.int64)


@register_model(_ClaimsType)
class _ClaimsModel(models.StructModel):
    def __init__(self, manager: Any, kind: _ClaimsType):
        members = [("next", types.CPointer(types.int64)), ("end", types.int64), ("by", types.int64)]
        super().__init__(manager, kind, members)


@intrinsic
def claimed(_: Any, queue: Any, end: Any, by: Any) -> Any:
    """`range(0, end, by)`, of which each number goes to the one thread that asks for it first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        claims = context.make_helper(builder, signature.return_type)
        claims.next = context.make_array(queue)(context, builder, values[0]).data
        claims.end, claims.by = values[1:]
        return claims._getvalue()

    return _ClaimsType()(queue, types.int64, types.int64), generate


@lower_builtin("iternext", _ClaimsType)
@iternext_impl(RefType.UNTRACKED)
def _claim_next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    claims = context.make_helper(builder, signature.args[0], values[0])
    number = builder.atomic_rmw("add", claims.next, claims.by, "monotonic")
    result.set_valid(builder.icmp_signed("<", number, claims.end))
    result.yield_(number)


def on_all_cores(work: Callable[..., None], *arguments: Any) -> None:
    """Call `work(queue, *arguments)` once per core. No two jobs may write to one place."""
    queue = np.zeros(1, np.int64)
    helpers = [_workers.submit(work, queue, *arguments) for _ in range(_cores.get() - 1)]
    work(queue, *arguments)
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    """Limit the kernels inside the block to `count` cores."""
    token = _cores.set(count)
    try:
        yield
    finally:
        _cores.reset(token)
