"""How fast C++ cells are, as ratios from one interleaved run."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import torch
from IPython.core.interactiveshell import InteractiveShell
from torch.utils.cpp_extension import load_inline

from tensortrail.cpp import build, source, toolchain, units

PROGRAM = """#include <torch/torch.h>
#include <iostream>
int main() {
  auto t = torch::arange(6).reshape({2, 3});
  if (torch::matmul(t, t.t()).sum().item<int64_t>() == EDIT) std::cout << t << "\\n";
}
"""
MODULE = """#include <torch/extension.h>
torch::Tensor scale(torch::Tensor x, double factor) { return x * factor + EDIT; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("scale", &scale); }
"""
# The peak memory of a fresh kernel and of its child, one after the other, in kB.
TRANSFER = """
import resource, sys, torch
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "tensortrail")
shell.user_ns["x"] = torch.ones(int(sys.argv[1]) // 4)
shell.run_cell_magic("cpp", "--in x --out x", "x.add_(1);")
print(sum(resource.getrusage(who).ru_maxrss for who in (0, resource.RUSAGE_CHILDREN)))
"""

shell = InteractiveShell.instance()


def edited(text: str) -> str:
    return text.replace("EDIT", str(1000 + uuid.uuid4().int % 10**9))


def plain_gcc() -> None:
    tools = toolchain.current()
    Path("plain.cpp").write_text(edited(PROGRAM))
    command = ["g++", *tools.compile_flags, "plain.cpp", *tools.torch.link_flags, "-o", "plain"]
    subprocess.run(command, check=True)
    subprocess.run(["./plain"], check=True)


def inline_extension() -> None:
    folder = tempfile.mkdtemp(dir=".")
    load_inline(f"m{uuid.uuid4().hex}", edited(MODULE), build_directory=os.path.abspath(folder))


def round_trip(size: int) -> Callable[[], None]:
    tensor = torch.ones(size // 4)

    def run() -> None:
        shell.user_ns["x"] = tensor
        shell.run_cell_magic("cpp", "--in x --out x", "x.add_(1);")

    run()
    return run


def medians(ours: Callable[[], object], other: Callable[[], object], rounds: int) -> list[float]:
    samples: list[list[float]] = [[], []]
    for _ in range(rounds):
        for case, times in zip((ours, other), samples, strict=True):
            start = time.perf_counter()
            case()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def row(
    work: str, against: str, figures: list[float], unit: str, target: float, faster: bool
) -> bool:
    ours, other = figures
    ratio = other / ours if faster else ours / other
    words, bound = ("times faster", "at least") if faster else ("times as much", "at most")
    print(
        f"| {work} | {ours:.3g} {unit} | {against} | {other:.3g} {unit} "
        f"| {ratio:.3g} {words} | {bound} {target} |",
        flush=True,
    )
    return ratio >= target if faster else ratio <= target


def main() -> int:
    shell.run_line_magic("load_ext", "tensortrail")
    build.prepare([units.TORCH, units.EXTENSION])
    print("| Work | Median | Against | Median | Ratio | Target |\n" + "| --- " * 6 + "|")

    times = medians(lambda: shell.run_cell_magic("cpp", "", edited(PROGRAM)), plain_gcc, 3)
    met = [row("Edited `%%cpp` cell", "plain g++, and run", times, "s", 18, True)]

    times = medians(
        lambda: shell.run_cell_magic("cpp_module", "m", edited(MODULE)), inline_extension, 3
    )
    met.append(row("Edited `%%cpp_module` cell", "`load_inline`", times, "s", 13, True))

    cell = edited(PROGRAM)
    binary = build.program(source.whole(cell), cell).path
    times = medians(
        lambda: shell.run_cell_magic("cpp", "", cell),
        lambda: subprocess.run([binary], check=True),
        21,
    )
    met.append(row("Unchanged cell", "its binary", times, "s", 1.3, False))

    sizes = (100_000_000, 10_000_000)
    times = medians(round_trip(sizes[0]), round_trip(sizes[1]), 5)
    met.append(row("100 MB in and out: time", "10 MB", times, "s", 12, False))
    peaks = [int(subprocess.check_output([sys.executable, "-c", TRANSFER, str(n)])) for n in sizes]
    met.append(
        row("100 MB in and out: peak memory", "10 MB", [p / 1e6 for p in peaks], "GB", 12, False)
    )
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.exit(main())
