"""Segment Anything (Kirillov et al. 2023): a mask for each box, from one encoding of the image."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8
from planargs.priors.speed import seconds_for
from planargs.priors.weights import load_pretrained
from torch import Tensor
from torch.nn import functional
from transformers import SamModel, SamProcessor

_BOXES_AT_ONCE = 4
_FLOPS_PER_BOX = 8e9
_USUAL_BOXES = 8
_BFLOAT16_SPEED = 2


class Encoding(NamedTuple):
    features: Float[Tensor, "1 channel row column"]
    """Half precision and in main memory, so that those of many views can be kept."""
    height: int
    width: int
    """The part of the network's square input that the image fills."""


class Segmenter:
    def __init__(self, folder: Path, device: str, name: str | None = None):
        self._model, self._processor = load_pretrained(folder, SamModel, SamProcessor, device, name)
        self._device = device
        self._precision = torch.bfloat16 if _has_bfloat16(device) else torch.float32
        encoder = self._model.vision_encoder.to(self._precision)
        for layer in encoder.layers:
            if layer.window_size == 0 and layer.attn.use_rel_pos:
                layer.attn.forward = partial(_attend_head_by_head, layer.attn)

    def seconds_per_image(self) -> float:
        vision = self._model.config.vision_config
        tokens = (vision.image_size // vision.patch_size) ** 2
        weights = sum(p.numel() for p in self._model.vision_encoder.layers.parameters())
        attention = 2 * tokens * vision.hidden_size * len(vision.global_attn_indexes)
        speed = _BFLOAT16_SPEED if self._precision == torch.bfloat16 else 1
        flops = 2 * tokens * (weights + attention) / speed + _USUAL_BOXES * _FLOPS_PER_BOX
        return seconds_for(flops, self._device)

    @torch.inference_mode()
    def encode(self, image: UInt8[np.ndarray, "height width 3"]) -> Encoding:
        inputs = self._processor(
            images=image, input_data_format="channels_last", return_tensors="pt"
        )
        pixels = inputs["pixel_values"].to(self._device, self._precision)
        features = self._model.get_image_embeddings(pixels).to("cpu", torch.float16)
        return Encoding(features, *inputs["reshaped_input_sizes"][0].tolist())

    @torch.inference_mode()
    def masks(
        self, encoding: Encoding, boxes: Float[np.ndarray, "box 4"], height: int, width: int
    ) -> Bool[np.ndarray, "box height width"]:
        """`boxes` holds left, top, right and bottom, as shares of the image."""
        side = self._model.config.vision_config.image_size
        features = encoding.features.to(self._device, torch.float32)
        corners = boxes * ((encoding.width, encoding.height) * 2)
        masks = np.zeros((len(boxes), height, width), bool)
        for start in range(0, len(boxes), _BOXES_AT_ONCE):
            part = slice(start, start + _BOXES_AT_ONCE)
            logits = self._model(
                image_embeddings=features,
                input_boxes=torch.from_numpy(corners[None, part]).to(features),
                multimask_output=False,
            ).pred_masks[0]
            logits = functional.interpolate(logits, (side, side), mode="bilinear")
            logits = logits[..., : encoding.height, : encoding.width]
            logits = functional.interpolate(logits, (height, width), mode="bilinear")
            masks[part] = (logits[:, 0] > 0).cpu().numpy()
        return masks


def _has_bfloat16(device: str) -> bool:
    """Whether a CPU multiplies it natively. Elsewhere it is emulated, far slower than float32."""
    return device == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _attend_head_by_head(
    attention: Any, hidden_states: Float[Tensor, "1 row column channel"]
) -> tuple[Tensor, None]:
    """The library's global attention, but for its position bias of 0.8 GB for all heads at once."""
    _, rows, columns, _ = hidden_states.shape
    heads = attention.qkv(hidden_states).view(rows, columns, 3, attention.num_attention_heads, -1)
    down = attention.get_rel_pos(rows, rows, attention.rel_pos_h)
    across = attention.get_rel_pos(columns, columns, attention.rel_pos_w)
    bias = hidden_states.new_empty(rows, columns, rows, columns)
    results = []
    for query, key, value in heads.permute(3, 2, 0, 1, 4).contiguous():
        by_row = torch.einsum("yxc,ykc->yxk", query, down)
        by_column = torch.einsum("yxc,xkc->yxk", query, across).contiguous()
        torch.add(by_row[..., None], by_column[..., None, :], out=bias)
        q, k, v, mask = (part.view(1, 1, rows * columns, -1) for part in (query, key, value, bias))
        results.append(functional.scaled_dot_product_attention(q, k, v, mask))
    return attention.proj(torch.cat(results, dim=-1).view_as(hidden_states)), None
