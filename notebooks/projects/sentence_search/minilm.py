"""all-MiniLM-L6-v2, a BERT of six layers that turns a text into 384 numbers, in plain torch."""

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

VOCABULARY, MAX_LENGTH, WIDTH, HEADS, LAYERS = 30522, 512, 384, 12, 6


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.norm1, self.norm2 = (nn.LayerNorm(WIDTH, eps=1e-12) for _ in range(2))

    def forward(self, x, visible):  # x: batch × length × 384
        q, k, v = (
            linear(x).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=visible)
        x = self.norm1(x + self.merge(mixed.transpose(1, 2).flatten(2)))
        return self.norm2(x + self.narrow(F.gelu(self.widen(x))))


class MiniLM(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(MAX_LENGTH, WIDTH))
        self.segments = nn.Parameter(torch.zeros(2, WIDTH))  # the second is for pairs of texts
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))

    # [model]
    def forward(self, ids, mask):  # both are int64, of sizes batch × length
        x = self.norm(self.words(ids) + self.segments[0] + self.positions[: ids.shape[1]])
        for layer in self.layers:
            x = layer(x, visible=mask.bool()[:, None, None, :])
        return {"tokens": x, "embedding": F.normalize(masked_mean(x, mask), dim=1)}

    # [/model]


def masked_mean(x, mask):
    return (x * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)


# Parts of the checkpoint's names, and ours for them. They are replaced in this order.
_NAMES = {
    "embeddings.word_embeddings": "words",
    "embeddings.position_embeddings.weight": "positions",
    "embeddings.token_type_embeddings.weight": "segments",
    "embeddings.LayerNorm": "norm",
    "encoder.layer": "layers",
    "attention.self.": "",
    "attention.output.dense": "merge",
    "attention.output.LayerNorm": "norm1",
    "intermediate.dense": "widen",
    "output.dense": "narrow",
    "output.LayerNorm": "norm2",
}
_UNUSED = ("pooler.", "embeddings.position_ids")


def load(weights):
    """The model on the CPU, with the weights from that safetensors file, ready for inference."""
    state = {}
    for name, tensor in load_file(weights).items():
        if not name.startswith(_UNUSED):
            for theirs, ours in _NAMES.items():
                name = name.replace(theirs, ours)
            state[name] = tensor
    model = MiniLM()
    model.load_state_dict(state)
    return model.eval().requires_grad_(False)
