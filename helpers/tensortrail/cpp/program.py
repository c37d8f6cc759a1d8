"""Build a %%cpp cell and run it as a child process."""

import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TextIO

import psutil

from ..errors import RunError, SetupError, UsageError
from ..system import child, clipping, folders
from . import transfer
from .building import build, libtorch, precompiled, toolchain
from .explaining import faults, remedies, sanitizer
from .text import preamble, source, statements

DEFAULT_TIMEOUT = 120.0

_LEAST_MEMORY = 1e9  # enough for any lesson, on a crowded machine
_OPTION_FOR_LIMIT = {"seconds": "--timeout sets the limit.", "memory": "--memory sets the limit."}
_BROKEN_HEAP = re.compile(r"free\(\)|malloc\(\)|double free|corrupted|stack smashing")
_UNCAUGHT = re.compile(r"terminate called after throwing|libc\+\+abi: terminating")


@dataclass(frozen=True)
class Program:
    cell: str
    inputs: Mapping[str, Any] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    args: Sequence[str] = ()
    flags: Sequence[str] = ()
    sanitize: bool = False
    timeout: float = DEFAULT_TIMEOUT
    memory: float | None = None  # bytes; by default, half of what is free
    device: str = "cpu"
    backend: Sequence[str] = ()  # linker flags for a device that torch does not ship

    def text(self) -> str:
        """The complete source file."""
        crossing = bool(self.inputs or self.outputs)
        if source.has_main(self.cell):
            if not crossing:
                return source.whole(self.cell)
            raise UsageError("--in, --out and --show need bare statements: remove main().")
        tools, _ = toolchain.for_flags(self.flags)
        # Beside a second large library, even compiled, torch is too slow to include unasked.
        wanted = crossing or source.names_torch(self.cell) or not tools.own_headers
        large = [precompiled.TORCH] if wanted and toolchain.has_torch() else []
        headers = [*tools.own_headers, *large, "iostream"]
        # Ahead of our own header, which would end the run of includes that a unit can replace.
        for name, before in preamble.read(self.cell).headers.items():
            if name in (precompiled.SCRIPT, precompiled.VECTORS) and not before.macros:
                headers.append(name)
        if crossing:
            headers.append(transfer.HEADER)
        first, last = transfer.reading_lines(self.inputs), transfer.writing_lines(self.outputs)
        return statements.wrap_in_main(self.cell, headers, first, last)

    def all_flags(self) -> list[str]:
        return [*sanitizer.FLAGS, *self.flags] if self.sanitize else [*self.flags]

    def compile(self) -> build.Built:
        return build.program(self.text(), self.cell, self.all_flags(), self.backend).build()

    def run(self, built: build.Built, variables: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Run the program, and return its --out values."""
        if not os.access(built.path, os.X_OK):
            raise SetupError(
                f"The system does not let {built.path} run. If its disk is mounted noexec, set "
                "TENSORTRAIL_CACHE to a folder on another; otherwise delete the cache."
            )
        with folders.scratch() as folder:
            env = {"TENSORTRAIL_DEVICE": self.device, transfer.FOLDER_VARIABLE: str(folder)}
            env |= {faults.TRACE_VARIABLE: str(folder / "trace"), **(variables or {})}
            if self.sanitize:
                env |= sanitizer.environment(folder)
            if self.inputs:
                transfer.send(self.inputs, folder)
            console = _Console()
            memory = self.memory or max(psutil.virtual_memory().available / 2, _LEAST_MEMORY)
            limits = child.Limits(self.timeout, memory, output=True)
            command = [str(built.path), *self.args]
            ending = child.run(command, console.out, console.err, env=env, limits=limits)
            console.finish(ending)
            if ending.status and transfer.ran_out_of_room(console.text()):
                raise folders.no_room(folder.parent)
            if (report := sanitizer.report(folder)) and ending.status:
                summary = sanitizer.summarise(report, built.path, self.cell)
                raise RunError(summary, console.text() + report)
            if ending.status or ending.passed:
                fault = _fault(ending, console.last_words)
                place = faults.place(folder / "trace", built.path, self.cell)
                remedy = self._remedy(ending, fault, console)
                raise RunError("\n".join(filter(None, [fault, place, remedy])), console.text())
            return transfer.receive(self.outputs, folder, self.inputs) if self.outputs else {}

    def _remedy(self, ending: child.Ending, fault: str, console: "_Console") -> str:
        said = console.text()[-2000:]
        if ending.passed:
            return _OPTION_FOR_LIMIT.get(ending.passed, "")
        may_be_unloadable = ending.status < 0 or ending.status in (1, 127)
        if may_be_unloadable and (other := libtorch.shadowing_folder()):
            return (
                f"Remedy: LD_LIBRARY_PATH has {other}, whose LibTorch is not the one that this "
                "cell was built for. Take that folder out, and start Jupyter again."
            )
        if remedy := remedies.for_message(fault) or remedies.for_message(said):
            return remedy
        broke_heap = ending.status == -signal.SIGABRT and _BROKEN_HEAP.search(said)
        if (-ending.status in faults.BAD_POINTER or broke_heap) and not self.sanitize:
            return "Remedy: Add --sanitize to the first line, to learn more about the bad address."
        return ""


@dataclass(frozen=True, repr=False)
class Executable:
    """A built program. Calling it runs it as a cell would, and its path is its file's."""

    program: Program
    built: build.Built

    def __call__(self, *arguments: object) -> None:
        replace(self.program, args=[*self.program.args, *map(str, arguments)]).run(self.built)

    def __fspath__(self) -> str:
        return str(self.built.path)

    def __repr__(self) -> str:
        return "A C++ program. Call it with its arguments to run it."


def executable(text: str, flags: Sequence[str] = ()) -> Executable:
    """Build a whole program or bare statements, as a cell would be, but show no warnings."""
    program = Program(text, flags=flags)
    return Executable(program, program.compile())


def _fault(ending: child.Ending, last_words: str) -> str:
    has_thrown = last_words and ending.status < 0 and not ending.passed
    return faults.uncaught_exception(last_words) if has_thrown else f"The program {ending}."


class _Console:
    """Shows a program's output, but holds back the stack dump of an uncaught exception."""

    def __init__(self) -> None:
        self.last_words = ""
        self._written: list[str] = []
        self._stream: TextIO = sys.stdout
        self._clipper = clipping.Clipper()

    def out(self, text: str) -> None:
        self._write(sys.stdout, text)

    def err(self, text: str) -> None:
        if self.last_words:
            self.last_words = (self.last_words + text)[: clipping.HEAD]
        elif found := _UNCAUGHT.search(text):
            self._write(sys.stderr, text[: found.start()])
            self.last_words = text[found.start() :]
        else:
            self._write(sys.stderr, text)

    def finish(self, ending: child.Ending) -> None:
        if ending.status >= 0:  # they were not its last words after all
            self._write(sys.stderr, self.last_words)
        self._show(self._stream, self._clipper.rest())
        if ending.status and not self.text().endswith("\n") and self._written:
            self._stream.write("\n")  # the fault's report starts on a line of its own
        self._stream.flush()

    def text(self) -> str:
        return "".join(self._written) + self.last_words

    def _write(self, stream: TextIO, text: str) -> None:
        self._show(stream, self._clipper.admit(text))

    def _show(self, stream: TextIO, text: str) -> None:
        if text:
            if stream is not self._stream:
                self._stream.flush()
                self._stream = stream
            stream.write(text)
            self._written.append(text)
