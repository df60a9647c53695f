"""How kernels are compiled and kept on disk."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba

# Every flag but the two that assume there is no NaN or infinity.
_FASTMATH = {"contract", "nsz", "arcp", "afn", "reassoc"}
_OWN_IMPORT = re.compile(rb"^from (planargs[\w.]*) import", re.MULTILINE)

inlined: Callable[..., Any] = numba.njit(
    forceinline=True,
    _nrt=False,  # Counting references to shared arrays would make threads wait for each other.
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    fastmath=_FASTMATH,
    error_model="numpy",
)
"""Marks a part of a kernel. It may take and return vectors, but cannot allocate arrays."""


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function once per machine, for use from any thread."""
    compiled = numba.njit(cache=True, nogil=True, fastmath=_FASTMATH, error_model="numpy")(function)
    # numba watches only the kernel's own file, and would keep old helpers and constants after an
    # update. It has no public way to watch more.
    compiled._cache._cache_file._source_stamp = _digest_with_imports(function.__module__)
    return compiled


@cache
def _digest_with_imports(module: str) -> str:
    spec = find_spec(module)
    assert spec is not None and spec.origin is not None
    source = Path(spec.origin).read_bytes()
    imported = [_digest_with_imports(name.decode()) for name in _OWN_IMPORT.findall(source)]
    return hashlib.sha256(source + "".join(imported).encode()).hexdigest()
