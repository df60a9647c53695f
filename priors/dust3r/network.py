"""The whole network: one encoder, and a decoder and a head for each photo of a pair."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from planargs.priors.dust3r.blocks import DecoderBlock, EncoderBlock, Norm, Tokens
from planargs.priors.dust3r.head import Head, PointMap
from planargs.priors.dust3r.inputs import PATCH
from planargs.priors.linear import Linear
from torch import Tensor, nn


@dataclass(frozen=True)
class Sizes:
    """The defaults are those of the published model. The first six are keys of config.json."""

    enc_embed_dim: int = 1024
    enc_depth: int = 24
    enc_num_heads: int = 16
    dec_embed_dim: int = 768
    dec_depth: int = 12
    dec_num_heads: int = 12
    levels: tuple[int, ...] = (96, 192, 384, 768)
    fused: int = 256
    last: int = 128


class Dust3r(nn.Module):
    def __init__(self, sizes: Sizes):
        super().__init__()
        self.sizes = sizes
        wide, narrow = sizes.enc_embed_dim, sizes.dec_embed_dim
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, wide, PATCH, stride=PATCH)})
        self.enc_blocks = nn.Sequential(
            *(EncoderBlock(wide, sizes.enc_num_heads) for _ in range(sizes.enc_depth))
        )
        self.enc_norm, self.dec_norm = Norm(wide), Norm(narrow)
        self.decoder_embed = Linear(wide, narrow)
        self.dec_blocks, self.dec_blocks2 = (
            nn.ModuleList(DecoderBlock(narrow, sizes.dec_num_heads) for _ in range(sizes.dec_depth))
            for _ in range(2)
        )
        tokens = (wide, narrow, narrow, narrow)
        self.downstream_head1, self.downstream_head2 = (
            nn.ModuleDict({"dpt": Head(tokens, sizes.levels, sizes.fused, sizes.last)})
            for _ in range(2)
        )

    @torch.inference_mode()
    def encode(self, image: Float[Tensor, "3 height width"]) -> Tokens:
        """Depends on this photo alone, so one encoding serves all its pairs."""
        patches = self.patch_embed["proj"](image.to(self.enc_norm.weight.device))
        return self.enc_norm(self.enc_blocks(patches.permute(1, 2, 0).contiguous()))

    @torch.inference_mode()
    def decode(
        self, first: Tokens, second: Tokens, both: bool = True
    ) -> tuple[PointMap, PointMap | None]:
        """The points of the first photo and, if `both`, of the second."""
        depth = self.sizes.dec_depth
        levels1, levels2 = [first], [second]
        one, two = self.decoder_embed(first), self.decoder_embed(second)
        for k, (block1, block2) in enumerate(
            zip(self.dec_blocks, self.dec_blocks2, strict=True), 1
        ):
            one, two = block1(one, two), block2(two, one) if both or k < depth else two
            if k in (depth // 2, depth * 3 // 4):
                levels1.append(one)
                levels2.append(two)
        return (
            self.downstream_head1["dpt"]([*levels1, self.dec_norm(one)]),
            self.downstream_head2["dpt"]([*levels2, self.dec_norm(two)]) if both else None,
        )

    def flops(self, patches: int, encodings: int, decodings: int, heads: int) -> float:
        """The operations of so many runs of each part, for photos of `patches` tokens."""
        s = self.sizes
        encoder = s.enc_depth * s.enc_embed_dim * (12 * s.enc_embed_dim + 2 * patches)
        decoders = 2 * s.dec_depth * s.dec_embed_dim * (16 * s.dec_embed_dim + 4 * patches)
        # The 3×3 convolutions, each times the pixels that it has in one patch.
        head = 9 * s.fused * ((4 * 21 + 64 // 2) * s.fused + 256 // 2 * s.last + 32 * s.levels[0])
        return 2.0 * patches * (encodings * encoder + decodings * decoders + heads * head)
