"""What to tell the user when a stage runs out of memory or disk."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planargs.core.errors import PlanargsError

# torch, OpenCV, Open3D, OpenBLAS and threads each have their own exception for it.
_NO_MEMORY = re.compile(
    r"out of memory|allocate memory|insufficient memory|malloc failed|bad.alloc|start new thread",
    re.IGNORECASE,
)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FULL_DISK_BYTES = 1_000_000


@contextmanager
def explained_faults(stage: str, saving: str, out: Path) -> Iterator[None]:
    """`saving` says how to make the stage need less memory."""
    try:
        yield
    except PlanargsError:
        raise
    except Exception as error:
        said = getattr(error, "strerror", None) or str(error)
        if isinstance(error, MemoryError) or _NO_MEMORY.search(said):
            raise PlanargsError(
                f"The stage '{stage}' ran out of memory. {saving}. Finished stages are kept."
            ) from error
        # Some libraries report a failed write without its cause.
        code = getattr(error, "errno", None)
        if code in _NO_SPACE or shutil.disk_usage(out).free < _FULL_DISK_BYTES:
            code = code if code in _NO_SPACE else errno.ENOSPC
            problem = (
                f"{os.strerror(code)} in the stage '{stage}'. Free some space, and the same "
                "command goes on from here"
            )
            raise OSError(code, problem, str(out)) from error
        raise
