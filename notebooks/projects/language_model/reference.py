"""SmolLM2 in plain torch, written to be read. It has no cache, and is slow."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

LAYERS, HEAD_SIZE, EPS, THETA = 30, 64, 1e-5, 100_000


# [layer]
def normalise(x: Tensor, weight: Tensor, eps: float = EPS) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


def layer(x: Tensor, w: dict[str, Tensor]) -> Tensor:  # x has a row of 576 for each token
    h = normalise(x, w["input_layernorm"])
    q, k, v = (split_heads(F.linear(h, w[name])) for name in ("q_proj", "k_proj", "v_proj"))
    mixed = attend(with_positions(q), with_positions(k), v)
    x = x + F.linear(join_heads(mixed), w["o_proj"])

    h = normalise(x, w["post_attention_layernorm"])
    gated = F.silu(F.linear(h, w["gate_proj"])) * F.linear(h, w["up_proj"])
    return x + F.linear(gated, w["down_proj"])
    # [/layer]


def split_heads(rows: Tensor) -> Tensor:
    return rows.view(1, len(rows), -1, HEAD_SIZE).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x[0].transpose(0, 1).flatten(1)


def angles(start: int, n: int, size: int, theta: float) -> Tensor:
    return torch.outer(torch.arange(start, start + n), theta ** (-torch.arange(0, size, 2) / size))


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def with_positions(x: Tensor) -> Tensor:
    turns = angles(0, x.shape[2], HEAD_SIZE, THETA)
    return rotate(x, turns.cos(), turns.sin())


def attention_weights(q: Tensor, k: Tensor) -> Tensor:
    """The queries are those of the last tokens."""
    n, m = q.shape[2], k.shape[2]
    matches = q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).mT / math.sqrt(q.shape[3])
    is_later = torch.arange(m) > torch.arange(m - n, m)[:, None]
    return matches.masked_fill(is_later, -math.inf).softmax(-1)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attention_weights(q, k) @ v.repeat_interleave(q.shape[1] // v.shape[1], 1)


class Model:
    """It converts one layer at a time to float32, which keeps its memory small."""

    def __init__(self, path: Path) -> None:
        self.stored = load_file(path)

    def weights(self, number: int) -> dict[str, Tensor]:
        ours = (name for name in self.stored if name.startswith(f"model.layers.{number}."))
        return {name.split(".")[-2]: self.stored[name].float() for name in ours}

    def rows(self, ids: list[int], layers: int = LAYERS) -> Tensor:
        x = self.stored["model.embed_tokens.weight"][ids].float()
        for number in range(layers):
            x = layer(x, self.weights(number))
        return x

    def scores(self, ids: list[int]) -> Tensor:
        """For the token that follows the last of the ids."""
        last = normalise(self.rows(ids)[-1], self.stored["model.norm.weight"].float())
        return F.linear(last, self.stored["model.embed_tokens.weight"].float())

    def heads(self, ids: list[int], number: int) -> Tensor:
        """The attention weights in that layer: [heads, tokens, tokens]."""
        w = self.weights(number)
        h = normalise(self.rows(ids, number), w["input_layernorm"])
        q, k = (with_positions(split_heads(F.linear(h, w[x]))) for x in ("q_proj", "k_proj"))
        return attention_weights(q, k)[0]
