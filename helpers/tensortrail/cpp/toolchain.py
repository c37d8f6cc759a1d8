"""Find the C++ compiler, and ask the installed torch how to build against it."""

import functools
import importlib.util
import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import SetupError
from . import cache, child

SUPPORT = Path(__file__).resolve().parent / "support"
CPU_TORCH = SUPPORT / "cpu_torch"  # for CMake's Torch_DIR, where torch wants a CUDA toolkit

_OLDEST_STANDARD = 20  # header units need it, and every compiler must read a cell alike
_OLDEST_CLANG_WITH_UNITS = 18
_OLDEST_ICPX_WITH_UNITS = 2025
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "ICPXCFG")
_REMEDY = (
    "Start with ./lab, which installs one if you have conda or micromamba; or install one "
    "(Debian, Ubuntu: apt install g++); or set TENSORTRAIL_CXX to clang++, icpx or g++."
)


@dataclass(frozen=True)
class Torch:
    """How to build against the installed torch. With none, only pybind11's headers are left."""

    standard: int = _OLDEST_STANDARD
    compile_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    version: str
    lld: str | None
    torch: Torch
    dialect: tuple[str, ...] = ()  # flags that change how every header is read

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
        return [*own, *self.dialect, *self.torch.compile_flags]

    @property
    def linker_flags(self) -> list[str]:
        flags = ["-fuse-ld=lld", f"--ld-path={self.lld}"] if self.lld and self.is_clang else []
        if self.is_icpx:  # where its own libraries are, SYCL's among them
            flags += _run_path(Path(self.compiler).resolve().parents[1] / "lib")
        return flags

    def identity(self) -> list[object]:
        """Everything about the tools that can change what a build produces."""
        files = [os.path.realpath(self.compiler), *self.torch.libraries]
        return [
            [self.compiler, self.version, *self.compile_flags, *self.linker_flags],
            self.torch.link_flags,
            [cache.stamp(path) for path in files],
            [os.environ.get(name) for name in _SEARCH_VARIABLES],
        ]

    def call(
        self, arguments: Sequence[str], scratch: Path, tick: Callable[[], object] = lambda: None
    ) -> "Compilation":
        """Run the compiler, with its temporary files in `scratch`."""
        rules: list[str] = []
        log: list[str] = []
        ending = child.run(
            [self.compiler, "-MD", "-MF", "-", *arguments],
            rules.append,
            log.append,
            env={"TMPDIR": str(scratch), "LC_ALL": "C"},
            tick=tick,
        )
        read = [
            path for path in _prerequisites("".join(rules)) if not path.startswith(str(scratch))
        ]
        return Compilation(ending.status == 0, "".join(log), read)


@dataclass(frozen=True)
class Compilation:
    succeeded: bool
    log: str
    files_read: list[str]


def current() -> Toolchain:
    chosen = os.environ.get("TENSORTRAIL_CXX")
    compiler = find_program(chosen) if chosen else find_program("clang++", "icpx", "g++", "c++")
    if compiler is None:
        fault = f"TENSORTRAIL_CXX is {chosen!r}, which is not a program." if chosen else None
        raise SetupError(f"{fault or 'No C++ compiler was found.'} {_REMEDY}")
    return _inspect(compiler, cache.stamp(os.path.realpath(compiler)))


def for_sycl() -> Toolchain:
    if (tools := current()).is_icpx:
        return tools
    if compiler := find_program("icpx"):
        return _inspect(compiler, cache.stamp(os.path.realpath(compiler)))
    raise SetupError(
        "--sycl needs Intel's compiler, icpx. Run `./lab --track sycl` and choose that track's "
        "kernel; or, on a cluster, load the oneAPI module before you start."
    )


def find_program(*names: str) -> str | None:
    """Look in this Python's environment first: a kernel may run without it on its PATH."""
    own = os.pathsep.join(os.path.join(prefix, "bin") for prefix in _conda_prefixes())
    for path in (own, None):
        for name in names:
            if found := shutil.which(os.path.expanduser(name), path=path):
                return os.path.abspath(found)
    return None


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


@functools.cache
def _inspect(compiler: str, _stamp: str) -> Toolchain:
    try:
        answer = subprocess.run(
            [compiler, "--version"], capture_output=True, text=True, check=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise SetupError(f"The compiler {compiler} does not run ({error}). {_REMEDY}") from None
    bundled = Path(compiler).resolve().parent / "compiler" / "ld.lld"  # icpx has its own
    lld = find_program(str(bundled), "ld.lld") if sys.platform == "linux" else None
    return Toolchain(compiler, answer.stdout.partition("\n")[0], lld, _torch())


@functools.cache
def _torch() -> Torch:
    if not has_torch():
        return Torch(compile_flags=_pybind11_alone())
    import torch

    # It warns on import where a CUDA build has no GPU, which would land in the first C++ cell.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    from torch.utils import cpp_extension

    includes = [*cpp_extension.include_paths(), sysconfig.get_path("include")]
    if torch.version.cuda and cpp_extension.CUDA_HOME:
        includes += cpp_extension.include_paths("cuda")
    # c10/xpu's headers include SYCL's. XPU wheels bring them, and a site has them beside icpx.
    sycl = cpp_extension.SYCL_HOME if torch.xpu._is_compiled() else None
    if sycl:
        includes += cpp_extension.include_paths("xpu")
    compile_flags = [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    # Up to torch 2.8, a module shares torch's types and exceptions only if it names its compiler.
    for name in ("PYBIND11_COMPILER_TYPE", "PYBIND11_STDLIB", "PYBIND11_BUILD_ABI"):
        if value := getattr(torch._C, f"_{name}", None):
            compile_flags.append(f'-D{name}="{value}"')
    for folder in dict.fromkeys(includes):
        if os.path.isdir(folder) and folder != "/usr/include":  # which breaks #include_next
            compile_flags += ["-isystem", folder]

    # conda's site-packages holds only links. The real folder must come first, or GNU ld finds
    # neither MKL nor a libstdc++ that is new enough.
    own = Path(cpp_extension.library_paths()[0])
    suffix = ".dylib" if sys.platform == "darwin" else ".so"
    real = (own / f"libtorch_cpu{suffix}").resolve().parent
    link_flags = []
    for place in dict.fromkeys([real, own, *([Path(sycl, "lib")] if sycl else [])]):
        link_flags += [f"-L{place}", *_run_path(place)]
    names = ["torch_cpu", "c10"]
    for backend in ("cuda", "hip", "xpu"):
        if (own / f"libtorch_{backend}{suffix}").exists():
            names += [f"torch_{backend}", f"c10_{backend}"]
    link_flags += always_linked(*(f"-l{name}" for name in names), *["-lsycl"] * bool(sycl))
    libraries = [str(own / f"lib{name}{suffix}") for name in [*names, "torch_python"]]

    config = Path(torch.utils.cmake_prefix_path, "Torch", "TorchConfig.cmake")
    asked = re.findall(r"CXX_STANDARD (\d+)", config.read_text()) if config.exists() else []
    standard = max([_OLDEST_STANDARD, *map(int, asked)])
    return Torch(standard, tuple(compile_flags), tuple(link_flags), tuple(libraries))


def _pybind11_alone() -> tuple[str, ...]:
    if not importlib.util.find_spec("pybind11"):
        return ()
    import pybind11

    return "-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")


def always_linked(*libraries: str) -> list[str]:
    """A backend only registers itself, so `--as-needed` would silently drop it."""
    if sys.platform == "darwin":
        return list(libraries)
    return ["-Wl,--push-state,--no-as-needed", *libraries, "-Wl,--pop-state"]


def _run_path(folder: Path) -> list[str]:
    return ["-Xlinker", "-rpath", "-Xlinker", str(folder)]


def _conda_prefixes() -> list[str]:
    return [
        p for p in (sys.prefix, sys.base_prefix) if os.path.isdir(os.path.join(p, "conda-meta"))
    ]


def _prerequisites(rules: str) -> list[str]:
    """The files named by the Makefile rules that `-MD` writes."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rules.replace("\\\n", " "))
    paths = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words)
    return list(dict.fromkeys(path for path in paths if not path.endswith(":")))
