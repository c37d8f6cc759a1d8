"""Say how a program ended, at which of the cell's lines, and what to do."""

import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..building import toolchain
from ..text.source import FILE_NAME, FIRST_LINE
from . import diagnostics, remedies
from .remedies import sign

TRACE_VARIABLE = "TENSORTRAIL_TRACE"  # names the file that support/trace.h writes
BAD_POINTER = (signal.SIGSEGV, signal.SIGBUS)


def without_frames(message: str) -> str:
    return sign("frames").split(message)[0].strip()


def report(lines: Sequence[str], said: str = "", in_cell: bool = False) -> str:
    """The lines about a failure, with its remedy. `said` is more that the program printed."""
    fault = "\n".join(filter(None, lines))
    if "undefined symbol: _Z" in fault:
        fault = re.sub(r"\b_Z\w+", lambda x: _tool("c++filt", x[0]) or x[0], fault)
    thrown = sign("uncaught exception").search(said)  # its frames tell some errors apart
    evidence = thrown[0] if thrown else without_frames(said)[-2000:]
    remedy = remedies.for_message(f"{fault}\n{evidence}", in_cell)
    return f"{fault}\n{remedy}".rstrip()


def place(trace: Path, binary: Path, cell: str) -> str:
    """The cell's line at which `binary` wrote `trace`, quoted, or nothing."""
    frames = trace.read_text(errors="replace").splitlines() if trace.exists() else []
    name = str(binary) if binary.suffix else ""  # the loader has no name for the program itself
    pairs = (frame.partition(" ") for frame in frames)
    number = cell_line(binary, [address for address, _, file in pairs if file == name])
    if 0 < number < FIRST_LINE:
        return "It happened while --in or --out was copying. A tensor's memory may have been freed."
    return f"At {diagnostics.at(FILE_NAME, number, cell=cell)}" if number else ""


def cell_line(binary: Path, addresses: Sequence[str]) -> int:
    """The line of the first of those addresses that is in the cell, or 0."""
    places = _tool("addr2line", "-i", "-e", str(binary), *addresses) if addresses else ""
    found = re.search(rf"\b{re.escape(FILE_NAME)}:([1-9]\d*)", places)
    return int(found[1]) if found else 0


def _tool(name: str, *arguments: str) -> str:
    """What one of binutils' programs prints, or LLVM's in its place."""
    if not (program := toolchain.find_program(name, f"llvm-{name.replace('+', 'x')}")):
        return ""
    return subprocess.run([program, *arguments], capture_output=True, text=True).stdout.strip()
