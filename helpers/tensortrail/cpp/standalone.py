"""--save: write a cell as a CMake project that builds without this package."""

import contextlib
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..system import folders, handout
from . import transfer
from .building import build, toolchain
from .program import Program
from .text import source

_MANIFEST = ".saved-cell.json"

_CMAKE_HEAD = """\
cmake_minimum_required(VERSION 3.18)
project(cell CXX)

set(CMAKE_CXX_STANDARD {standard})
add_executable(app main.cpp defaults.cpp)
target_include_directories(app PRIVATE .)
find_package(Threads REQUIRED)
target_link_libraries(app PRIVATE Threads::Threads)
"""
_CMAKE_TORCH = """
find_package(Torch REQUIRED)
string(APPEND CMAKE_CXX_FLAGS " ${TORCH_CXX_FLAGS}")
# A GPU backend is never called by name, so --as-needed would drop it.
target_link_libraries(app PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,--no-as-needed> ${TORCH_LIBRARIES})
"""
_CMAKE_CPU_TORCH = """
# Torch's own CMake file would need {toolkit}. Remove these lines to use that file.
set(Torch_DIR "${{CMAKE_SOURCE_DIR}}/cpu_torch")
option(WITH_GPU "Link torch's GPU libraries too" {with_gpu})"""
_CMAKE_ICPX = 'set(CMAKE_CXX_COMPILER icpx CACHE STRING "A SYCL compiler")\n'
_CMAKE_SYCL = """
target_compile_options(app PRIVATE -fp-model=precise)
get_filename_component(compilers "${CMAKE_CXX_COMPILER}" DIRECTORY)
set(runtime "${compilers}/../lib")
target_link_options(app PRIVATE "LINKER:-rpath,${runtime},-rpath-link,${runtime}")
"""
# These can reach beyond a tensor's own elements. A pointer can too, if there are gaps between them.
_READS_STORAGE = re.compile(r"as_strided|\bstorage\b|\b(set|resize|resize_as)_\b|unsafeGet")


@contextlib.contextmanager
def saving(program: Program, built: build.Built, folder: Path) -> Iterator[dict[str, str]]:
    """Save the project, and again with its data once it has run with the variables given here."""
    copied = _save(program, built, folder, built.local_files())
    try:
        with folders.scratch() as scratch:
            (opened := scratch / "opened").touch()
            began = opened.stat().st_mtime_ns
            yield {"TENSORTRAIL_OPENED": str(opened), **build.preloading("opened")}
            lines = opened.read_bytes().splitlines()
        paths = {Path(os.path.normpath(os.fsdecode(line))) for line in lines}
        local = [x for x in paths if not x.is_absolute() and ".." not in x.parts and x.is_file()]
        data = sorted(x for x in local if x.stat().st_mtime_ns < began)
        copied = _save(program, built, folder, [*built.local_files(), *data])
    finally:
        if copied:
            print(f"{folder} has a copy of:", *copied, sep="\n  ", file=sys.stderr)


def _save(program: Program, built: build.Built, folder: Path, paths: Sequence[Path]) -> list[str]:
    """Write the project, but never over a file that was edited. Returns what it has copies of."""
    files = {path.as_posix(): path.read_bytes() for path in paths}
    copied = [f"{name} ({len(content):,} bytes)" for name, content in files.items()]
    if program.inputs or program.outputs:
        with folders.scratch() as scratch:
            sizes = transfer.send(program.inputs, scratch, _needs_storage(program, built))
            files |= {f"tensors/{file.name}": file.read_bytes() for file in scratch.iterdir()}
        copied += [f"--in {name}{f' ({size:,} bytes)' if size else ''}" for name, size in sizes]
    changes = handout.write(folder.expanduser() / _MANIFEST, [*_own_files(program), *files.items()])
    if changes.kept:
        raise UsageError(
            f"--save kept your own {', '.join(changes.kept)} in {folder}. "
            "Delete that, or choose another folder."
        )
    return copied


def _needs_storage(program: Program, built: build.Built) -> Callable[[Any], bool]:
    """Whether the program may read more of a tensor's storage than the tensor's own elements."""
    texts = [program.cell, *(x.read_text(errors="replace") for x in built.local_files())]
    code = " ".join(map(source.code_only, texts))
    return lambda tensor: bool(
        _READS_STORAGE.search(code) or ("data_ptr" in code and not tensor.is_contiguous())
    )


def _own_files(program: Program) -> Iterator[tuple[str, bytes]]:
    text, templates = program.text(), toolchain.SUPPORT / "saved"
    command = os.fsencode(shlex.join(["build/app", *program.args]))
    yield "main.cpp", source.without_line_marks(text).encode()
    yield "defaults.cpp", (templates / "defaults.cpp").read_bytes()
    yield "README.md", (templates / "README.md").read_bytes().replace(b"COMMAND", command)
    yield "CMakeLists.txt", _cmake(program, text).encode()
    if _stand_in():
        name = "TorchConfig.cmake"
        yield f"cpu_torch/{name}", (toolchain.CPU_TORCH / name).read_bytes()
    for name in source.header_names(text):
        if name.startswith("tensortrail/"):
            yield name, (toolchain.SUPPORT / "include" / name).read_bytes()


def _stand_in() -> str:
    """The lines that let a GPU build of torch be found without its vendor's toolkit."""
    torch = sys.modules.get("torch")
    if torch and torch.version.xpu:
        return _CMAKE_CPU_TORCH.format(toolkit="oneAPI", with_gpu="ON")
    if not (torch and torch.version.cuda):
        return ""
    from torch.utils.cpp_extension import CUDA_HOME

    has_gpu = torch.cuda.is_available()
    if has_gpu and CUDA_HOME:  # the cell may include CUDA's own headers
        return ""
    return _CMAKE_CPU_TORCH.format(toolkit="the CUDA toolkit", with_gpu="ON" if has_gpu else "OFF")


def _cmake(program: Program, text: str) -> str:
    tools, flags = toolchain.for_flags(program.all_flags())
    lines = [_CMAKE_HEAD.format(standard=tools.torch.standard)]
    if tools.sycl:
        lines = [lines[0].replace("project(", f"{_CMAKE_ICPX}project("), _CMAKE_SYCL]
    if toolchain.has_torch() and build.may_use_torch(tools, text, flags):
        lines += [_stand_in(), _CMAKE_TORCH]
    for flag in [*[toolchain.SYCL_FLAG] * tools.sycl, *flags]:
        if flag.startswith("-std="):
            lines.append("set_property(TARGET app PROPERTY CXX_STANDARD)\n")
        if flag.startswith(("-I", "-L")):
            commands, value = [{"I": "include", "L": "link"}[flag[1]] + "_directories"], flag[2:]
        elif flag.startswith(("-l", "-Wl,")):
            commands, value = ["link_libraries"], flag
        elif flag.endswith((".a", ".so")):
            commands, value = ["link_libraries"], os.path.abspath(flag)
        elif os.path.isfile(flag):
            if flag.endswith(toolchain.SYCL_SUFFIX):  # which neither CMake nor icpx knows
                properties = "PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++"
                lines.append(f"set_source_files_properties([==[{flag}]==] {properties})\n")
            commands, value = ["sources"], flag
        else:
            commands, value = ["compile_options", "link_options"], flag
        lines += [f"target_{command}(app PRIVATE [==[{value}]==])\n" for command in commands]
    return "".join(lines)
