"""Cells under icpx against plain icpx builds: ./lab run --track sycl python benchmarks/intel.py"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cells import PROGRAM, edited, medians, row, shell

from tensortrail.cpp.building import build, precompiled, toolchain

KERNEL = """  sycl::queue queue;
  float* data = sycl::malloc_shared<float>(8, queue);
  queue.parallel_for(8, [=](sycl::id<1> i) { data[i] = i + EDIT; }).wait();
"""
SYCL_ALONE = f"#include <sycl/sycl.hpp>\nint main() {{\n{KERNEL}  return data[0] < 0;\n}}\n"
SYCL_AND_TORCH = f"""#include <torch/torch.h>
#include <sycl/sycl.hpp>
int main() {{
{KERNEL}  return torch::from_blob(data, {{8}}).sum().item<float>() < 0;
}}
"""
KERNEL_FILE = f"#include <sycl/sycl.hpp>\nfloat* fill() {{\n{KERNEL}  return data;\n}}\n"
ITS_CALLER = """#include <torch/torch.h>
#include <sycl/sycl.hpp>
float* fill();
int main() { return torch::from_blob(fill(), {8}).sum().item<float>() + EDIT < 0; }
"""


def plain_icpx(text: str, flags: list[str]) -> None:
    tools = toolchain.for_sycl()
    Path("plain.cpp").write_text(edited(text))
    libraries = tools.torch.link_flags if "torch" in text else ()
    command = [tools.compiler, *flags, *tools.compile_flags, "plain.cpp", *tools.linker_flags]
    subprocess.run([*command, *libraries, "-o", "plain"], check=True)
    subprocess.run(["./plain"], check=True)


def compare(work: str, text: str, target: float) -> bool:
    flags = ["-fsycl"] if "sycl" in text else []
    times = medians(
        lambda: shell.run_cell_magic("cpp", "--sycl" if flags else "", edited(text)),
        lambda: plain_icpx(text, flags),
        3,
    )
    return row(work, f"plain `{' '.join(['icpx', *flags])}`, and run", times, "s", target, True)


def apart(edit_the_kernel: bool) -> None:
    if edit_the_kernel:
        Path("fill.sycl").write_text(edited(KERNEL_FILE))
    shell.run_cell_magic("cpp", '--flags "fill.sycl"', edited(ITS_CALLER))


def compare_apart(work: str, edit_the_kernel: bool, target: float) -> bool:
    times = medians(
        lambda: apart(edit_the_kernel),
        lambda: shell.run_cell_magic("cpp", "--sycl", edited(SYCL_AND_TORCH)),
        5,
    )
    return row(work, "one cell with both", times, "s", target, True)


def main() -> int:
    os.environ["TENSORTRAIL_CXX"] = "icpx"
    shell.run_line_magic("load_ext", "tensortrail")
    build.prepare([precompiled.TORCH, f"{toolchain.SYCL_HEADER} {precompiled.TORCH}"])
    print("| Work | Median | Against | Median | Ratio | Target |\n" + "| --- " * 6 + "|")
    met = [
        compare("Edited cell with SYCL and LibTorch", SYCL_AND_TORCH, 4),
        compare_apart("Edited `.sycl` file, and its LibTorch cell", True, 1.25),
        compare_apart("That cell alone", False, 3),
        compare("Edited cell with SYCL alone", SYCL_ALONE, 1),
        compare("Edited ordinary cell", PROGRAM, 10),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.exit(main())
