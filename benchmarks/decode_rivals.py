"""SmolLM2 in transformers and in llama.cpp, for decode.py."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

from tensortrail import weights_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 512

# From a prompt and a count to that many greedy tokens, and the time at which each was known.
Engine = Callable[[list[int], int], tuple[list[int], list[float]]]


def stepping(start: Callable[[], None], next_token: Callable[[list[int]], int]) -> Engine:
    def generate(prompt: list[int], count: int) -> tuple[list[int], list[float]]:
        start()
        tokens, times = list[int](), []
        while len(tokens) < count:
            tokens.append(next_token(tokens[-1:] or prompt))
            times.append(time.perf_counter())
        return tokens, times

    return generate


def in_transformers() -> Engine:
    """Its own forward and cache, without the extra work of its `generate`."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    folder = [weights_file(MODEL, file) for file in ("config.json", "model.safetensors")][0].parent
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    state: dict[str, Any] = {}

    def next_token(ids: list[int]) -> int:
        with torch.inference_mode():
            result = model(torch.tensor([ids]), **state, use_cache=True, logits_to_keep=1)
        state["cache"] = result.cache
        return int(result.logits[0, -1].argmax())

    return stepping(state.clear, next_token)


def write_gguf(path: Path, kind: str) -> None:
    import gguf
    from safetensors.torch import load_file

    config = json.loads(weights_file(MODEL, "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_a_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, stored in load_file(weights_file(MODEL)).items():
        weight = stored.float().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
            by_half = weight.reshape(-1, 2, half_a_head, weight.shape[1])
            weight = by_half.swapaxes(1, 2).reshape(weight.shape)
        dtype = gguf.GGMLQuantizationType[kind if weight.ndim == 2 else "F32"]
        theirs = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(theirs, gguf.quantize(weight, dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def open_llama_cpp(
    path: Path, threads: int
) -> tuple[Callable[[], None], Callable[[list[int]], Any]]:
    """Its `forget` and `read`, through the C API, so that Python costs it next to nothing."""
    import llama_cpp as llama

    llama._logger.set_verbose(False)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx = CONTEXT
    settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED  # the faster of its two ways
    settings.n_threads = settings.n_threads_batch = threads
    context = llama.llama_init_from_model(model, settings)
    vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def read(ids: list[int]) -> Any:
        given = (llama.llama_token * len(ids))(*ids)
        if status := llama.llama_decode(context, llama.llama_batch_get_one(given, len(ids))):
            raise RuntimeError(f"llama_decode returned {status}")
        scores = llama.llama_get_logits_ith(context, -1)
        return numpy.ctypeslib.as_array(scores, [vocabulary])

    memory = llama.llama_get_memory(context)
    return lambda: llama.llama_memory_clear(memory, False), read


def in_llama_cpp(path: Path, threads: int) -> Engine:
    forget, read = open_llama_cpp(path, threads)
    return stepping(forget, lambda ids: int(read(ids).argmax()))


def features_of_llama_cpp() -> str:
    """A build with no AVX2 would be no rival, so the report says what this one has."""
    import llama_cpp as llama

    return ", ".join(re.findall(r"(\w+) = 1", llama.llama_print_system_info().decode()))
