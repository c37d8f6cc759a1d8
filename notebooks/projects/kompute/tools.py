"""The shader compiler, and the flags that build a C++ cell against Kompute."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tensortrail import CompileError, SetupError

_OUT = Path("out")


def compile_glsl(name, source):
    """Compile a compute shader to `out/NAME.spv`, and return those bytes."""
    _OUT.mkdir(exist_ok=True)
    (_OUT / f"{name}.comp").write_text(source, encoding="utf-8")
    (_OUT / f"{name}.spv").unlink(missing_ok=True)  # or a C++ cell would run the last good one
    _glslang(name)
    return (_OUT / f"{name}.spv").read_bytes()


def offsets(name):
    """The byte at which a compiled shader looks for each push constant."""
    listing = _glslang(name, "-H")
    pointer = re.search(r"TypePointer PushConstant (\d+\(\w+\))", listing)
    if not pointer:
        return {}
    block = re.escape(pointer[1])
    names = dict(re.findall(rf'MemberName {block} (\d+) +"(\w+)"', listing))
    places = re.findall(rf"MemberDecorate {block} (\d+) Offset (\d+)", listing)
    return {names[member]: int(offset) for member, offset in places}


def cpp_flags():
    """For the `--flags` of a C++ cell."""
    library = find_library()
    if library is None:
        raise SetupError("Kompute's C++ library was not found. Run `./lab --track kompute`.")
    flags = [f"-I{os.path.relpath(Path(__file__).parent)}", "-DKOMPUTE_OPT_LOG_LEVEL_DISABLED=1"]
    if library.parent != Path("/usr"):  # naming /usr/include breaks #include_next
        flags += ["-isystem", str(library.parent / "include")]
        flags += [f"-L{library}", f"-Wl,-rpath,{library}"]
    return shlex.join([*flags, "-lkompute", "-lkp_logger", "-lfmt", "-lvulkan"])


def find_library():
    """The folder of an installed libkompute, which has the headers beside it."""
    named = filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
    for prefix in map(Path, [sys.prefix, sys.base_prefix, *named, "/usr/local", "/usr"]):
        if (prefix / "include/kompute/Kompute.hpp").exists():
            for library in prefix.glob("lib*/libkompute.*"):
                return library.parent
    return None


def _glslang(name, *options):
    if not (glslang := shutil.which("glslang") or shutil.which("glslangValidator")):
        raise SetupError("glslang was not found. Run `./lab --track kompute`.")
    source = _OUT / f"{name}.comp"
    command = [glslang, "-V", *options, source, "-o", source.with_suffix(".spv")]
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if finished.returncode:
        lines = source.read_text(encoding="utf-8").split("\n")
        raise CompileError(_first_error(name, lines, finished.stdout + finished.stderr))
    return finished.stdout


def _first_error(name, lines, log):
    found = re.search(r"^ERROR: .*?\.comp:(\d+): (?:'' : +)?(.*)", log, re.MULTILINE)
    if not found:
        return f"The shader {name} did not compile:\n{log.strip()}"
    number = min(int(found[1]), len(lines))
    # With the line before, which is where a missing semicolon belongs.
    quoted = [
        f"{'>' if n == number else ' '} {n:3} | {lines[n - 1]}".rstrip()
        for n in range(max(number - 1, 1), number + 1)
    ]
    return "\n".join([f"Line {number} of the shader {name}: {found[2].strip()}", *quoted])
