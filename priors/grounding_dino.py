"""Grounding DINO (Liu et al. 2023): boxes around whatever the prompts name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from planargs.priors.speed import seconds_for
from planargs.priors.weights import ModelError, load_pretrained, quiet
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

_BOX_THRESHOLD = 0.25
_TEXT_THRESHOLD = 0.2
_MOST_BOXES = 32
# The Swin-T model takes 740 GFLOP at 800 × 1,200 pixels, and its deformable attention as long as
# twice that again. Other models are taken to go by their weights.
_FLOPS_PER_WEIGHT = 3 * 740e9 / 172e6


class Detector:
    def __init__(self, folder: Path, prompts: Sequence[str], device: str, name: str | None = None):
        self._model, self._processor = load_pretrained(
            folder, AutoModelForZeroShotObjectDetection, AutoProcessor, device, name
        )
        if "grounding-dino" not in self._model.config.model_type:
            raise ModelError(f"{name or folder} is no Grounding DINO")
        self._device, self._prompt_count = device, len(prompts)
        with quiet():
            tokenizer, limit = self._processor.tokenizer, self._model.config.max_text_len
            self._captions = captions(tokenizer, prompts, limit)

    def seconds_per_image(self) -> float:
        flops = _FLOPS_PER_WEIGHT * self._model.num_parameters() * len(self._captions)
        return seconds_for(flops, self._device)

    @torch.inference_mode()
    def detect(
        self, image: UInt8[np.ndarray, "height width 3"]
    ) -> tuple[Float[np.ndarray, "box 4"], Int[np.ndarray, " box"]]:
        """As `choose_boxes`."""
        boxes, chances, owners = [], [], []
        with quiet():
            inputs = self._processor.image_processor(
                image, input_data_format="channels_last", return_tensors="pt"
            ).to(self._device)
            for tokens, owner in self._captions:
                found = self._model(input_ids=torch.tensor([tokens], device=self._device), **inputs)
                boxes.append(found.pred_boxes[0].cpu().numpy())
                chances.append(found.logits[0, :, : len(tokens)].sigmoid().cpu().numpy())
                owners.append(np.array(owner))
        scores = [
            prompt_scores(*caption, self._prompt_count)
            for caption in zip(chances, owners, strict=True)
        ]
        return choose_boxes(np.vstack(boxes), np.vstack(scores))


def captions(
    tokenizer: Any, prompts: Sequence[str], limit: int
) -> list[tuple[list[int], list[int]]]:
    """The prompts in as many captions as `limit` needs: tokens, and each token's prompt or -1."""
    stop = tokenizer.convert_tokens_to_ids(".")
    parts: list[tuple[list[int], list[int]]] = []
    for index, prompt in enumerate(prompts):
        words = tokenizer(prompt, add_special_tokens=False)["input_ids"]
        if len(words) + 3 > limit:
            raise ModelError(
                f'the prompt "{prompt[:30]}..." is longer than the {limit - 3} tokens that the '
                "detector reads; part prompts with commas"
            )
        if not parts or len(parts[-1][0]) + len(words) + 2 > limit:
            parts.append(([tokenizer.cls_token_id], [-1]))
        parts[-1][0].extend([*words, stop])
        parts[-1][1].extend([index] * len(words) + [-1])
    return [([*tokens, tokenizer.sep_token_id], [*owners, -1]) for tokens, owners in parts]


def prompt_scores(
    chances: Float[np.ndarray, "box token"], owner: Int[np.ndarray, " token"], prompts: int
) -> Float[np.ndarray, "box prompt"]:
    """The mean over each prompt's tokens, or 0 if none of them reaches the box threshold.

    A mean, so that "table" beats "table lamp" where only the first word matches.
    """
    member = owner[:, None] == np.arange(prompts)
    mean = chances @ member / np.maximum(member.sum(axis=0), 1)
    return mean * ((chances > _BOX_THRESHOLD) @ member)


def choose_boxes(
    centres_and_sizes: Float[np.ndarray, "query 4"], scores: Float[np.ndarray, "query prompt"]
) -> tuple[Float[np.ndarray, "box 4"], Int[np.ndarray, " box"]]:
    """The surest boxes (left, top, right, bottom, as shares of the image) and their prompts."""
    centres, sizes = np.split(centres_and_sizes, 2, axis=1)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
    best = scores.max(axis=1) * (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    order = np.argsort(-best, kind="stable")[:_MOST_BOXES]
    order = order[best[order] > _TEXT_THRESHOLD]
    return boxes[order], scores[order].argmax(axis=1)
