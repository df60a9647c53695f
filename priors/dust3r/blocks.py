"""The transformer blocks. Attribute names are those of the published checkpoint.

Tokens keep their place on the image's grid of patches, which is all that RoPE needs.
"""

from functools import lru_cache, partial

import torch
from jaxtyping import Float
from planargs.priors.linear import Linear
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

Tokens = Float[Tensor, "row column channel"]

Norm = partial(nn.LayerNorm, eps=1e-6)
_ROPE_BASE = 100.0


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.norm1, self.attn = Norm(width), _SelfAttention(width, heads)
        self.norm2, self.mlp = Norm(width), _Mlp(width)

    def forward(self, tokens: Tokens) -> Tokens:
        tokens = tokens + self.attn(self.norm1(tokens))
        return tokens + self.mlp(self.norm2(tokens))


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.norm1, self.attn = Norm(width), _SelfAttention(width, heads)
        self.norm2, self.norm_y = Norm(width), Norm(width)
        self.cross_attn = _CrossAttention(width, heads)
        self.norm3, self.mlp = Norm(width), _Mlp(width)

    def forward(self, tokens: Tokens, other: Tokens) -> Tokens:
        tokens = tokens + self.attn(self.norm1(tokens))
        tokens = tokens + self.cross_attn(self.norm2(tokens), self.norm_y(other))
        return tokens + self.mlp(self.norm3(tokens))


class _Mlp(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.fc1, self.fc2 = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, tokens: Tokens) -> Tokens:
        return self.fc2(gelu(self.fc1(tokens)))


class _SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.qkv, self.proj = Linear(width, 3 * width), Linear(width, width)

    def forward(self, tokens: Tokens) -> Tokens:
        query, key, value = self.qkv(tokens).chunk(3, dim=-1)
        return self.proj(_attend(query, key, value, self.heads))


class _CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.projq, self.projk, self.projv, self.proj = (Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tokens, other: Tokens) -> Tokens:
        query, key, value = self.projq(tokens), self.projk(other), self.projv(other)
        return self.proj(_attend(query, key, value, self.heads))


def _attend(query: Tokens, key: Tokens, value: Tokens, heads: int) -> Tokens:
    q, k, v = (tokens.unflatten(-1, (heads, -1)) for tokens in (query, key, value))
    # The fused kernels want batch × head × token × channel.
    q, k, v = (x.flatten(0, 1).transpose(0, 1)[None] for x in (_rope(q), _rope(k), v))
    return scaled_dot_product_attention(q, k, v)[0].transpose(0, 1).reshape(query.shape)


def _rope(x: Float[Tensor, "row column head channel"]) -> Float[Tensor, "row column head channel"]:
    """Rotates the first two quarters of each head by the row, the last two by the column."""
    cos, sin = _turns(x.shape[0], x.shape[1], x.shape[3] // 4, x.device)
    p, q = x.unflatten(-1, (2, 2, -1)).unbind(-2)
    return torch.stack([p * cos - q * sin, q * cos + p * sin], dim=-2).flatten(-3)


@lru_cache(maxsize=8)
def _turns(rows: int, columns: int, quarter: int, device: torch.device) -> tuple[Tensor, Tensor]:
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    rates = _ROPE_BASE ** (-torch.arange(quarter) / quarter)
    angles = (places.view(rows, columns, 1, 2, 1) * rates).to(device)
    return angles.cos(), angles.sin()
