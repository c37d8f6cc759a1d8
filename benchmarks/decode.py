"""The language model of lessons 24 and 25, against transformers and llama.cpp."""

import argparse
import contextlib
import functools
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import decode_rivals as rivals
import torch
from decode_rivals import CONTEXT, MODEL, Engine
from IPython.core.interactiveshell import InteractiveShell

from tensortrail import benchmark, project, weights_file
from tensortrail.content.exercises.kit.model_parts import choose_parts
from tensortrail.content.projects.language_model import prepare
from tensortrail.course import lessons
from tensortrail.cpp import modules
from tensortrail.devices.timing import Timings
from tensortrail.system import folders

WEIGHTS, COUNT, WINDOWS = 134_515_008, 64, 4
PROMPTS = [
    "The history of the steam engine begins",
    "def quicksort(items):\n",
    "<|im_start|>user\nWhy is the sky blue? ¿Por qué? 为什么？<|im_end|>\n<|im_start|>assistant\n",
]
PLAIN, FLOAT32, INT8 = "lesson 24, float32", "lesson 25, float32", "lesson 25, int8"
OURS = {PLAIN: "plain", FLOAT32: "float32", "lesson 25, bfloat16": "bfloat16", INT8: "int8"}
TRANSFORMERS, Q8 = "transformers, float32", "llama.cpp, Q8_0"
TARGETS = {(PLAIN, TRANSFORMERS): 1.3, (INT8, PLAIN): 3, (INT8, Q8): 1}
TARGETS |= {(FLOAT32, TRANSFORMERS): 1.3, (INT8, FLOAT32): 3}
BYTES_A_WEIGHT = {"float32": 4, "bfloat16": 2, "int8": 1, "Q8_0": 34 / 32}
MOST_PERPLEXITY, MOST_MEMORY = 1.02, 2e9

_engine: Engine  # in a worker


def build_ours() -> Any:
    """From the project's copies of the solutions, with lesson 25's own kernel and flags."""
    project("language_model"), project("tensor_files")
    files = ("config.json", "tokenizer.json", "model.safetensors")
    config, tokenizer, weights = (weights_file(MODEL, file) for file in files)
    prepare.prepare(config, tokenizer, weights, Path("out/smollm"))
    script, shell = sys.modules["__main__"], InteractiveShell.instance()
    sys.modules["__main__"] = script  # the shell replaces it, and the workers need it
    shell.user_ns.update(torch=torch, choose_parts=choose_parts)
    cells = [cell.source for cell in lessons.find("25").read().cells]
    wanted = [x for x in cells if x.startswith("%%cpp_header out/matvec.h") or "\nfast = " in x]
    binding = Path(__file__).with_suffix(".cpp").read_text()
    module = '%%cpp_module decode --flags "{fast} {parts.flags}"\n' + binding
    for cell in ["%load_ext tensortrail", *wanted, module]:
        with contextlib.redirect_stdout(sys.stderr):
            shell.run_cell(cell).raise_error()
    return shell.user_ns["decode"]


def in_ours(library: Path, name: str) -> Engine:
    model = getattr(modules.load("decode", library), name)(CONTEXT)
    chunk = CONTEXT if name in ("plain", "int8") else 1  # the other kernels take one token

    def generate(prompt: list[int], count: int) -> tuple[list[int], list[float]]:
        made: list[tuple[int, float]] = []
        model.greedy(prompt, count, chunk, lambda id: made.append((id, time.perf_counter())))
        return [id for id, _ in made], [when for _, when in made]

    return generate


def start_worker(make: Callable[[], Engine]) -> None:
    global _engine
    _engine = make()


def in_worker(prompt: list[int]) -> tuple[list[int], float, int]:
    """The tokens, the seconds for each after the first, and the process's peak memory."""
    tokens, times = _engine(prompt, COUNT)
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return tokens, (times[-1] - times[0]) / (COUNT - 1), peak


def makers(library: Path) -> dict[str, Callable[[], Engine]]:
    found: dict[str, Callable[[], Engine]] = {TRANSFORMERS: rivals.in_transformers}
    found |= {title: functools.partial(in_ours, library, name) for title, name in OURS.items()}
    for kind, title in {"F32": "llama.cpp, float32", "Q8_0": Q8}.items():
        rivals.write_gguf(file := Path(f"{kind}.gguf"), kind)
        found[title] = functools.partial(rivals.in_llama_cpp, file, torch.get_num_threads())
    return found


def without_a_cache(model: Any, prompt: list[int]) -> list[int]:
    tokens = list(prompt)
    for _ in range(COUNT):
        model.greedy(tokens, 1, CONTEXT, tokens.append)
    return tokens[len(prompt) :]


def perplexity(forget: Callable[[], None], read_all: Callable[[Any], Any], text: Any) -> float:
    losses = []
    for window in text[: WINDOWS * CONTEXT].split(CONTEXT):
        forget()
        losses.append(torch.nn.functional.cross_entropy(read_all(window[:-1]), window[1:]))
    return float(torch.stack(losses).mean().exp())


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"| {what} | {figure} | {target}{'' if met else ': MISSED'} |", flush=True)
    return met


def measure(rounds: int) -> bool:
    from tokenizers import Tokenizer

    ours = build_ours()
    tokenizer = Tokenizer.from_file(str(weights_file(MODEL, "tokenizer.json")))
    prompts = [tokenizer.encode(prompt).ids for prompt in PROMPTS]
    # Each has a process of its own, and so its own threads and heap.
    spawn = multiprocessing.get_context("spawn")
    workers = {
        name: ProcessPoolExecutor(1, spawn, start_worker, (make,))
        for name, make in makers(Path(ours.__file__)).items()
    }

    def ask(name: str, prompt: list[int]) -> tuple[list[int], float, int]:
        time.sleep(0.25)  # the last one's threads spin for a while
        return workers[name].submit(in_worker, prompt).result()

    said = {name: [ask(name, prompt)[0] for prompt in prompts] for name in workers}
    large, bandwidths, peaks = torch.ones(WEIGHTS), [], {}
    samples = {name: list[float]() for name in workers}
    for turn in range(rounds):
        for name in workers:
            _, seconds, peaks[name] = ask(name, prompts[turn % len(prompts)])
            samples[name].append(seconds)
        bandwidths.append(large.nbytes / benchmark({"sum": large.sum}, seconds=0)["sum"])
    for worker in workers.values():
        worker.shutdown()

    timings, bandwidth = Timings(samples), max(bandwidths)
    print(f"{torch.get_num_threads()} threads. The memory gives {bandwidth / 1e9:.0f} GB/s.")
    print(f"llama.cpp was built with: {rivals.features_of_llama_cpp()}\n")
    heads = ["Model", "Tokens a second", "Share of the memory's speed", "Same tokens"]
    print("|", " | ".join(heads), "|\n|" + " --- |" * len(heads))
    for name, seconds in timings.items():
        share = WEIGHTS * BYTES_A_WEIGHT[name.rpartition(" ")[2]] / seconds / bandwidth
        same = sum(a == b for a, b in zip(said[name], said[TRANSFORMERS], strict=True))
        figures = f"{1 / seconds:.0f} | {share:.0%} | {same} of {len(prompts)}"
        print(f"| {name} | {figures} |")

    print("\n| Comparison | Result | Target |\n| --- | --- | --- |")
    met = []
    for (name, over), least in TARGETS.items():
        ratio, low, high = timings.speed_up(name, over=over)
        figure = f"{ratio:.2f}× ({low:.2f} to {high:.2f})"
        met.append(report(f"{name}, against {over}", figure, f"at least {least}", ratio >= least))
    plain = ours.plain(CONTEXT)
    uncached = [without_a_cache(plain, prompt) for prompt in prompts]
    for what, tokens in {"with the cache": said[PLAIN], "without it": uncached}.items():
        right = tokens == said[TRANSFORMERS]
        figure = "the same" if right else "different"
        met.append(report(f"Lesson 24's tokens, {what}", figure, "transformers'", right))
    paragraphs = folders.notebooks() / "projects/sentence_search/paragraphs.txt"
    text = torch.tensor(ours.encode(paragraphs.read_text("utf-8")))
    exact, rounded = (perplexity(x.forget, x.read_all, text) for x in (plain, ours.int8(CONTEXT)))
    figure = f"{exact:.2f} to {rounded:.2f} ({rounded / exact - 1:+.2%})"
    met.append(report("Perplexity, in int8", figure, "+2%", rounded <= exact * MOST_PERPLEXITY))
    forget, read = rivals.open_llama_cpp(Path("Q8_0.gguf"), torch.get_num_threads())
    theirs = perplexity(
        forget, lambda ids: torch.stack([torch.tensor(read([id])) for id in ids.tolist()]), text
    )
    report("Perplexity, in Q8_0", f"{theirs:.2f} ({theirs / exact - 1:+.2%})", "", True)
    peak = max(peaks[name] for name in OURS)
    met.append(report("Our peak memory", f"{peak / 1e9:.1f} GB", "2 GB", peak < MOST_MEMORY))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return 0 if measure(rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
