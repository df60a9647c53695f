import shutil
import subprocess
import sys
from pathlib import Path

import planargs

KERNEL = """
from planargs.constant import VALUE
from planargs.simd.compiler import kernel

@kernel
def value():
    return VALUE
"""


def test_a_cached_kernel_is_reused_until_something_that_it_imports_changes(tmp_path):
    package = tmp_path / "planargs"
    shutil.copytree(Path(planargs.__file__).parent / "simd", package / "simd")
    (package / "__init__.py").touch()
    (package / "reader.py").write_text(KERNEL)
    script = "from planargs.reader import value; print(value(), len(value.stats.cache_hits))"

    def run_with(value):
        (package / "constant.py").write_text(f"VALUE = {value}")
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    assert [run_with(value).split() for value in (1, 1, 22)] == [
        ["1", "0"],
        ["1", "1"],
        ["22", "0"],
    ]
