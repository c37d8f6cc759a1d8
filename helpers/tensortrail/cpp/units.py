"""Compile torch's headers once, so that a cell does not have to.

clang and icpx get C++20 header units; other compilers get a precompiled header. Either is used only
where it cannot change what the cell means: the cell starts by including exactly those headers,
and its flags would not have changed them.
"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import TensorTrailError
from . import cache, dots, source
from .toolchain import Toolchain

TORCH, SCRIPT, EXTENSION = "torch/torch.h", "torch/script.h", "torch/extension.h"

# Each unit adds its last header to the unit of the ones before, which takes only seconds.
# <torch/torch.h> is <torch/all.h> under another name, and <torch/extension.h> starts with that.
_UNITS = [(TORCH, EXTENSION), (TORCH, SCRIPT), (TORCH,), (SCRIPT,)]
# A precompiled header cannot be extended and is 800 MB, so there are fewer.
_PRECOMPILED = [(TORCH, EXTENSION), (TORCH,)]

_HARMLESS_FLAG = re.compile(
    r"-O[0-3sg]?|-g[\w-]*|-w|-W(?!p,|system).*|-pedantic|-[lL].+|-fsanitize=address|-fno-omit-.*"
)
# Of this file alone: units take minutes, and the rest of the helper only reaches them as flags.
_MAKER = cache.digest(Path(__file__))
_unbuildable: set[object] = set()


@dataclass(frozen=True)
class Unit:
    folder: Path
    headers: tuple[str, ...]
    compile_flags: list[str]
    link_flags: list[str]
    # What a module adds: our wrapper of this header, which the unit was built without.
    module_flags: Sequence[str] = ("-include", "torch/library.h")


class _BuildFailed(TensorTrailError):
    pass


def choose(
    toolchain: Toolchain, text: str, flags: Sequence[str], offered: Sequence[tuple[str, ...]] = ()
) -> Unit | None:
    """The unit that `text` can be built on, or None if it needs a plain build."""
    included = set(source.leading_headers(text))
    if EXTENSION in included:
        included.add(TORCH)
    offered = offered or _offered(toolchain)
    headers = next((unit for unit in offered if included.issuperset(unit)), None)
    macros = _macros_of_harmless(flags)
    if headers is None or macros is None or not toolchain.torch.libraries:
        return None
    unit = if_possible(_unit, toolchain, headers)
    # A unit silently ignores a macro that would have changed its headers.
    if unit and macros and macros & set((unit.folder / "words").read_text().split()):
        return None
    return unit


def _offered(toolchain: Toolchain) -> list[tuple[str, ...]]:
    return [*(_UNITS if toolchain.has_header_units else _PRECOMPILED)]


def _macros_of_harmless(flags: Sequence[str]) -> set[str] | None:
    """The macros that `flags` set, or None if some flag could change torch's headers."""
    macros = set()
    for flag in flags:
        if macro := re.match(r"-[DU](\w+)", flag):
            macros.add(macro[1])
        elif flag.startswith("-I"):
            if any(Path(flag[2:], name).exists() for name in ("torch", "ATen", "c10", "pybind11")):
                return None
        elif not _HARMLESS_FLAG.fullmatch(flag):
            return None
    return macros


def if_possible(
    build: Callable[..., Unit], toolchain: Toolchain, headers: tuple[str, ...]
) -> Unit | None:
    if (build, toolchain, headers) in _unbuildable:
        return None
    try:
        return build(toolchain, headers)
    except _BuildFailed as failure:
        _unbuildable.add((build, toolchain, headers))
        print(f"Cells will build without it, more slowly. Log: {failure}", file=sys.stderr)
        return None


def _unit(toolchain: Toolchain, headers: tuple[str, ...]) -> Unit:
    modular = toolchain.has_header_units
    parent = _unit(toolchain, headers[:-1]) if modular and len(headers) > 1 else None
    inherited = parent.compile_flags if parent else []
    # Most of a small module's build is pybind11's own inline functions: compile those once too.
    with_object = modular and headers[-1] == EXTENSION

    def recipe(folder: Path) -> list[str]:
        header = folder / "unit.h"
        base = [*toolchain.compile_flags, *inherited, "-w"]
        if modular:
            header.write_text(f"import <{headers[-1]}>;\n")
            kind = ["-fmodule-header=system", "-xc++-system-header", headers[-1]]
            codegen = ["-Xclang", "-fmodules-codegen"] * with_object
            steps = [[*base, *codegen, *kind, "-o", f"{folder}/unit.pcm"]]
        elif toolchain.is_clang:
            # clang records where the header was, so it must not be in a folder that moves.
            included = [word for name in headers for word in ("-include", name)]
            kind = ["-fpch-instantiate-templates", "-xc++-header", "/dev/null"]
            steps = [[*base, *included, *kind, "-o", f"{folder}/unit.pch"]]
        else:
            header.write_text("".join(f"#include <{name}>\n" for name in headers))
            steps = [[*base, "-xc++-header", str(header), "-o", f"{header}.gch"]]
        if with_object:
            split = ["-O1", "-ffunction-sections", "-fdata-sections"]
            steps.append([*base, *split, "-c", f"{folder}/unit.pcm", "-o", f"{folder}/unit.o"])
        label = " and ".join(f"<{name}>" for name in headers)
        files_read = compile_once(toolchain, steps, folder, label)
        words = {w for path in files_read for w in re.findall(rb"\w+", Path(path).read_bytes())}
        if parent:
            words.update((parent.folder / "words").read_bytes().split())
        (folder / "words").write_bytes(b"\n".join(words))
        return files_read

    folder = cache.entry([_MAKER, toolchain.identity(), headers, inherited], recipe)
    if modular:
        own = [f"-fmodule-file={folder}/unit.pcm", "-include", f"{folder}/unit.h"]
        own.append("-Wno-experimental-header-units")
    elif toolchain.is_clang:
        own = ["-include-pch", f"{folder}/unit.pch"]
    else:
        own = ["-include", f"{folder}/unit.h"]
    link_flags = [f"{folder}/unit.o", "-Wl,--gc-sections"] if with_object else []
    return Unit(folder, headers, [*inherited, *own], link_flags)


def compile_once(
    toolchain: Toolchain, steps: list[list[str]], folder: Path, label: str
) -> list[str]:
    files_read = []
    with dots.shown(f"Compiling {label}, once only (about a minute at most)") as tick:
        for step in steps:
            tick()
            compilation = toolchain.call(step, folder, tick)
            if not compilation.succeeded:
                raise _BuildFailed(cache.keep_log(compilation.log))
            files_read += [path for path in compilation.files_read if path != "/dev/null"]
    return [path for path in files_read if not path.endswith((".pcm", ".pch"))]
