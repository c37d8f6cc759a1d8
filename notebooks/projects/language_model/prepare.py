"""Make the folder that the C++ reads, so that it needs no JSON or Unicode library.

python prepare.py CONFIG_JSON TOKENIZER_JSON WEIGHTS FOLDER
"""

import json
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

# What model.h computes. A model with other settings would load, and give wrong text.
DESIGN = {
    "model_type": "llama",
    "hidden_act": "silu",
    "tie_word_embeddings": True,
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
}
# What tokenizer.h does, before it joins bytes.
SPLITTING = [
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
]


def checksum(weights: Path) -> int:
    with safe_open(weights, "pt") as file:
        tensors = map(file.get_tensor, file.keys())
        return sum(int(each.flatten().view(torch.int64).sum()) for each in tensors) % 2**64


def config_lines(config: dict[str, Any], weights: Path) -> Iterator[str]:
    config = {"tie_word_embeddings": False} | config  # a Llama's are untied unless it says so
    for name, wanted in DESIGN.items():
        if config.get(name, wanted) != wanted:
            raise ValueError(f"model.h needs {name} to be {wanted}, not {config[name]}")
    yield from (f"{name} {x}" for name, x in config.items() if type(x) in (int, float))
    yield f"checksum {checksum(weights)}"


def byte_of_each_character() -> dict[str, int]:
    """tokenizer.json spells a visible byte as itself, and the others as characters from 256 on."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    return {chr(x): x for x in visible} | {chr(256 + i): x for i, x in enumerate(others)}


def kind_of(character: str) -> str:
    """A letter (L), a number (N), white space (S), or other (O)."""
    category = unicodedata.category(character)[0]
    if category == "Z" or character in "\t\n\v\f\r\x85":
        return "S"
    return category if category in "LN" else "O"


def tokenizer_lines(tokenizer: dict[str, Any]) -> Iterator[str]:
    splitting = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers")
    if tokenizer["normalizer"] or splitting != SPLITTING:
        raise ValueError("tokenizer.h splits text as SmolLM2 does, and this tokenizer does not")
    ids, byte = tokenizer["model"]["vocab"], byte_of_each_character()
    for token in sorted(ids, key=ids.get):
        yield f"token {bytes(byte[character] for character in token).hex()}"
    for merge in tokenizer["model"]["merges"]:
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        yield f"merge {ids[left]} {ids[right]} {ids[left + right]}"
    previous = ""
    for code in range(sys.maxunicode + 1):
        if (kind := kind_of(chr(code))) != previous:
            yield f"kind {code} {kind}"  # from this character on
        previous = kind
    yield "end"


def prepare(config_json: Path, tokenizer_json: Path, weights: Path, folder: Path) -> None:
    config, tokenizer = (json.loads(file.read_bytes()) for file in (config_json, tokenizer_json))
    texts = {
        "config.txt": "\n".join(config_lines(config, weights)),
        "tokenizer.txt": "\n".join(tokenizer_lines(tokenizer)),
    }
    link = folder / "model.safetensors"
    if link.is_symlink() and link != weights:
        link.unlink()
    if link.exists() and not link.samefile(weights):
        raise ValueError(f"{folder} already has other weights")
    folder.mkdir(parents=True, exist_ok=True)
    if not link.exists():
        link.symlink_to(weights.resolve())
    for name, text in texts.items():
        (folder / name).write_text(text + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    prepare(*map(Path, sys.argv[1:]))
