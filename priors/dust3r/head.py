"""The DPT head (Ranftl et al., ICCV 2021): tokens of four depths to a point for each pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from planargs.priors.dust3r.blocks import Tokens
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

Features = Float[Tensor, "1 channel height width"]


class PointMap(NamedTuple):
    points: Float[Tensor, "height width 3"]
    """In the frame of the pair's first camera, at a scale that the pair shares."""
    confidence: Float[Tensor, "height width"]
    """1 or more. Above 3 counts as reliable."""


class Head(nn.Module):
    def __init__(self, tokens: Sequence[int], levels: Sequence[int], fused: int, last: int):
        """The arguments are numbers of channels, from the input to the output."""
        super().__init__()
        resamplers = (
            nn.ConvTranspose2d(levels[0], levels[0], 4, stride=4),
            nn.ConvTranspose2d(levels[1], levels[1], 2, stride=2),
            nn.Identity(),
            nn.Conv2d(levels[3], levels[3], 3, stride=2, padding=1),
        )
        self.act_postprocess = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, level, 1), resampler)
            for width, level, resampler in zip(tokens, levels, resamplers, strict=True)
        )
        self.scratch = nn.ModuleDict()
        for k, level in enumerate(levels, start=1):
            self.scratch[f"layer{k}_rn"] = nn.Conv2d(level, fused, 3, padding=1, bias=False)
            self.scratch[f"refinenet{k}"] = _Fusion(fused, is_coarsest=k == 4)
        self.head = nn.Sequential(
            nn.Conv2d(fused, fused // 2, 3, padding=1),
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
            nn.Conv2d(fused // 2, last, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(last, 4, 1),
        )

    def forward(self, levels: Sequence[Tokens]) -> PointMap:
        fused = None
        for k in (4, 3, 2, 1):
            grid = self.act_postprocess[k - 1](levels[k - 1][None].permute(0, 3, 1, 2))
            fused = self.scratch[f"refinenet{k}"](self.scratch[f"layer{k}_rn"](grid), fused)
        raw = self.head(fused)[0].permute(1, 2, 0)
        length = raw[..., :3].norm(dim=-1, keepdim=True)
        points = raw[..., :3] * (torch.expm1(length) / length.clamp_min(1e-8))
        return PointMap(points, 1 + raw[..., 3].exp())


class _Fusion(nn.Module):
    def __init__(self, width: int, is_coarsest: bool):
        super().__init__()
        if not is_coarsest:
            self.resConfUnit1 = _Residual(width)
        self.resConfUnit2 = _Residual(width)
        self.out_conv = nn.Conv2d(width, width, 1)

    def forward(self, level: Features, coarser: Features | None) -> Features:
        if coarser is not None:
            # Halving and doubling an odd grid leaves a row or a column too many.
            level = coarser[..., : level.shape[2], : level.shape[3]] + self.resConfUnit1(level)
        # A 1×1 convolution commutes with interpolation, and costs a quarter before it.
        mixed = self.out_conv(self.resConfUnit2(level))
        return interpolate(mixed, scale_factor=2, mode="bilinear", align_corners=True)


class _Residual(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, features: Features) -> Features:
        return features + self.conv2(relu(self.conv1(relu(features))))
