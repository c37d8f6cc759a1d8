"""Lesson 23: what a program loads, where the dynamic loader looks, and what it all weighs."""

import re
from collections.abc import Mapping
from pathlib import Path

from matplotlib import pyplot

from tensortrail import Diagram, show_plot


def draw_loading() -> None:
    diagram = Diagram(
        "What alarm loads, and when",
        "Before main, the dynamic loader follows the NEEDED lists: from alarm to libtorch_cpu.so, "
        "and from there to MKL and the other libraries. ldd lists those. While the program runs, "
        "dlopen loads three more kinds, which ldd does not list: alarm opens libema.so, LibTorch "
        "opens the library inside model.pt2, and MKL opens the kernels for this processor.",
        gap=(70, 76),
    )
    columns = [
        ("alarm\nour program", "libema.so\nour operator"),
        ("libtorch_cpu.so\nLibTorch", "….wrapper.so\nunpacked from model.pt2"),
        ("libmkl_core.so\nand many others", "libmkl_avx2.so\nor another, by processor"),
    ]
    for column, (early, late) in enumerate(columns):
        diagram.box(f"early {column}", column, 0, early, "blue")
        diagram.box(f"late {column}", column, 1, late, "yellow")
        diagram.arrow(f"early {column}", f"late {column}", "dlopen", dashed=True)
        if column:
            diagram.arrow(f"early {column - 1}", f"early {column}", "NEEDED")
    diagram.box("listed", 3, 0, "Before main\nldd lists these", "none")
    diagram.box("missed", 3, 1, "While it runs\nldd misses these", "none")
    diagram.show()


def draw_search() -> None:
    diagram = Diagram(
        "Where the dynamic loader looks for a library",
        "The first match wins. First, the RPATH of the file that asks, and then of the files that "
        "loaded it, up to the program; this step is skipped if the file that asks has a RUNPATH. "
        "Second, LD_LIBRARY_PATH. Third, the RUNPATH of only the file that asks. Last, the "
        "system's folders. You set the first and the third, and the other machine sets the rest.",
        gap=(26, 14),
    )
    places = [
        ("1. RPATH\nof the file that asks\n(if it has no RUNPATH),\nthen of the program", True),
        ("2. LD_LIBRARY_PATH\nthe user's variable", False),
        ("3. RUNPATH\nonly of the file\nthat asks", True),
        ("4. The system\n/usr/lib and the like", False),
    ]
    for column, (text, is_ours) in enumerate(places):
        diagram.box(f"place {column}", column, 0, text, "green" if is_ours else "grey")
        owner = "you set it" if is_ours else "they set it"
        diagram.box(f"owner {column}", column, 1, owner, "none")
        if column:
            diagram.arrow(f"place {column - 1}", f"place {column}")
    diagram.show()


def draw_sizes(libraries: Mapping[str, Path], stripped: Mapping[str, int]) -> None:
    """`libraries` are those that ldd lists, and `stripped` has smaller sizes for some of them."""
    sizes = {name: path.stat().st_size for name, path in libraries.items()}
    files = libraries["libtorch_cpu.so"].resolve().parent.glob("libmkl_*.so.*")
    kernels = {x.name: x.stat().st_size for x in files if _is_kernel(x.name)}
    fallback = {name: size for name, size in kernels.items() if "_def." in name}
    folders = {"everything": sizes | kernels}
    if kernels:
        folders["only MKL's def kernels"] = sizes | fallback
    folders["and stripped"] = sizes | fallback | dict(stripped)

    _, axes = pyplot.subplots(figsize=(8, 2.6), layout="constrained")
    totals = [0.0] * len(folders)
    for part in ["libtorch_cpu.so", "the rest", "MKL itself", "MKL's kernels"]:
        widths = [
            sum(size for name, size in folder.items() if _part(name) == part) / 1e6
            for folder in folders.values()
        ]
        if any(widths):
            axes.barh(list(folders), widths, left=totals, label=part)
        totals = [total + width for total, width in zip(totals, widths, strict=True)]
    for row, total in enumerate(totals):
        axes.text(total, row, f" {total:.0f}", va="center")
    axes.set(xlabel="MB of libraries", xlim=(0, max(totals) * 1.1))
    axes.invert_yaxis()
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)
    listed = [f"{name}, {total:.0f} MB" for name, total in zip(folders, totals, strict=True)]
    show_plot(f"The size of the folder's libraries: {'; '.join(listed)}.")


def _is_kernel(name: str) -> bool:
    return bool(re.match("libmkl_(def|mc|avx|vml_)", name))


def _part(name: str) -> str:
    if name.startswith("libmkl_"):
        return "MKL's kernels" if _is_kernel(name) else "MKL itself"
    return name if name == "libtorch_cpu.so" else "the rest"
