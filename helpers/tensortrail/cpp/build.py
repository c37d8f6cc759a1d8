"""Turn a cell's source into a cached program or Python module."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import SetupError
from . import cache, diagnostics, source, sycl, toolchain, units
from .toolchain import SUPPORT, Toolchain

_MODULE = "module.so"
_FLAGS_WITH_A_VALUE = ("-I", "-L", "-l", "-D", "-U")


@dataclass(frozen=True)
class Built:
    path: Path
    warnings: str

    def local_files(self) -> list[Path]:
        """The files under the current folder that went into it."""
        paths = {Path(name) for name in cache.inputs(self.path.parent)}
        return sorted(
            p for p in paths if not p.is_absolute() and ".." not in p.parts and p.is_file()
        )


def program(text: str, cell: str, flags: Sequence[str] = (), backend: Sequence[str] = ()) -> Built:
    """Build the complete source `text`. Errors quote `cell`, the part that its author sees.

    `backend` has the linker flags of a device that torch does not ship.
    """
    tools = _tools_for(flags)
    flags = join_values(flags)
    link = [str(_support_object(tools, "program.cpp", flags))]
    if may_use_torch(text, flags):
        link += [*tools.torch.link_flags, *backend]
        if tools.torch.libraries:  # a compiled model asks for it by name, and has no rpath
            link += toolchain.always_linked("-ltorch")
    return _build(tools, "cell", text, cell, flags, ["-I", str(SUPPORT / "include")], link)


def module(name: str, cell: str, flags: Sequence[str] = ()) -> Built:
    tools = _tools_for(flags)
    if not tools.torch.compile_flags:
        raise SetupError("%%cpp_module needs torch or pybind11, and this environment has neither.")
    flags = join_values(flags)
    link = [str(_support_object(tools, "module.cpp", flags)), "-shared"]
    link += [*tools.torch.link_flags, "-ltorch_python"] if tools.torch.libraries else []
    if sys.platform == "darwin":
        link += ["-undefined", "dynamic_lookup"]
    else:
        # Two versions of a cell live in one process, and must not share inline variables.
        link += ["-Xlinker", f"--version-script={SUPPORT / 'module.map'}"]
    compile_flags = [f"-DTORCH_EXTENSION_NAME={name}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    compile_flags += ["-I", str(SUPPORT / "modules")]
    text = source.whole(cell)
    if not source.header_names(cell):
        header = units.EXTENSION if tools.torch.libraries else "pybind11/pybind11.h"
        text = f"#include <{header}>\n{text}"
    return _build(tools, _MODULE, text, cell, flags, compile_flags, link)


def library(file: Path) -> Built:
    """Build one of our own files as a shared library."""
    tools = toolchain.current()
    text = file.read_text(encoding="utf-8")
    flags = ["-O1", f"-I{file.parent}"]
    return _build(
        tools, f"lib{file.stem}.so", text, "", flags, [], ["-shared", *tools.torch.link_flags]
    )


def may_use_torch(text: str, flags: Sequence[str]) -> bool:
    """Loading LibTorch is most of a program's run, so plain C++ goes without."""
    brings_code = any(re.match("[^-]|-l|-include", flag) for flag in flags)
    if sycl.FLAG in flags:
        text = text.replace(f"<{sycl.HEADER}>", "<sycl>")
    return brings_code or not source.includes_only_standard_headers(text)


def prepare(with_sycl: bool = False) -> None:
    """Do every one-time build that cells share."""
    tools = toolchain.current()
    units.prepare(tools)
    if with_sycl:
        sycl.prepare(toolchain.for_sycl())
    _support_object(tools, "program.cpp", [])
    if tools.torch.compile_flags:
        _support_object(tools, "module.cpp", [])


def _tools_for(flags: Sequence[str]) -> Toolchain:
    return toolchain.for_sycl() if sycl.FLAG in flags else toolchain.current()


def _build(
    tools: Toolchain,
    output: str,
    text: str,
    cell: str,
    flags: list[str],
    compile_flags: list[str],
    link_flags: list[str],
) -> Built:
    is_module = output == _MODULE
    # In a module, <torch/torch.h> also brings in <torch/extension.h>.
    as_read = text.replace(f"<{units.TORCH}>", f"<{units.EXTENSION}>") if is_module else text
    choose = sycl.choose if sycl.FLAG in flags else units.choose
    unit = choose(tools, as_read, [flag for flag in flags if flag != sycl.FLAG])
    if unit and unit.link_flags and not is_module:
        unit = None

    def attempt(folder: Path, unit: units.Unit | None) -> toolchain.Compilation:
        arguments = [*tools.compile_flags, *compile_flags, "-iquote", "."]
        if unit:
            arguments += unit.compile_flags
            if is_module and sycl.FLAG not in flags:  # the unit lacks our wrapper of this header
                arguments += ["-include", "torch/library.h"]
            elif is_module and units.TORCH in unit.headers:
                arguments += ["-Xarch_host", "-includetorch/library.h"]
        arguments += [str(folder / "source.cpp"), *tools.linker_flags, *flags]
        arguments += [*(unit.link_flags if unit else []), *link_flags]
        return tools.call([*arguments, "-o", str(folder / output)], folder)

    def recipe(folder: Path) -> list[str]:
        (folder / "source.cpp").write_text(text, encoding="utf-8")
        result = attempt(folder, unit)
        if unit and diagnostics.blames_the_shortcut(result.log, result.succeeded):
            result = attempt(folder, None)
        if not result.succeeded or not os.access(folder / output, os.X_OK):
            raise diagnostics.compile_error(result.log, cell)
        (folder / "warnings").write_text(diagnostics.warnings(result.log, cell), encoding="utf-8")
        return [*result.files_read, *_other_inputs(text, flags, result.files_read)]

    shortcut = unit.compile_flags if unit else None
    identity = [output, tools.identity(), text, flags, compile_flags, link_flags, shortcut]
    folder = cache.entry(identity, recipe)
    return Built(folder / output, (folder / "warnings").read_text(encoding="utf-8"))


def _support_object(tools: Toolchain, name: str, flags: list[str]) -> Path:
    """Our own part of every program or module. It is apart, so that it adds no names to a cell."""
    library = [flag for flag in flags if flag.startswith("-stdlib=")]

    def recipe(folder: Path) -> list[str]:
        arguments = [*tools.compile_flags, *library, "-c", str(SUPPORT / name)]
        result = tools.call([*arguments, "-o", str(folder / "support.o")], folder)
        if not result.succeeded:
            fault = diagnostics.compile_error(result.log, "")
            raise SetupError(f"{tools.compiler} cannot build C++{tools.torch.standard}: {fault}")
        return result.files_read

    return cache.entry([str(SUPPORT / name), tools.identity(), library], recipe) / "support.o"


def join_values(flags: Sequence[str]) -> list[str]:
    """Spell `-I dir` as `-Idir`, so that each flag is one word."""
    words = iter(flags)
    return [word + next(words, "") if word in _FLAGS_WITH_A_VALUE else word for word in words]


def _other_inputs(text: str, flags: list[str], files_read: list[str]) -> list[str]:
    """What the compiler does not report: link inputs, and headers that may yet appear."""

    def values(prefix: str) -> list[str]:
        return [flag[2:] for flag in flags if flag.startswith(prefix)]

    def variable(name: str) -> list[str]:
        return [folder for folder in os.environ.get(name, "").split(os.pathsep) if folder]

    words = [word for flag in flags for word in re.split("[,=@]", flag) + [flag]]
    searched = [*values("-L"), *variable("LIBRARY_PATH"), f"{sys.prefix}/lib", "/usr/local/lib"]
    libraries = [
        os.path.join(folder, file)
        for name in values("-l")
        for file in (f"lib{name}.a", f"lib{name}.so", name.lstrip(":"))
        for folder in searched
    ]
    own = (".", *values("-I"), *variable("CPATH"), *variable("CPLUS_INCLUDE_PATH"))
    local = [path for path in files_read if not os.path.isabs(path) or path.startswith(own)]
    texts = [text, *(Path(path).read_text(errors="replace") for path in local)]
    names = {name for each in texts for name in source.header_names(each)}
    headers = [os.path.join(folder, name) for folder in own for name in names]
    return [*filter(os.path.isfile, words), *libraries, *headers]
