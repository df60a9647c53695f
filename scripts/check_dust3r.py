"""Checks our DUSt3R against reference data of the original network, and times it.

python scripts/check_dust3r.py FOLDER [--time]
"""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter, process_time
from typing import TypeVar

import numpy as np
import torch
import tyro
from planargs.priors.dust3r.checkpoint import build
from planargs.priors.dust3r.inputs import framing, normalise, prepare
from planargs.priors.dust3r.network import Dust3r, Sizes
from planargs.priors.speed import seconds_for
from safetensors.torch import load_file
from torch import Tensor

from planargs.core.memory import PeakMemory

TOLERANCE = 1e-4
T = TypeVar("T")


def main(folder: tyro.conf.Positional[Path], time: bool = False) -> None:
    """Check DUSt3R against reference data.

    Args:
        folder: Holds tiny.json, tiny.safetensors, tiny-io.npz and checkpoint-tensors.tsv.
        time: Also run one full-size pair with random weights.
    """
    notes = json.loads((folder / "tiny.json").read_text())
    results = [
        *check_outputs(folder, notes["config"]),
        check_framing(notes["resize_examples"]),
        check_tensors(folder, notes["published_config"]),
    ]
    for passed, text in results:
        print("ok    " if passed else "FAILED", text)
    if time:
        time_one_pair()
    sys.exit(0 if all(passed for passed, _ in results) else 1)


def check_outputs(folder: Path, config: dict) -> Iterator[tuple[bool, str]]:
    network = build(config, load_file(folder / "tiny.safetensors"))
    arrays = dict(np.load(folder / "tiny-io.npz"))
    ours = {"prep.tensor": prepare(arrays.pop("prep.source"), long_side=64)}
    for case in ("landscape", "portrait"):
        images = [normalise(arrays.pop(f"{case}.img{view}")) for view in (1, 2)]
        ours |= {f"{case}.{key}": value for key, value in traced(network, images).items()}
    for key, expected in arrays.items():
        found = ours[key].numpy()
        error = np.abs(found - expected).max() if found.shape == expected.shape else np.inf
        yield error <= TOLERANCE, f"{key}: largest error {error:.1e}"


def traced(network: Dust3r, images: list[Tensor]) -> dict[str, Tensor]:
    """The outputs and some inner values of one pair, under their names in the reference."""
    inner: dict[str, list[Tensor]] = {}
    layers = (
        "dec_blocks.0",
        "dec_blocks2.0",
        "dec_norm",
        "downstream_head1.dpt.scratch.refinenet3",
    )
    hooks = [
        network.get_submodule(layer).register_forward_hook(
            lambda _, __, output, kept=inner.setdefault(layer, []): kept.append(output)  # noqa: B008
        )
        for layer in layers
    ]
    encodings = [network.encode(image) for image in images]
    maps = network.decode(encodings[0], encodings[1])
    for hook in hooks:
        hook.remove()
    first1, first2, last, fused = inner.values()
    values = {"fused3_1": fused[0][0]}
    for index, point_map in enumerate(maps):
        assert point_map is not None
        tokens = {"enc": encodings, "dec_first": first1 + first2, "dec_last": last}
        values |= {f"{key}{index + 1}": both[index].flatten(0, 1) for key, both in tokens.items()}
        values[f"pts3d{index + 1}"], values[f"conf{index + 1}"] = point_map
    return values


def check_framing(examples: list[dict]) -> tuple[bool, str]:
    right = 0
    for example in examples:
        size, box = framing(*example["input"])
        tensor = prepare(np.zeros((*example["input"][::-1], 3), np.uint8))
        found = [list(size), list(box), [tensor.shape[2], tensor.shape[1]]]
        right += found == [example[key] for key in ("resized", "crop_box", "output")]
    return right == len(examples), f"{right} of {len(examples)} resize examples"


def check_tensors(folder: Path, config: dict) -> tuple[bool, str]:
    with (folder / "checkpoint-tensors.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    shapes = {row["name"]: tuple(map(int, row["shape"].split(","))) for row in rows}
    used = {row["name"]: shapes[row["name"]] for row in rows if row["note"] == "used"}
    network = build(config, {key: torch.empty(s, device="meta") for key, s in shapes.items()})
    ours = {key: tuple(tensor.shape) for key, tensor in network.state_dict().items()}
    return ours == used and network.sizes == Sizes(), (
        f"full size: {len(ours)} tensors for the {len(used)} used ones of the checkpoint, "
        f"whose {len(rows) - len(used)} aliases and unused tensors load too"
    )


def time_one_pair() -> None:
    torch.manual_seed(0)
    images = np.random.default_rng(0).integers(0, 256, (2, 480, 640, 3), np.uint8)
    with PeakMemory() as memory:
        network = Dust3r(Sizes()).eval()
        expected = seconds_for(network.flops(framing(640, 480).patches, 2, 1, 2), "cpu")
        print(f"One 512×384 pair on {torch.get_num_threads()} threads: {expected:.1f} s expected")
        first, second = timed("two encodings", lambda: [network.encode(prepare(i)) for i in images])
        timed("decoders and both heads", lambda: network.decode(first, second))
        timed("the other order, one head", lambda: network.decode(second, first, both=False))
    print(f"  peak memory: {memory.megabytes} MB")


def timed(what: str, work: Callable[[], T]) -> T:
    clock, cpu = perf_counter(), process_time()
    result = work()
    print(f"  {what}: {perf_counter() - clock:.1f} s, {process_time() - cpu:.1f} s of CPU time")
    return result


if __name__ == "__main__":
    tyro.cli(main)
