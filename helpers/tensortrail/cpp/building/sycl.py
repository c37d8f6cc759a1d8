"""What SYCL cells need: a shortcut, and kernels that do not mistake each other.

icpx compiles a SYCL source twice, for the device and then for the host, and has no precompiled
headers of its own for that. So each pass gets ours: the host a header unit, and the device, where
SYCL's headers are not valid as a unit, a precompiled header.
"""

import base64
import dataclasses
import functools
import hashlib
import re
import shlex
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...system import folders
from . import cache, header_choice, precompiled
from .precompiled import EXTENSION, SCRIPT, TORCH
from .toolchain import SUPPORT, SYCL_FLAG, SYCL_HEADER, Toolchain

_OFFERED = [(SYCL_HEADER, *rest) for rest in [(TORCH, EXTENSION), (TORCH, SCRIPT), (TORCH,), ()]]
_HOST_LANGUAGE = re.compile(r"-f(no-)?sycl(?!-unique).*|-sycl-std=.*|-fgpu-rdc|-D__SYCL.*")
_KERNEL_NAME = re.compile(rb"\x0f\0..\x06\0\0\0....(_ZTS[^\0]+)", re.DOTALL)  # an OpEntryPoint
_MAKER = cache.digest(Path(__file__))


def choose(
    tools: Toolchain, text: str, flags: Sequence[str], *, as_module: bool = False
) -> precompiled.Unit | header_choice.Plain:
    # Optimising changes SYCL's language options, which the compiled headers must share.
    optimising = [x for x in flags if re.match("-O[^0]|-O$", x) and not tools.kernels_apart]
    if odd := [*optimising, *(x for x in flags if header_choice.is_dialect(tools, x))]:
        return header_choice.Plain(f"of the flag {odd[0]}, with --sycl")
    if not tools.has_header_units:
        return header_choice.Plain("this icpx is older than 2025")
    if any("," in str(folder) for folder in folders.caches()):  # -Wp would split the path
        return header_choice.Plain("the cache's path has a comma")
    reader = tools if tools.kernels_apart else host_pass(tools)
    host = header_choice.choose(reader, text, flags, as_module=as_module, offered=_OFFERED)
    if not host or tools.kernels_apart:
        return host
    if not (device := precompiled.if_possible(_device_header, tools, host.headers)):
        return header_choice.Plain("SYCL's headers could not be compiled ahead")
    for_device = [*device.compile_flags, f"-include{SUPPORT}/sycl/after.h"]
    both = [*_only("host", host.compile_flags), *_only("device", for_device)]
    for_modules = _only("host", host.module_flags) if TORCH in host.headers else []
    return dataclasses.replace(host, compile_flags=both, module_flags=for_modules)


def rename_kernels(library: Path) -> None:
    """Give its kernels names of their own, in its SPIR-V and wherever the host asks for them.

    SYCL's runtime finds a kernel by name, across the process, and an edit does not change the name.
    So a second version of a module would run the first one's kernels.
    """
    code = bytearray(original := library.read_bytes())
    mark = base64.b32encode(hashlib.sha256(code).digest())[:4]
    # Optimised instructions hold a short name in pieces. For one of seven bytes, two overlap.
    pieces = {b"_ZTS": mark}
    for name in set(_KERNEL_NAME.findall(original)):
        code = code.replace(name, renamed := mark + name[len(mark) :])
        if len(name) == 7:
            pieces[name[3:]] = renamed[3:]
    for section in _instructions(original):
        for old, new in pieces.items():
            code[section] = code[section].replace(old, new)
    library.write_bytes(code)


def _instructions(elf: bytes) -> Iterator[slice]:
    table, size, count = struct.unpack_from("<40xQ10xHH", elf)
    for header in range(table, table + size * count, size):
        flags, start, length = struct.unpack_from("<8xQ8xQQ", elf, header)
        if flags & 4:  # SHF_EXECINSTR
            yield slice(start, start + length)


def _only(side: str, flags: Sequence[str]) -> list[str]:
    words = iter(flags)
    joined = [word + next(words) if word == "-include" else word for word in words]
    return [each for word in joined for each in (f"-Xarch_{side}", word)]


@functools.cache
def host_pass(tools: Toolchain) -> Toolchain:
    """The compiler as it reads C++ in the host pass. Its driver cannot run that pass alone."""
    command = [tools.compiler, SYCL_FLAG, *tools.compile_flags, "-###", "-c", "-xc++", "/dev/null"]
    jobs = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    words = shlex.split(next((job for job in jobs if "-fsycl-is-host" in job), ""))
    flags = [each for word in words if _HOST_LANGUAGE.fullmatch(word) for each in ("-Xclang", word)]
    wrappers = dict.fromkeys(word for word in words if word.endswith("stl_wrappers"))
    for folder in wrappers:
        flags += ["-idirafter", str(Path(folder).parents[1]), "-isystem", folder]
    return dataclasses.replace(tools, dialect=tuple(flags))


def _device_header(tools: Toolchain, headers: tuple[str, ...]) -> precompiled.Unit:
    parent = _device_header(tools, headers[:-1]) if len(headers) > 1 else None
    # The device pass walks every function that it knows, and torch's are for the host. If a
    # kernel does call one, the build names an undefined function, and is repeated as a plain one.
    if parent:
        start = [*parent.compile_flags, "-Xclang", "-skip-function-bodies"]
    else:
        start = ["-include", f"{SUPPORT}/sycl/before.h"]

    def recipe(folder: Path) -> list[str]:
        step = [SYCL_FLAG, "-fsycl-device-only", *tools.compile_flags, "-w", *start]
        step += ["-Xclang", "-emit-pch", "-Xclang", "-fpch-instantiate-templates"]
        step += ["-include", headers[-1], "-xc++", "/dev/null", "-o", f"{folder}/unit.pch"]
        return precompiled.compile_once(tools, [step], folder, f"<{headers[-1]}> for the device")

    folder = cache.entry([_MAKER, tools.identity(), headers, start], recipe)
    return precompiled.Unit(folder, headers, [f"-Wp,-include-pch,{folder}/unit.pch"], [])
