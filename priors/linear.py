"""A linear layer that multiplies with oneDNN on x86 CPUs.

torch's default there is MKL, which runs at about half the speed on AMD's.
"""

import torch
from torch import Tensor, nn

_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)
_LEAST_VALUES = 2**16
"""Smaller inputs do not repay the change of layout."""


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = values.is_cpu and values.dtype == torch.float32 and values.numel() >= _LEAST_VALUES
    if not (_HAS_ONEDNN and suits) or torch.is_grad_enabled():
        return nn.functional.linear(values, weight, bias)
    rows = values.reshape(-1, values.shape[-1]).to_mkldnn()
    return nn.functional.linear(rows, weight, bias).to_dense().view(*values.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def speed_up(network: nn.Module) -> nn.Module:
    """Makes each plain linear layer of `network` one of ours, in place."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
    return network
