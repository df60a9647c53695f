"""Loading DUSt3R from a folder with config.json and safetensors files."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from planargs.priors.dust3r.network import Dust3r, Sizes
from planargs.priors.weights import as_model_error
from torch import Tensor

LICENCE = "CC BY-NC-SA 4.0, for non-commercial use only"

_UNUSED = re.compile(r"mask_token|.*\.refinenet4\.resConfUnit1\..*")
_HEAD = "downstream_head1.dpt"
_SUPPORTED = {"head_type": "dpt", "output_mode": "pts3d", "pos_embed": "RoPE100"}


def load_dust3r(folder: Path, device: str, name: str | None = None) -> Dust3r:
    """The network, ready to run in float32. Errors call it `name`."""
    from safetensors.torch import load_file  # Optional: `locate` says so where it is missing.

    with as_model_error(f"{name or folder} cannot be loaded as DUSt3R"):
        tensors: dict[str, Tensor] = {}
        for path in sorted(folder.glob("*.safetensors")):
            tensors |= load_file(path)
        return build(json.loads((folder / "config.json").read_bytes()), tensors).to(device)


def build(config: Mapping[str, Any], stored: Mapping[str, Tensor]) -> Dust3r:
    """The network around these very tensors: float32 ones are not copied."""
    tensors = {_own_name(key): value for key, value in stored.items() if not _UNUSED.fullmatch(key)}
    sizes = _sizes(config, tensors)
    with torch.device("meta"):
        network = Dust3r(sizes)
    wanted = network.state_dict()
    for key in sorted(wanted.keys() | tensors.keys()):
        if key not in tensors:
            raise ValueError(f"the tensor {key} is missing")
        if key not in wanted:
            raise ValueError(f"the tensor {key} belongs to another network")
        if (found := list(tensors[key].shape)) != (shape := list(wanted[key].shape)):
            raise ValueError(f"the tensor {key} has the shape {found}, not {shape}")
    network.load_state_dict({key: value.float() for key, value in tensors.items()}, assign=True)
    return network.eval().requires_grad_(False)


def _own_name(key: str) -> str:
    """Four tensors of each head have a second name, and a file may hold either."""
    return re.sub(r"layer_rn\.(\d)", lambda match: f"layer{int(match[1]) + 1}_rn", key)


def _sizes(config: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Sizes:
    for key, supported in _SUPPORTED.items():
        if config.get(key, supported) != supported:
            raise ValueError(f"its {key} is {config[key]}, and only {supported} is supported")

    def outputs(layer: str) -> int:
        return len(tensors[f"{_HEAD}.{layer}.weight"])

    try:
        sizes = Sizes(
            **{f.name: config[f.name] for f in fields(Sizes) if f.name[:4] in ("enc_", "dec_")},
            levels=tuple(outputs(f"act_postprocess.{level}.0") for level in range(4)),
            fused=outputs("scratch.layer1_rn"),
            last=outputs("head.2"),
        )
    except KeyError as error:
        raise ValueError(f"{error.args[0]} is missing") from error
    if sizes.enc_embed_dim % (4 * sizes.enc_num_heads) or (
        sizes.dec_embed_dim % (4 * sizes.dec_num_heads)
    ):
        raise ValueError("its numbers of heads do not fit its widths")
    return sizes
