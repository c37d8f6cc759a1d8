"""Find the C++ compiler, and run it."""

import dataclasses
import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...errors import SetupError
from ...system import child, folders
from . import cache, clang, libtorch
from .libtorch import Torch, has_torch

SUPPORT = Path(__file__).resolve().parents[1] / "support"
CPU_TORCH = SUPPORT / "cpu_torch"  # for CMake's Torch_DIR, where torch wants a GPU toolkit
SYCL_FLAG, SYCL_HEADER, SYCL_SUFFIX = "-fsycl", "sycl/sycl.hpp", ".sycl"

_OLDEST_CLANG_WITH_UNITS, _OLDEST_ICPX_WITH_UNITS = 18, 2025
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "ICPXCFG")
_NO_ROOM = re.compile(r"^(?! *\d* *\|).*(No space left on device|Disk quota exceeded)", re.M)
_LINE_NUMBERS = ["-gdwarf-4", "-g1"]  # older binutils cannot read clang's DWARF 5
_TO_LINK = 8 << 20  # bytes of room
_REMEDY = (
    "Start with ./lab, which installs one; or install one (Debian, Ubuntu: apt install g++); "
    "or set TENSORTRAIL_CXX to clang++, icpx or g++."
)


class Compilation(NamedTuple):
    succeeded: bool
    log: str
    files_read: list[str]


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    version: str
    lld: str | None
    torch: Torch
    dialect: tuple[str, ...] = ()  # flags that change how every header is read
    sycl: bool = False  # the cell may use SYCL
    kernels_apart: bool = False  # they are all in .sycl files, so the cell needs no device pass

    @property
    def is_icpx(self) -> bool:
        return "oneAPI" in self.version

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version or self.is_icpx

    @property
    def has_header_units(self) -> bool:
        # Apple numbers its clang differently, and the unit's object needs lld to trim it.
        major = re.match(r"(?!Apple).*(?:clang version|oneAPI.* Compiler) (\d+)", self.version)
        oldest = _OLDEST_ICPX_WITH_UNITS if self.is_icpx else _OLDEST_CLANG_WITH_UNITS
        return bool(self.lld and major and int(major[1]) >= oldest)

    @property
    def compile_flags(self) -> list[str]:
        # Alone among compilers, icpx optimises and bends floating-point rules by default.
        ordinary = ["-O0", "-fp-model=precise"] if self.is_icpx else []
        own = [f"-std=c++{self.torch.standard}", "-fPIC", *ordinary]
        # GCC refuses a precompiled header that has less debugging information than the cell.
        own += [] if self.is_clang else _LINE_NUMBERS
        return [*own, *self.torch.compile_flags, *self.dialect]

    @property
    def linker_flags(self) -> list[str]:
        flags = ["-fuse-ld=lld", f"--ld-path={self.lld}"] if self.lld and self.is_clang else []
        if self.is_icpx:  # where its own libraries are, SYCL's among them
            flags += libtorch.run_path(Path(self.compiler).resolve().parents[1] / "lib")
        return flags

    @property
    def cell_flags(self) -> list[str]:
        """What a cell is built with, beyond the flags of the parts that are built ahead of it."""
        if self.sycl and not self.kernels_apart:
            return [SYCL_FLAG, *(word for flag in _LINE_NUMBERS for word in ("-Xarch_host", flag))]
        return _LINE_NUMBERS

    @property
    def own_headers(self) -> list[str]:
        return [SYCL_HEADER] if self.sycl else []

    def identity(self) -> list[object]:
        """Everything about the tools that can change what a build produces."""
        files = [os.path.realpath(self.compiler), f"{self.compiler}.cfg", *self.torch.libraries]
        command = [self.compiler, self.version, *self.compile_flags, *self.linker_flags]
        searched = [os.environ.get(name) for name in _SEARCH_VARIABLES]
        return [command, self.torch.link_flags, [cache.stamp(path) for path in files], searched]

    def call(self, arguments: Sequence[str], scratch: Path) -> Compilation:
        """Run the compiler, with its temporary files in `scratch`."""
        rules: list[str] = []
        log: list[str] = []
        command = [self.compiler, "-MD", "-MF", "-", *arguments]
        env = {"TMPDIR": str(scratch), "LC_ALL": "C"}
        ending = child.run(command, rules.append, log.append, env=env)
        said = "".join(log)
        # lld writes through a memory map, so a full disk kills it without a word.
        if ending.status and (_NO_ROOM.search(said) or shutil.disk_usage(scratch).free < _TO_LINK):
            raise folders.no_room(scratch.parent)
        read = [x for x in _prerequisites("".join(rules)) if not x.startswith(str(scratch))]
        return Compilation(ending.status == 0, said, read)


def current(or_fetched: bool = True) -> Toolchain:
    return dataclasses.replace(_chosen(or_fetched), torch=libtorch.installed())


def for_sycl() -> Toolchain:
    return dataclasses.replace(icpx(), torch=libtorch.installed(), sycl=True)


def icpx() -> Toolchain:
    """As yet without torch."""
    if (tools := _chosen()).is_icpx:
        return tools
    if compiler := find_program("icpx"):
        return _inspect(compiler)
    raise SetupError(
        "--sycl needs Intel's compiler, icpx. Run `./lab --track sycl` and choose that "
        "track's kernel; or, on a cluster, load the oneAPI module before you start."
    )


def for_flags(flags: Sequence[str]) -> tuple[Toolchain, list[str]]:
    """The toolchain that a cell's flags ask for, and the rest of them, each as one word."""
    words = iter(word for word in flags if word != SYCL_FLAG)
    joined = [word + next(words, "") if re.fullmatch("-[ILlDU]", word) else word for word in words]
    if SYCL_FLAG in flags:
        return for_sycl(), joined
    if any(word.endswith(SYCL_SUFFIX) for word in joined):
        return dataclasses.replace(for_sycl(), kernels_apart=True), joined
    # The fetched clang has no OpenMP library, and a second one beside torch's would be unsafe.
    return current(or_fetched="-fopenmp" not in flags), joined


def wants_clang() -> bool:
    return _may_choose_clang() and not _chosen().has_header_units


def find_program(*names: str) -> str | None:
    """Look in this Python's environment first: a kernel may run without it on its PATH."""
    own = os.pathsep.join(os.path.join(prefix, "bin") for prefix in _conda_prefixes())
    found = (shutil.which(os.path.expanduser(x), path=path) for path in (own, None) for x in names)
    return next((os.path.abspath(program) for program in found if program), None)


def _chosen(or_fetched: bool = True) -> Toolchain:
    """The compiler to use, as yet without torch, which takes seconds to import."""
    named = os.environ.get("TENSORTRAIL_CXX")
    compiler = find_program(named) if named else find_program("clang++", "icpx", "g++", "c++")
    if compiler is None:
        fault = f"TENSORTRAIL_CXX is {named!r}, which is not a program." if named else None
        raise SetupError(f"{fault or 'No C++ compiler was found.'} {_REMEDY}")
    if or_fetched and not _inspect(compiler).has_header_units and _may_choose_clang():
        compiler = str(clang.fetched(find_program("g++")) or compiler)
    return _inspect(compiler)


def _may_choose_clang() -> bool:
    # Only torch's headers are slow enough to matter.
    return sys.platform == "linux" and has_torch() and not os.environ.get("TENSORTRAIL_CXX")


def _inspect(compiler: str) -> Toolchain:
    return _inspect_version(compiler, cache.stamp(os.path.realpath(compiler)))


@functools.cache
def _inspect_version(compiler: str, _stamp: str) -> Toolchain:
    try:
        said = subprocess.check_output([compiler, "--version"], stderr=subprocess.PIPE, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        raise SetupError(f"The compiler {compiler} does not run ({error}). {_REMEDY}") from None
    folder = Path(compiler).resolve().parent
    own = [str(folder / "compiler" / "ld.lld"), str(folder / "ld.lld")]  # icpx's, and clang's
    lld = find_program(*own, "ld.lld") if sys.platform == "linux" else None
    return Toolchain(compiler, said.decode().partition("\n")[0], lld, Torch())


def _conda_prefixes() -> list[str]:
    return [x for x in (sys.prefix, sys.base_prefix) if Path(x, "conda-meta").is_dir()]


def _prerequisites(rules: str) -> list[str]:
    """The files named by the Makefile rules that `-MD` writes."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rules.replace("\\\n", " "))
    paths = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words)
    return list(dict.fromkeys(path for path in paths if not path.endswith(":")))
