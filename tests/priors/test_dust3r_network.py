import json

import numpy as np
import pytest
import torch
from planargs.priors.dust3r.checkpoint import load_dust3r
from planargs.priors.dust3r.inputs import framing, prepare
from planargs.priors.dust3r.network import Dust3r, Sizes
from planargs.priors.weights import ModelError
from safetensors.torch import load_file, save_file
from tiny_depth_models import TINY_DUST3R, save_tiny_dust3r
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

RN = "downstream_head1.dpt.scratch.layer2_rn.weight"


@pytest.fixture
def folder(tmp_path):
    return save_tiny_dust3r(tmp_path)


class Plain:
    """The network again, as slow functions of its tensors, in float64."""

    def __init__(self, tensors, sizes):
        self.tensors, self.sizes = {key: value.double() for key, value in tensors.items()}, sizes

    def apply(self, function, name, x, **options):
        weight, bias = self.tensors[f"{name}.weight"], self.tensors.get(f"{name}.bias")
        return function(x, weight=weight, bias=bias, **options)

    def linear(self, name, x):
        return self.apply(functional.linear, name, x)

    def norm(self, name, x):
        return self.apply(functional.layer_norm, name, x, normalized_shape=x.shape[-1:], eps=1e-6)

    def conv(self, name, x, stride=1):
        padding = int(self.tensors[f"{name}.weight"].shape[-1] == 3)
        return self.apply(functional.conv2d, name, x, stride=stride, padding=padding)

    def attention(self, q, k, v, heads):
        def turned(x):
            a, b, c, e = x.chunk(4, -1)
            rate = 100 ** -(torch.arange(a.shape[-1]).double() / a.shape[-1])
            down = (a + 1j * b) * torch.exp(1j * rate * torch.arange(x.shape[0])[:, None, None])
            across = (c + 1j * e) * torch.exp(1j * rate * torch.arange(x.shape[1])[:, None])
            return torch.cat([down, across], -1)

        results = []
        for query, key, value in zip(*(x.chunk(heads, -1) for x in (q, k, v)), strict=True):
            scores = (turned(query) @ turned(key).flatten(0, 1).conj().T).real
            results.append((scores / query.shape[-1] ** 0.5).softmax(-1) @ value.flatten(0, 1))
        return torch.cat(results, -1)

    def block(self, name, x, heads, other=None):
        qkv = self.linear(f"{name}.attn.qkv", self.norm(f"{name}.norm1", x)).chunk(3, -1)
        x = x + self.linear(f"{name}.attn.proj", self.attention(*qkv, heads))
        normed = self.norm(f"{name}.norm2", x)
        if other is not None:
            y, cross = self.norm(f"{name}.norm_y", other), f"{name}.cross_attn.proj"
            qkv = [self.linear(cross + c, z) for c, z in zip("qkv", (normed, y, y), strict=True)]
            x = x + self.linear(cross, self.attention(*qkv, heads))
            normed = self.norm(f"{name}.norm3", x)
        hidden = functional.gelu(self.linear(f"{name}.mlp.fc1", normed))
        return x + self.linear(f"{name}.mlp.fc2", hidden)

    def head(self, name, tokens):
        def up(x):
            return functional.interpolate(x[None], None, 2, "bilinear", align_corners=True)[0]

        def unit(at, x):
            return x + self.conv(f"{at}.conv2", self.conv(f"{at}.conv1", x.relu()).relu())

        for j in (3, 2, 1, 0):
            at, net = f"{name}.act_postprocess.{j}", f"{name}.scratch.refinenet{j + 1}"
            x = self.conv(f"{at}.0", tokens[j].permute(2, 0, 1))
            if j < 2:
                x = self.apply(functional.conv_transpose2d, f"{at}.1", x, stride=4 - 2 * j)
            x = self.conv(f"{at}.1", x, 2) if j == 3 else x
            x = self.conv(f"{name}.scratch.layer{j + 1}_rn", x)
            x = x if j == 3 else fused + unit(f"{net}.resConfUnit1", x)  # noqa: F821
            fused = self.conv(f"{net}.out_conv", up(unit(f"{net}.resConfUnit2", x)))
            fused = fused[:, : tokens[j].shape[0], : tokens[j].shape[1]] if j == 3 else fused
        x = self.conv(f"{name}.head.2", up(self.conv(f"{name}.head.0", fused))).relu()
        r, s = self.conv(f"{name}.head.4", x).permute(1, 2, 0).split(3, -1)
        length = r.norm(dim=-1, keepdim=True)
        return r / length * (length.exp() - 1), 1 + s[..., 0].exp()

    def __call__(self, images):
        encodings = []
        for image in images:
            x = self.conv("patch_embed.proj", image.double(), 16).permute(1, 2, 0)
            for k in range(self.sizes.enc_depth):
                x = self.block(f"enc_blocks.{k}", x, self.sizes.enc_num_heads)
            encodings.append(self.norm("enc_norm", x))
        steps, heads = [[self.linear("decoder_embed", x) for x in encodings]], 2
        for k in range(12):
            one, two = steps[-1]
            next_one = self.block(f"dec_blocks.{k}", one, heads, two)
            steps.append([next_one, self.block(f"dec_blocks2.{k}", two, heads, one)])
        last = [self.norm("dec_norm", x) for x in steps[12]]
        levels = zip(encodings, steps[6], steps[9], last, strict=True)
        return [self.head(f"downstream_head{v}.dpt", t) for v, t in enumerate(levels, start=1)]


def test_the_network_matches_its_plain_twin_on_odd_and_unequal_grids():
    torch.manual_seed(1)
    sizes = Sizes(24, 2, 3, 16, 12, 2, levels=(3, 4, 5, 6), fused=12, last=5)
    network = Dust3r(sizes).requires_grad_(False)
    for tensor in network.parameters():
        # Default weights would shrink the inner layers' effect below the tolerance.
        tensor *= 1.4 + 0.3 * torch.randn_like(tensor)
    images = [torch.rand(3, 48, 80) * 2 - 1, torch.rand(3, 64, 32) * 2 - 1]
    encodings = [network.encode(image) for image in images]
    found, expected = network.decode(*encodings), Plain(network.state_dict(), sizes)(images)
    assert expected[0][0].std(dim=(0, 1)).min() > 0.01
    assert_close(found, expected, atol=1e-4, rtol=1e-4, check_dtype=False)
    assert_close(network.decode(*encodings, both=False), (found[0], None))


def test_the_full_size_counts_are_right():
    with torch.device("meta"):
        network = Dust3r(Sizes())
    unused = 768 + 4 * (256 * 256 * 9 + 256)
    assert sum(tensor.numel() for tensor in network.parameters()) + unused == 571_171_208
    with FlopCounterMode(display=False) as counter:
        tokens = network.requires_grad_(False).encode(torch.empty(3, 384, 512, device="meta"))
        network.decode(tokens, tokens)
    assert network.flops(768, 1, 1, 2) == pytest.approx(counter.get_total_flops(), rel=0.03)


@pytest.mark.parametrize(
    ("photo", "size", "box"),
    [
        ((4000, 3000), (512, 384), (0, 0, 512, 384)),
        ((200, 300), (341, 512), (2, 0, 338, 512)),
        ((64, 64), (512, 512), (0, 64, 512, 448)),
        ((3000, 20), (512, 16), (0, 0, 512, 16)),
    ],
)
def test_photos_are_resized_and_cropped_about_their_centre(photo, size, box):
    assert framing(*photo) == (size, box)
    tensor = prepare(np.full((*photo[::-1], 3), (255, 0, 51), np.uint8))
    expected = torch.tensor([1, -1, -0.6]).expand(box[3] - box[1], box[2] - box[0], 3)
    assert_close(tensor, expected.permute(2, 0, 1))


def test_aliases_unused_tensors_and_half_precision_load(folder):
    tensors = {k: v.half() for k, v in load_file(folder / "model.safetensors").items()}
    stored = tensors | {"mask_token": torch.zeros(1, 1, 8)}
    stored[RN.replace("layer2_rn", "layer_rn.1")] = stored.pop(RN)
    save_file(stored, folder / "model.safetensors")
    network = load_dust3r(folder, "cpu")
    assert network.sizes == TINY_DUST3R
    assert_close(network.state_dict(), {k: v.float() for k, v in tensors.items()})


@pytest.mark.parametrize(
    ("tensors", "config", "cause"),
    [
        ({RN: None}, {}, "layer2_rn.weight is missing"),
        ({"enc_norm.bias": torch.zeros(3)}, {}, r"enc_norm.bias has the shape \[3\], not \[16\]"),
        ({"extra": torch.zeros(3)}, {}, "extra belongs to another network"),
        ({}, {"head_type": "linear"}, "head_type is linear"),
        ({}, {"enc_depth": None}, "enc_depth is missing"),
        ({}, {"enc_num_heads": 3}, "heads do not fit"),
    ],
)
def test_a_wrong_checkpoint_is_refused(folder, tensors, config, cause):
    tensors = load_file(folder / "model.safetensors") | tensors
    config = json.loads((folder / "config.json").read_text()) | config
    save_file({k: v for k, v in tensors.items() if v is not None}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if v}))
    with pytest.raises(ModelError, match=cause):
        load_dust3r(folder, "cpu")


def test_a_cut_file_is_refused(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ModelError, match="my model cannot be loaded as DUSt3R"):
        load_dust3r(folder, "cpu", "my model")
