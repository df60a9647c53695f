"""Depth from one photo, by any depth estimation model of transformers."""

from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image
from planargs.priors.weights import as_model_error, load_pretrained, quiet
from transformers import AutoModelForDepthEstimation, AutoProcessor

Photo = UInt8[np.ndarray, "height width 3"]

_FLOPS_PER_WEIGHT_AND_PIXEL = 0.019
"""As counted on Depth Anything V2 Small."""


class MonoDepth:
    def __init__(self, folder: Path, device: str, name: str | None = None):
        """Errors call the model `name`."""
        self._name = name or str(folder)
        self._model, self._processor = load_pretrained(
            folder, AutoModelForDepthEstimation, AutoProcessor, device, name
        )

    @torch.inference_mode()
    def __call__(self, image: Photo) -> Float[np.ndarray, "rows columns"]:
        """Depth or inverse depth of the whole photo, in the model's own size and unit."""
        with as_model_error(f"{self._name} does not run"), quiet():
            pixels = self._pixels(image).to(self._model.device)
            return self._model(pixel_values=pixels).predicted_depth[0].cpu().numpy()

    def flops(self, image: Photo) -> float:
        """About the operations of one call."""
        with as_model_error(f"{self._name} does not run"), quiet():
            pixels = self._pixels(image)[0, 0].numel()
        return _FLOPS_PER_WEIGHT_AND_PIXEL * self._model.num_parameters() * pixels

    def _pixels(self, image: Photo) -> Float[torch.Tensor, "1 3 rows columns"]:
        # Padding would make the result cover more than the photo.
        inputs = self._processor(images=Image.fromarray(image), do_pad=False, return_tensors="pt")
        return inputs["pixel_values"]
