"""Ask the installed torch how to build against it."""

import functools
import importlib.util
import logging
import os
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ...system.lazy import cpp_extension, torch
from ..text import source

_OLDEST_STANDARD = 20  # header units need it, and every compiler must read a cell alike
_ALSO_SEES = {"torch": ["at", "c10"], "at": ["c10"]}  # by `using namespace`
_HOST_ONLY_SYCL = "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"  # a cell may use a queue with no kernel


@dataclass(frozen=True)
class Torch:
    """How to build against the installed torch. With none, only pybind11's headers are left."""

    standard: int = _OLDEST_STANDARD
    compile_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


@functools.cache
def installed() -> Torch:
    if not has_torch():
        if not importlib.util.find_spec("pybind11"):
            return Torch()
        own = importlib.import_module("pybind11").get_include()
        return Torch(compile_flags=("-isystem", own, "-isystem", sysconfig.get_path("include")))
    # It warns on import where a CUDA build has no GPU, which would land in the first C++ cell.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    includes = [*cpp_extension.include_paths(), sysconfig.get_path("include")]
    if torch.version.cuda and cpp_extension.CUDA_HOME:
        includes += cpp_extension.include_paths("cuda")
    # c10/xpu's headers include SYCL's. XPU wheels bring them, and a site has them beside icpx.
    sycl = cpp_extension.SYCL_HOME if torch.xpu._is_compiled() else None
    if sycl:
        includes += cpp_extension.include_paths("xpu")
    compile_flags = [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    if torch.version.xpu:
        # The layout of c10::xpu::DeviceProp depends on the compiler that built torch.
        compile_flags += [f"-DSYCL_COMPILER_VERSION={torch.version.xpu}", _HOST_ONLY_SYCL]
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
    places = dict.fromkeys([real, own, *([Path(sycl, "lib")] if sycl else [])])
    link_flags = [flag for place in places for flag in (f"-L{place}", *run_path(place))]
    backends = [x for x in ("cuda", "hip", "xpu") if (own / f"libtorch_{x}{suffix}").exists()]
    names = ["torch_cpu", "c10", *(f"{part}_{x}" for x in backends for part in ("torch", "c10"))]
    link_flags += always_linked(*(f"-l{name}" for name in ([*names, "sycl"] if sycl else names)))
    libraries = [str(own / f"lib{name}{suffix}") for name in [*names, "torch_python"]]

    config = Path(torch.utils.cmake_prefix_path, "Torch", "TorchConfig.cmake")
    asked = re.findall(r"CXX_STANDARD (\d+)", config.read_text()) if config.exists() else []
    standard = max([_OLDEST_STANDARD, *map(int, asked)])
    return Torch(standard, tuple(compile_flags), tuple(link_flags), tuple(libraries))


@functools.cache
def names() -> tuple[list[str], list[str]]:
    """The methods of a tensor, and the functions in `torch::`, as the headers spell them."""
    if not (aten := next(iter(_header_folders("ATen")), None)):
        return [], []
    classes = "".join((aten / f"core/Tensor{part}.h").read_text() for part in ("Base", "Body"))
    methods = set(re.findall(r"\b([a-z]\w*)\(.*\) const", classes))
    functions = re.findall(r"ATen/ops/([a-z]\w*)\.h", (aten / "Functions.h").read_text())
    return sorted(methods), sorted(set(functions))


def header_of(qualified: str) -> str:
    """The least nested of torch's headers that declares the name, or nothing."""
    namespace, _, name = qualified.rpartition("::")
    signs = rf"(?:namespace ([\w:]+)\s*)?{{|}}|(?<=[\s*&]){name}\b(?=\s*(?:[(={{]|:\s|final))"
    for top in _header_folders("c10", "ATen", "torch"):
        # ATen/ops is three quarters of the files, and <torch/torch.h> has its functions.
        files = (file for file in top.rglob("*.h") if file.parent.name != "ops")
        for file in sorted(files, key=lambda x: (len(x.parts), x)):
            text, scopes = file.read_text("ascii", "ignore"), list[str]()
            for found in re.finditer(signs, source.code_only(text)) if name in text else []:
                if found[0] == "}":
                    del scopes[-1:]
                elif found[0].endswith("{"):
                    scopes.append(found[1] or "?")
                elif "::".join(scopes) in [namespace, *_ALSO_SEES.get(namespace, [])]:
                    return str(file.relative_to(top.parent)).rpartition("/include/")[2]
    return ""


def _header_folders(*names: str) -> list[Path]:
    folders = (Path(flag, name) for flag in installed().compile_flags for name in names)
    return [folder for folder in folders if folder.is_dir()]


def shadowing_folder() -> str:
    """A folder on LD_LIBRARY_PATH that would give a program another LibTorch, if there is one."""
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        for library in map(Path, installed().libraries):
            if (other := Path(folder, library.name)).exists() and not other.samefile(library):
                return folder
    return ""


def always_linked(*libraries: str) -> list[str]:
    """A backend only registers itself, so `--as-needed` would silently drop it."""
    if sys.platform == "darwin":
        return list(libraries)
    return ["-Wl,--push-state,--no-as-needed", *libraries, "-Wl,--pop-state"]


def run_path(folder: Path) -> list[str]:
    return ["-Xlinker", "-rpath", "-Xlinker", str(folder)]
