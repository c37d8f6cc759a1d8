"""run(): a command such as cmake, whose failure is reported by its first real error."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import CompileError, RunError, SetupError, interruptible
from ..system import child, folders
from .building import cache
from .explaining import diagnostics, faults
from .program import Executable

_CMAKE = re.compile(r"^CMake Error.*(?:\n+ .*)*", re.M)
_LINKER = re.compile(
    r"^.*?(?P<error>(?:(?<=error: )undefined symbol|undefined reference to|cannot find -l"
    r"|unable to find library|multiple definition of|duplicate symbol|ninja: error:)[^;\n]*)"
    r".*(?:\n>>>.*)*",
    re.M,
)
# As GNU ld and lld name a source file. They know its line only in a build with -g.
_LINKED_AT = re.compile(
    r"(?:^|: ?|>>> \w+ \w+ (?:.* \()?)([^:>\n]+\.(?:c|cc|[ch]pp|h|f90|sycl))\b(?!\.o):?(\d*)", re.M
)
_PYTHON = re.compile(r'File ".*", line \d.*\n(?:\S* {2}.*\n)*(?:\[rank\d+\]: )?(?P<error>\w.*)')
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")  # a kernel's environment asks programs for colour
_LAST_LINES = 12


@dataclass(frozen=True, repr=False)
class Ran:
    """`fault` says what went wrong, and is empty if the command succeeded."""

    status: int
    out: str
    err: str
    fault: str

    def __repr__(self) -> str:
        return self.fault or (self.out + self.err).rstrip("\n")


@interruptible("The command has been stopped.")
def run(
    *command: object,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, object] | None = None,
    timeout: float = 600,
    check: bool = True,
) -> Ran:
    """Run a command with no shell, and keep what it prints. `env` adds to this process's."""
    words = [os.fspath(x) if isinstance(x, os.PathLike) else str(x) for x in command]
    name = "The program" if isinstance(command[0], Executable) else Path(words[0]).name
    out: list[str] = []
    err: list[str] = []
    with folders.scratch() as folder:
        variables = {key: str(value) for key, value in (env or {}).items()}
        variables[faults.TRACE_VARIABLE] = str(trace := folder / "trace")
        limits = child.Limits(timeout, output=True)
        try:
            ending = child.run(words, out.append, err.append, env=variables, limits=limits, cwd=cwd)
        except (FileNotFoundError, PermissionError) as error:
            raise SetupError(f"Cannot run {shlex.join(words[:1])}: {error}") from None
        place = ""
        if isinstance(command[0], Executable):
            place = faults.place(trace, command[0].built.path, command[0].program.cell)
    printed, complained = (_COLOUR.sub("", "".join(chunks)) for chunks in (out, err))
    said = printed + complained
    fault = build_error = ""
    if ending.status or ending.passed:
        build_error = _build_error(said)
        lines = [build_error] if build_error else [f"{name} {ending}.", place]
        lines += [] if build_error else [_last_words(complained or said)]
        fault = "\n".join(filter(None, lines)).replace(f"{Path.cwd()}{os.sep}", "")
    if fault and check:
        kind = CompileError if build_error else RunError
        raise kind(fault, said, f"Full log: {cache.keep_log(said)}")
    return Ran(ending.status, printed, complained, fault)


def _build_error(said: str) -> str:
    if errors := diagnostics.read(said, "error"):
        first = errors[0]
        if not _is_own(first.file) and (cause := first.cause(_is_own)):
            return _at(*cause, f"{first.by_way_of()}: {first.message}")
        return _at(first.file, first.line, f": {first.message}")
    if found := _CMAKE.search(said):
        return "\n".join(re.split("\n+", found[0])[:_LAST_LINES])
    if not (found := _LINKER.search(said)):
        return ""
    places = dict.fromkeys(_LINKED_AT.findall(found[0]))
    lines = [f"At {_at(file, int(line))}" if line else f"In {file}" for file, line in places]
    return "\n".join([found["error"], *lines])


def _last_words(said: str) -> str:
    """Of a Python program, its first exception: a launcher's own comes after its ranks'."""
    if not (found := _PYTHON.search(said)):
        return "\n".join(faults.without_frames(said).splitlines()[-_LAST_LINES:])[-2000:]
    for file, line in reversed(re.findall(r'File "(.*)", line (\d+)', found[0])):
        if not re.search(r"site-packages|/lib/python|^<", file):
            return _at(file, int(line), f": {found['error']}")
    return found["error"]


def _is_own(file: str) -> bool:
    is_near = Path(file).resolve().is_relative_to(Path.cwd()) and not file.startswith(sys.prefix)
    return is_near or "/include/" not in file


def _at(file: str, line: int, message: str = "") -> str:
    path = Path(file)
    if not _is_own(file):
        return f"{path.name}:{line}{message}"
    lines = path.read_text(errors="replace").split("\n") if path.is_file() else []
    quoted = "".join(f"\n{line:>5} | {text}" for text in lines[line - 1 : line])
    return f"{file}:{line}{message}{quoted}"
