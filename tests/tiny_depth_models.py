"""Depth networks of the real classes, narrow and with random weights, saved as the hub has them."""

import json
from dataclasses import asdict

import torch
from planargs.priors.dust3r.network import Dust3r, Sizes
from safetensors.torch import save_file

TINY_DUST3R = Sizes(16, 1, 1, 8, 4, 1, levels=(3, 4, 5, 6), fused=4, last=3)


def save_tiny_dust3r(folder):
    """Its points lie in front of the camera, with a confidence of about 4."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        tensors = Dust3r(TINY_DUST3R).state_dict()
    for view in (1, 2):
        # Keeps the last ReLU open, so that the points depend on the photos.
        tensors[f"downstream_head{view}.dpt.head.2.bias"].fill_(0.5)
        tensors[f"downstream_head{view}.dpt.head.4.bias"] = torch.tensor([0.0, 0.0, 1.5, 1.0])
    config = {key: size for key, size in asdict(TINY_DUST3R).items() if "c_" in key}
    config |= {"head_type": "dpt", "pos_embed": "RoPE100", "conf_mode": ["exp", 1, float("inf")]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "model.safetensors")
    return folder


def save_tiny_mono(folder):
    """A Depth Anything whose values are positive and vary with the photo."""
    import transformers
    from planargs.priors.weights import quiet

    backbone = transformers.Dinov2Config(
        hidden_size=8,
        num_hidden_layers=4,
        num_attention_heads=1,
        image_size=126,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        head_hidden_size=4,
        initializer_range=0.15,
    )
    with torch.random.fork_rng(), torch.no_grad(), quiet():
        torch.manual_seed(0)
        model = transformers.DepthAnythingForDepthEstimation(config)
        model.head.conv3.weight.abs_()
        model.head.conv3.bias.fill_(1)
        model.save_pretrained(folder)
    processor = {
        "image_processor_type": "DPTImageProcessor",
        "size": {"height": 126, "width": 126},
        "keep_aspect_ratio": True,
        "ensure_multiple_of": 14,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder
