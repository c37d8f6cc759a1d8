"""Say how a program ended, and at which of the cell's lines."""

import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..building import toolchain
from ..text.source import FILE_NAME, FIRST_LINE
from . import diagnostics

TRACE_VARIABLE = "TENSORTRAIL_TRACE"  # names the file that support/trace.h writes
BAD_POINTER = (signal.SIGSEGV, signal.SIGBUS)

_FRAMES = re.compile(r"Exception raised from|\nframe #\d|C\+\+ CapturedTraceback")


def without_frames(message: str) -> str:
    return _FRAMES.split(message)[0].strip()


def uncaught_exception(last_words: str) -> str:
    kind = re.search(r"instance of '(.*)'|of type (\S+):", last_words)
    message = without_frames(last_words.partition("what():")[2])
    name = (kind[1] or kind[2]) if kind else "an exception"
    return f"The program aborted (SIGABRT): nothing caught {name}.\n{message[:2000]}".rstrip()


def place(trace: Path, binary: Path, cell: str) -> str:
    """The cell's line at which `binary` wrote `trace`, quoted, or nothing."""
    frames = trace.read_text(errors="replace").splitlines() if trace.exists() else []
    name = str(binary) if binary.suffix else ""  # the loader has no name for the program itself
    pairs = (frame.partition(" ") for frame in frames)
    number = cell_line(binary, [address for address, _, file in pairs if file == name])
    if number is None:
        return ""
    if number < FIRST_LINE:
        return "It happened while --in or --out was copying. A tensor's memory may have been freed."
    return f"At line {number}{diagnostics.quote_line(cell, number)}"


def cell_line(binary: Path, addresses: Sequence[str]) -> int | None:
    """The line of the first of those addresses that is in the cell."""
    addr2line = toolchain.find_program("addr2line", "llvm-addr2line")
    if not addresses or not addr2line:
        return None
    command = [addr2line, "-i", "-e", str(binary), *addresses]
    places = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(rf"\b{re.escape(FILE_NAME)}:([1-9]\d*)", places.stdout)
    return int(found[1]) if found else None
