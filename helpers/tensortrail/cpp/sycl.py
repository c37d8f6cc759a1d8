"""The shortcut for SYCL cells.

icpx compiles a SYCL source twice, for the device and then for the host, and has no precompiled
headers of its own for that. So each pass gets ours: the host a header unit, and the device, where
SYCL's headers are not valid as a unit, a precompiled header.
"""

import dataclasses
import functools
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .. import folders
from . import cache, shortcuts, units
from .toolchain import SUPPORT, SYCL_FLAG, SYCL_HEADER, Toolchain
from .units import EXTENSION, SCRIPT, TORCH

_OFFERED = [(SYCL_HEADER, *rest) for rest in [(TORCH, EXTENSION), (TORCH, SCRIPT), (TORCH,), ()]]
_HOST_LANGUAGE = re.compile(r"-f(no-)?sycl(?!-unique).*|-sycl-std=.*|-fgpu-rdc|-D__SYCL.*")
_MAKER = cache.digest(Path(__file__))


def choose(
    tools: Toolchain, text: str, flags: Sequence[str], *, as_module: bool = False
) -> units.Unit | shortcuts.Plain:
    # Optimising changes SYCL's language options, which the compiled headers must share.
    if odd := [x for x in flags if re.match("-O[^0]|-O$", x) or shortcuts.is_dialect(tools, x)]:
        return shortcuts.Plain(f"of the flag {odd[0]}, with --sycl")
    if not tools.has_header_units:
        return shortcuts.Plain("this icpx is older than 2025")
    if any("," in str(folder) for folder in folders.caches()):  # -Wp would split the path
        return shortcuts.Plain("the cache's path has a comma")
    host = shortcuts.choose(_host_pass(tools), text, flags, as_module=as_module, offered=_OFFERED)
    if not host:
        return host
    if not (device := units.if_possible(_device_header, tools, host.headers)):
        return shortcuts.Plain("SYCL's headers could not be compiled ahead")
    for_device = [*device.compile_flags, f"-include{SUPPORT}/sycl/after.h"]
    both = [*_only("host", host.compile_flags), *_only("device", for_device)]
    for_modules = _only("host", host.module_flags) if TORCH in host.headers else []
    return dataclasses.replace(host, compile_flags=both, module_flags=for_modules)


def _only(side: str, flags: Sequence[str]) -> list[str]:
    words = iter(flags)
    joined = [word + next(words) if word == "-include" else word for word in words]
    return [each for word in joined for each in (f"-Xarch_{side}", word)]


@functools.cache
def _host_pass(tools: Toolchain) -> Toolchain:
    """The compiler as it reads C++ in the host pass. Its driver cannot run that pass alone."""
    command = [tools.compiler, SYCL_FLAG, *tools.compile_flags, "-###", "-c", "-xc++", "/dev/null"]
    jobs = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    words = shlex.split(next((job for job in jobs if "-fsycl-is-host" in job), ""))
    flags = [each for word in words if _HOST_LANGUAGE.fullmatch(word) for each in ("-Xclang", word)]
    wrappers = dict.fromkeys(word for word in words if word.endswith("stl_wrappers"))
    for folder in wrappers:
        flags += ["-idirafter", str(Path(folder).parents[1]), "-isystem", folder]
    return dataclasses.replace(tools, dialect=tuple(flags))


def _device_header(tools: Toolchain, headers: tuple[str, ...]) -> units.Unit:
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
        return units.compile_once(tools, [step], folder, f"<{headers[-1]}> for the device")

    folder = cache.entry([_MAKER, tools.identity(), headers, start], recipe)
    return units.Unit(folder, headers, [f"-Wp,-include-pch,{folder}/unit.pch"], [])
