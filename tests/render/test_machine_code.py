"""The blend kernels really are vector code."""

import platform
import re

import numba
import pytest
import torch
from render.render_cases import random_table, tilted_camera

from planargs.render import cpu, cpu_blend
from planargs.render.contract import pose_of

# A multiplication or a fused multiply-add of packed floats.
X86, ARM = r"\bv?(mul|fn?madd\d+)ps\b", r"\bfm(ul|la)(\.4s\b|\s+v\d+\.4s\b)"
PACKED = {"x86_64": X86, "amd64": X86, "arm64": ARM, "aarch64": ARM}.get(platform.machine().lower())


@pytest.mark.skipif(PACKED is None, reason="this processor's instructions are not listed")
@pytest.mark.parametrize("kernel", [cpu_blend.blend, cpu_blend.blend_backward])
def test_assembly_holds_vector_instructions(kernel):
    camera = tilted_camera()
    table = random_table(5, camera).requires_grad_()
    torch.cat(cpu.blend(cpu.project(table, camera, pose_of(camera, table)), 8, 8)).sum().backward()

    # numba shows no assembly for code that it loaded from its cache.
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)
    fresh.compile(kernel.signatures[0])
    assert len(re.findall(PACKED, fresh.inspect_asm(kernel.signatures[0]))) >= 20
