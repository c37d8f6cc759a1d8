"""Turn a cell's source into a cached program or Python module."""

import contextlib
import dataclasses
import functools
import os
import platform
import re
import stat
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

from ...errors import CompileError, SetupError, UsageError
from ...system import folders, waiting
from ..explaining import diagnostics, sanitizer
from ..text import source, statements
from . import cache, header_choice, libtorch, precompiled, sycl, toolchain
from .header_choice import Choice, Plain
from .toolchain import SUPPORT, Toolchain

FORKED = "forked-cell.so"

_OURS = ("**/*.py", "**/*.ini", "support/module.map")  # a build's warnings hold advice
_MAKER = cache.digest(*sorted(x for kind in _OURS for x in SUPPORT.parent.glob(kind)))
_READING_FLAG = re.compile(r"-[IDUOfm]|-std=|-W(?!l,)")
_FOR_PYTHON, _KERNELS = "-DTORCH_API_INCLUDE_EXTENSION_H", "libkernels.so"
_UNITS_AT_ONCE = 2  # each takes up to 2.2 GB


@dataclass(frozen=True)
class Built:
    path: Path
    warnings: str

    def with_warnings_shown(self) -> "Built":
        if self.warnings:
            print(self.warnings, end="", file=sys.stderr, flush=True)
        return self

    def local_files(self) -> list[Path]:
        return list(filter(folders.is_local_file, cache.local_inputs(self.path.parent)))


@dataclass(frozen=True)
class Job:
    """One run of the compiler, from a source text to the file `output`."""

    tools: Toolchain
    output: str
    text: str
    cell: str  # the part of the text that its author sees, which errors quote
    flags: list[str]  # the author's own
    compile_flags: list[str]
    link_flags: list[str]
    unit: Choice
    kernel_files: Sequence[str] = ()  # each is built by itself, as a library to link
    kernel_inputs: Sequence[str] = ()  # what those builds read

    def build(self) -> Built:
        if self.kernel_files:
            return self._build_with_kernels()
        identity = [_MAKER, self.tools.identity(), self.text, self._arguments(Path())]
        folder = cache.entry(identity, self._fill)
        if self.tools.sycl and _FOR_PYTHON in self.compile_flags:
            apart = (Path(flag) for flag in self.link_flags if flag.endswith(_KERNELS))
            sycl.claim_kernel_names([folder / self.output, *apart])
        return Built(folder / self.output, (folder / "warnings").read_text(encoding="utf-8"))

    def _build_with_kernels(self) -> Built:
        parts = [_kernels(Path(file), self.flags) for file in self.kernel_files]
        link = [*self.link_flags, *(str(part.path) for part in parts), "-lsycl"]
        read = [*self.kernel_files, *(str(x) for part in parts for x in part.local_files())]
        job = dataclasses.replace(self, link_flags=link, kernel_files=(), kernel_inputs=read)
        built = job.build()
        return Built(built.path, "".join(each.warnings for each in [*parts, built]))

    def reading_flags(self) -> list[str]:
        own = [*self.tools.compile_flags, *self.tools.cell_flags, *self.compile_flags]
        return [*own, "-iquote", ".", *self.unit.compile_flags]

    def _arguments(self, folder: Path) -> list[str]:
        file, made = str(folder / "source.cpp"), str(folder / self.output)
        linking = [*self.tools.linker_flags, *self.flags, *self.unit.link_flags, *self.link_flags]
        return [*self.reading_flags(), file, *linking, "-o", made]

    def _fill(self, folder: Path) -> list[str]:
        if sanitizer.FLAG in self.flags and (text := sanitizer.finer_lines(self.text)) != self.text:
            with contextlib.suppress(CompileError):  # not every lambda can be a template
                return dataclasses.replace(self, text=text)._fill(folder)
        start = f'#include "{SUPPORT}/sycl/kernel_list.h"\n' if self.tools.sycl else ""
        (folder / "source.cpp").write_text(start + self.text, encoding="utf-8")
        arguments = self._arguments(folder)
        if toolchain.SYCL_FLAG in self.tools.cell_flags and "-shared" in self.link_flags:
            arguments += [sycl.OWN_KERNEL_NAMES, f"-DTENSORTRAIL_BUILD={time.time_ns()}"]
        if isinstance(self.unit, Plain) and self.unit.reason:
            print(f"This build is slow, because {self.unit.reason}.", file=sys.stderr, flush=True)
        with waiting.doing("Building the C++"):
            result = self.tools.call(arguments, folder)
        if self.unit and diagnostics.blames_the_shortcut(result.log, result.succeeded):
            plain = Plain("the compiled headers did not suit it")
            return dataclasses.replace(self, unit=plain)._fill(folder)
        made = folder / self.output  # flags such as -c and -E leave no program
        if not (result.succeeded and made.exists() and made.stat().st_mode & stat.S_IXUSR):
            raise diagnostics.compile_error(result.log, self.cell)
        warnings = diagnostics.warnings(result.log, self.cell)
        # For a crash to quote, and for gdb to list.
        (folder / source.FILE_NAME).write_text(f"\n{self.cell}", encoding="utf-8")
        (folder / "warnings").write_text(warnings, encoding="utf-8")
        others = _other_inputs(self.text, self.flags, result.files_read)
        return [*result.files_read, *others, *self.kernel_inputs]


def program(text: str, cell: str, flags: Sequence[str] = (), backend: Sequence[str] = ()) -> Job:
    """`backend` has the linker flags of a device that torch does not ship."""
    tools, flags, kernel_files = _sorted_out(flags)
    # Before glibc 2.34, std::thread needs that library.
    link = [str(_support_object(tools, "program.cpp", flags)), "-lpthread"]
    if may_use_torch(tools, text, flags):
        link += [*tools.torch.link_flags, *backend]
        if tools.torch.libraries:  # a compiled model asks for it by name, and has no rpath
            link += libtorch.always_linked("-ltorch")
    unit = _shortcut(tools, text, flags)
    if unit.link_flags:  # its object needs Python's library, which only a module has
        unit = Plain(f"<{precompiled.EXTENSION}> is compiled ahead only for %%cpp_module")
    return Job(tools, "cell", text, cell, flags, [f"-I{SUPPORT}/include"], link, unit, kernel_files)


def as_library(job: Job) -> Job:
    """The same program, for a fork to load. It still calls its own copies of inline functions."""
    link = [*job.link_flags, "-shared", "-Wl,-z,defs,-Bsymbolic-functions"]
    link += [str(_sanitizer_library(job.tools))] if sanitizer.FLAG in job.flags else []
    return dataclasses.replace(job, output=FORKED, link_flags=link)


def parent_of_forks(sanitized: bool) -> Path:
    """It is only linked to the sanitizer, which so stays idle while LibTorch loads."""
    tools = toolchain.current()
    flags = [*tools.linker_flags, *tools.torch.link_flags, *libtorch.always_linked("-ltorch")]
    if sanitized:
        library = _sanitizer_library(tools)
        flags[:0] = [*libtorch.always_linked(str(library)), *libtorch.run_path(library.parent)]
    return _support(tools, "forks.cpp", [*flags, "-ldl"], "tensortrail-forks")


@functools.cache
def _sanitizer_library(tools: Toolchain) -> Path:
    names = [f"libclang_rt.asan-{platform.machine()}.so", "libclang_rt.asan.so"]
    for name in names if tools.is_clang else ["libasan.so"]:
        said = subprocess.check_output([tools.compiler, f"-print-file-name={name}"], text=True)
        if (file := Path(said.strip())).is_absolute():
            return file
    raise SetupError(sanitizer.MISSING)


def module(name: str, cell: str, flags: Sequence[str] = ()) -> Job:
    tools, flags, kernel_files = _sorted_out(flags)
    if not tools.torch.compile_flags:
        raise SetupError("%%cpp_module needs torch or pybind11, and this environment has neither.")
    link = [str(_support_object(tools, "module.cpp", flags)), "-shared"]
    link += [*tools.torch.link_flags, "-ltorch_python"] if tools.torch.libraries else []
    if sys.platform == "darwin":
        link += ["-undefined", "dynamic_lookup"]
    else:
        # Two versions of a cell live in one process, and must not share inline variables.
        link += ["-Xlinker", f"--version-script={SUPPORT / 'module.map'}"]
    compile_flags = [f"-DTORCH_EXTENSION_NAME={name}", _FOR_PYTHON, f"-I{SUPPORT}/modules"]
    text = source.whole(cell)
    if not source.header_names(cell):
        header = precompiled.EXTENSION if tools.torch.libraries else "pybind11/pybind11.h"
        text = f"#include <{header}>\n{text}"
    unit = _shortcut(tools, text, flags, as_module=True)
    if unit:
        unit = dataclasses.replace(unit, compile_flags=[*unit.compile_flags, *unit.module_flags])
    return Job(tools, f"{name}.so", text, cell, flags, compile_flags, link, unit, kernel_files)


def _sorted_out(flags: Sequence[str]) -> tuple[Toolchain, list[str], list[str]]:
    """The toolchain that a cell's flags ask for, the flags to give it, and the .sycl files."""
    tools, words = toolchain.for_flags(flags)
    files = [word for word in words if word.endswith(toolchain.SYCL_SUFFIX)]
    rest = [word for word in words if word not in files]
    return sycl.host_pass(tools) if tools.kernels_apart else tools, rest, files


def _kernels(file: Path, flags: Sequence[str]) -> Built:
    """Build a .sycl file. Lines are numbered as in the %%write cell that would hold it."""
    try:
        code = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Has its cell run?") from None
    tools, text = toolchain.for_sycl(), source.whole(code)
    own = [*filter(_READING_FLAG.match, flags), f"-I{file.parent}"]
    unit = _shortcut(tools, text, own)
    try:
        built = Job(tools, _KERNELS, text, code, own, [], ["-shared"], unit).build()
    except CompileError as error:
        raise CompileError(f"In {file.name}, {error.brief}", error.evidence, error.footer) from None
    return Built(built.path, built.warnings.replace("Warning, ", f"Warning, in {file.name}, "))


def library(file: Path) -> Built:
    """Build one of our own files as a shared library."""
    tools = toolchain.current()
    text = file.read_text(encoding="utf-8")
    flags, link = ["-O1", f"-I{file.parent}"], ["-shared", *tools.torch.link_flags]
    unit = _shortcut(tools, text, flags)
    return Job(tools, f"lib{file.stem}.so", text, "", flags, [], link, unit).build()


def may_use_torch(tools: Toolchain, text: str, flags: Sequence[str]) -> bool:
    """Loading LibTorch is most of a program's run, so plain C++ goes without."""
    torchless = [*tools.own_headers, statements.DISPLAY_HEADER]
    brings_code = any(re.match("[^-]|-l|-include", flag) for flag in flags)
    return brings_code or not source.includes_only_standard_headers(text, torchless)


def prepare(starts: Iterable[str]) -> None:
    """Do the one-time builds for cells that start with those headers, each set as one string."""

    def compile_headers(start: str) -> None:
        text = source.including(start.split())
        _shortcut(toolchain.for_sycl() if toolchain.SYCL_HEADER in start else tools, text, [])

    tools = toolchain.current()
    with waiting.doing("Compiling the headers"), ThreadPool(_UNITS_AT_ONCE) as pool:
        pool.map(compile_headers, starts, chunksize=1)
    _support_object(tools, "program.cpp", [])
    if tools.torch.compile_flags:
        _support_object(tools, "module.cpp", [])
    for name in ("checking", "opened", "trim", "waking") if sys.platform == "linux" else ():
        support_library(name)


def support_library(name: str) -> Path:
    """One of our small Linux libraries, which must not bring a C++ library into its process."""
    tools = toolchain.current()
    flags = ["-O1", "-shared", "-fno-exceptions", *tools.linker_flags, "-Wl,--as-needed", "-ldl"]
    return _support(tools, f"{name}.cpp", flags, f"libtensortrail_{name}.so")


def preloading(name: str, sanitized: bool = False) -> dict[str, str]:
    """The variables that put that library into a child process, where the system allows."""
    if sys.platform != "linux":
        return {}
    files = [support_library(name)]  # found by search, since LD_PRELOAD cannot hold a space
    files += [_sanitizer_library(toolchain.current())] if sanitized else []
    names = [file.name for file in files] + (["libstdc++.so.6"] if sanitized else [])  # for `throw`
    first = {"LD_PRELOAD": names, "LD_LIBRARY_PATH": [str(file.parent) for file in files]}
    return {key: ":".join([*x, os.environ.get(key, "")]).rstrip(":") for key, x in first.items()}


def _shortcut(tools: Toolchain, text: str, flags: Sequence[str], as_module: bool = False) -> Choice:
    choose = sycl.choose if tools.sycl else header_choice.choose
    return choose(tools, text, flags, as_module=as_module)


def _support_object(tools: Toolchain, name: str, flags: list[str]) -> Path:
    """Our own part of every program or module. It is apart, so that it adds no names to a cell."""
    library = [flag for flag in flags if flag.startswith("-stdlib=")]
    return _support(tools, name, [*library, "-c"], "support.o")


def _support(tools: Toolchain, name: str, flags: list[str], output: str) -> Path:
    def recipe(folder: Path) -> list[str]:
        arguments = [*tools.compile_flags, str(SUPPORT / name), *flags]
        result = tools.call([*arguments, "-o", str(folder / output)], folder)
        if not result.succeeded:
            fault = diagnostics.compile_error(result.log, "")
            raise SetupError(f"{tools.compiler} cannot build C++{tools.torch.standard}: {fault}")
        return result.files_read

    return cache.entry([str(SUPPORT / name), tools.identity(), flags], recipe) / output


def _other_inputs(text: str, flags: list[str], files_read: list[str]) -> list[str]:
    """What the compiler does not report: link inputs, and headers that may yet appear."""

    def values(prefix: str, *variables: str) -> list[str]:
        set_outside = (x for name in variables for x in os.environ.get(name, "").split(os.pathsep))
        return [*(x[2:] for x in flags if x.startswith(prefix)), *filter(None, set_outside)]

    words = [word for flag in flags for word in re.split("[,=@]", flag) + [flag]]
    searched = [*values("-L", "LIBRARY_PATH"), f"{sys.prefix}/lib", "/usr/local/lib"]
    files = [file for x in values("-l") for file in (f"lib{x}.a", f"lib{x}.so", x.lstrip(":"))]
    libraries = [os.path.join(folder, file) for file in files for folder in searched]
    own = (".", *values("-I", "CPATH", "CPLUS_INCLUDE_PATH"))
    local = [path for path in files_read if not os.path.isabs(path) or path.startswith(own)]
    texts = [text, *(Path(path).read_text(errors="replace") for path in local)]
    names = {name for each in texts for name in source.header_names(each)}
    headers = [os.path.join(folder, name) for folder in own for name in names]
    return [*filter(os.path.isfile, words), *libraries, *headers]
