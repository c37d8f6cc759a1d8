"""Choose the compiled headers that a cell can be built on without a change to its meaning."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..text import preamble
from ..text.preamble import Before, Preamble
from . import cache, precompiled
from .precompiled import EXTENSION, SCRIPT, TORCH, VECTORS, Unit
from .toolchain import Toolchain

Headers = tuple[str, ...]
Offer = Sequence[Headers]

_UNITS = [(TORCH, EXTENSION), (TORCH, SCRIPT), (TORCH,), (SCRIPT,)]
_WITH_VECTORS = [(TORCH, EXTENSION, VECTORS), (TORCH, VECTORS)]
# A precompiled header cannot be extended and is 800 MB, so there are fewer.
_PRECOMPILED = [(TORCH, EXTENSION), (TORCH,)]

_HARMLESS_FLAG = re.compile(
    r"-O[0-3sg]?|-g[\w-]*|-w|-W(?!p,|system).*|-pedantic|-[lL].+|-fsanitize=address|-fno-omit-.*"
    r"|-f(no-)?(unroll-loops|(tree-|slp-)?vectorize)|-Rpass.*|[^-].*\.(a|o|so)"
)
# These change how the headers are read, so the headers are compiled again with them.
_DIALECT_FLAG = re.compile(
    r"-std=.*|-[fm].+|-pthread|-Ofast"
    r"|-[DU](NDEBUG|CPU_CAPABILITY\w*|(_GLIBCXX|AT|C10|TORCH|PYBIND11)_\w+)(=.*)?"
)


@dataclass(frozen=True)
class Plain:
    """No shortcut. `reason` is empty if the build is quick anyway."""

    reason: str = ""
    compile_flags = link_flags = ()

    def __bool__(self) -> Literal[False]:
        return False


Choice = Unit | Plain


def choose(
    tools: Toolchain, text: str, flags: Sequence[str], as_module: bool = False, offered: Offer = ()
) -> Choice:
    if not tools.torch.libraries:
        return Plain()
    start = preamble.read(text, [flag[2:] for flag in flags if flag.startswith("-I")])
    included = _under_our_names(start.headers, as_module)
    offered = offered or (_WITH_VECTORS + _UNITS if tools.has_header_units else _PRECOMPILED)
    fitting = [headers for headers in offered if set(headers) <= set(included)]
    if not fitting:
        return Plain(_why_none_fits(start, text))
    dialect = [flag for flag in flags if is_dialect(tools, flag)]
    if odd := [flag for flag in flags if flag not in dialect and not _is_harmless(tools, flag)]:
        return Plain(f"of the flag {odd[0]}")
    tools = dataclasses.replace(tools, dialect=(*tools.dialect, *dialect))
    given = {found[1] for x in flags if x not in dialect and (found := re.match(r"-[DU](\w+)", x))}
    outcome: Choice = Plain("torch's headers could not be compiled ahead with these flags")
    for headers in fitting:
        if unit := precompiled.if_possible(precompiled.build, tools, headers):
            before = [included[name] for name in headers]
            if outcome := _fit(tools, unit, before, given, as_module and start.defines_operators):
                break
    return outcome


def _fit(
    tools: Toolchain, unit: Unit, before: list[Before], given: set[str], wraps: bool
) -> Choice:
    """`wraps` says that a module's operators need our wrapper of torch/library.h."""
    # A unit silently ignores a macro that would have changed its headers.
    macros = given.union(*(each.macros for each in before))
    if clashing := macros and sorted(macros & unit.words()):
        return Plain(f"it sets the macro {clashing[0]}, a name that torch's headers use")
    if not any(each.has_code for each in before):
        return unit
    # That code must not see torch's declarations, so the unit has to arrive where it is included.
    if tools.sycl or not unit.in_place_flags or wraps:
        return Plain("it has code above torch's #include. Put that #include first")
    flags = [*unit.in_place_flags, f"-I{_importing_headers(tools, unit.headers)}"]
    return dataclasses.replace(unit, compile_flags=flags, module_flags=[])


def _importing_headers(tools: Toolchain, headers: Headers) -> Path:
    """A folder of headers by torch's names, which import their units. clang does not by itself."""
    places = [Path(flag) for flag in tools.compile_flags]
    files = [next(x / name for x in places if (x / name).is_file()) for name in headers]
    text = "#pragma clang system_header\n" + "".join(f'import "{file}";\n' for file in files)

    def recipe(folder: Path) -> list[str]:
        for name in (*headers, "torch/all.h") if TORCH in headers else headers:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return []

    return cache.entry(["importing", text], recipe)


def _under_our_names(headers: dict[str, Before], as_module: bool) -> dict[str, Before]:
    """<torch/torch.h> is <torch/all.h>, to which a module's flags add <torch/python.h>."""
    same = {"torch/all.h": [TORCH], EXTENSION: [TORCH, EXTENSION]}
    same |= {TORCH: [TORCH, EXTENSION]} if as_module else {}
    same |= {"torch/python.h": [EXTENSION]} if "torch/all.h" in headers else {}
    last_first = reversed(headers.items())  # so that the first to bring a name has it
    return {name: before for header, before in last_first for name in same.get(header, [header])}


def _why_none_fits(start: Preamble, text: str) -> str:
    if start.obstacle and re.search(r'[<"](torch|ATen)/', text):
        return f"torch's #include comes after {start.obstacle}. Put <{TORCH}> first"
    if any(name.startswith(("torch/", "ATen/")) for name in start.headers):
        return f"it does not include <{TORCH}>, which is compiled ahead"
    return ""


def is_dialect(tools: Toolchain, flag: str) -> bool:
    return bool(_DIALECT_FLAG.fullmatch(flag)) and not _is_harmless(tools, flag, macros=False)


def _is_harmless(tools: Toolchain, flag: str, macros: bool = True) -> bool:
    if flag.startswith("-I"):
        return not any(Path(flag[2:], x).exists() for x in ("torch", "ATen", "c10", "pybind11"))
    usual = flag in tools.compile_flags and flag.startswith("-std=")
    return usual or bool(_HARMLESS_FLAG.fullmatch(flag) or (macros and re.match("-[DU]", flag)))
