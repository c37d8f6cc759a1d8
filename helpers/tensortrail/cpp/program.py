"""Build a %%cpp cell and run it as a child process."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

from .. import folders
from ..errors import CompileError, RunError, SetupError, UsageError
from . import build, child, remedies, sanitizer, source, toolchain, transfer, units

OUTPUT_LIMIT = 1 << 20
DEFAULT_TIMEOUT = 120.0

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
    device: str = "cpu"
    backend: Sequence[str] = ()  # linker flags for a device that torch does not ship

    def text(self) -> str:
        """The complete source file."""
        crossing = bool(self.inputs or self.outputs)
        if source.has_main(self.cell):
            if crossing:
                raise UsageError(
                    "--in and --out need bare statements: remove main() from the cell."
                )
            return source.whole(self.cell)
        tools, _ = toolchain.for_flags(self.flags)
        # Beside a second large library, even compiled, torch is too slow to include unasked.
        wanted = crossing or source.names_torch(self.cell) or not tools.own_headers
        with_torch = wanted and toolchain.has_torch()
        headers = [*tools.own_headers, *[units.TORCH] * with_torch, "iostream"]
        # Ahead of our own header, which would end the run of includes that a unit can replace.
        headers += [name for name in source.leading_headers(self.cell) if name == units.SCRIPT]
        return source.wrap_in_main(
            self.cell,
            headers + [transfer.HEADER] * crossing,
            transfer.reading_lines(list(self.inputs)),
            transfer.writing_lines(self.outputs),
        )

    def all_flags(self) -> list[str]:
        return [*sanitizer.FLAGS * self.sanitize, *self.flags]

    def compile(self) -> build.Built | None:
        """Build and show any warnings. Without an optional tool, say so and return None."""
        if self.inputs:
            transfer.check_sendable(self.inputs)
        try:
            built = build.program(self.text(), self.cell, self.all_flags(), self.backend)
        except CompileError as error:
            if not (self.sanitize and sanitizer.is_missing(error.evidence)):
                raise
            print(sanitizer.MISSING, file=sys.stderr)
            return None
        if built.warnings:
            print(built.warnings, end="", file=sys.stderr, flush=True)
        return built

    def run(self, built: build.Built) -> dict[str, Any]:
        """Run the program, and return its --out tensors."""
        if not os.access(built.path, os.X_OK):
            raise SetupError(
                f"The system does not let {built.path} run. If its disk is mounted noexec, set "
                "TENSORTRAIL_CACHE to a folder on another; otherwise delete the cache."
            )
        with folders.scratch() as folder:
            env = {"TENSORTRAIL_DEVICE": self.device, transfer.FOLDER_VARIABLE: str(folder)}
            if self.sanitize:
                env |= sanitizer.environment(folder)
            if self.inputs:
                transfer.send(self.inputs, folder)
            console = _Console()
            ending = child.run(
                [str(built.path), *self.args],
                console.out,
                console.err,
                env=env,
                timeout=self.timeout,
                output_limit=OUTPUT_LIMIT,
            )
            console.finish(ending)
            if ending.status and transfer.ran_out_of_room(console.text()):
                raise folders.no_room(folder.parent)
            if (report := sanitizer.report(folder)) and ending.status:
                summary = sanitizer.summarise(report, built.path, self.cell)
                raise RunError(summary, console.text() + report)
            if fault := self._fault(ending, console):
                raise RunError(fault, console.text())
            return transfer.receive(self.outputs, folder) if self.outputs else {}

    def _fault(self, ending: child.Ending, console: "_Console") -> str:
        if ending.flooded:
            return "The program printed more than 1 MiB of output, and was stopped."
        if ending.timed_out:
            return f"The program timed out after {self.timeout:g} s. --timeout sets the limit."
        if ending.status == 0:
            return ""
        if ending.status > 0:
            fault = f"The program exited with status {ending.status}."
        elif console.last_words:
            fault = uncaught_exception(console.last_words)
        else:
            fault = f"The program {child.describe_signal(-ending.status)}."
        remedy = remedies.for_message(fault) or remedies.for_message(console.text()[-2000:])
        return f"{fault}\n{remedy}".rstrip()


class _Console:
    """Shows a program's output, but holds back the stack dump of an uncaught exception."""

    def __init__(self) -> None:
        self.last_words = ""
        self._written: list[str] = []
        self._stream: TextIO = sys.stdout

    def out(self, text: str) -> None:
        self._write(sys.stdout, text)

    def err(self, text: str) -> None:
        if self.last_words:
            self.last_words += text
        elif found := _UNCAUGHT.search(text):
            self._write(sys.stderr, text[: found.start()])
            self.last_words = text[found.start() :]
        else:
            self._write(sys.stderr, text)

    def finish(self, ending: child.Ending) -> None:
        if ending.status >= 0:  # they were not its last words after all
            self._write(sys.stderr, self.last_words)
        if ending.status and not self.text().endswith("\n") and self._written:
            self._stream.write("\n")  # the fault's report starts on a line of its own
        self._stream.flush()

    def text(self) -> str:
        return "".join(self._written) + self.last_words

    def _write(self, stream: TextIO, text: str) -> None:
        if text:
            if stream is not self._stream:
                self._stream.flush()
                self._stream = stream
            stream.write(text)
            self._written.append(text)


def uncaught_exception(last_words: str) -> str:
    kind = re.search(r"instance of '(.*)'|of type (\S+):", last_words)
    message = last_words.partition("what():")[2].partition("Exception raised from")[0].strip()
    name = (kind[1] or kind[2]) if kind else "an exception"
    return f"The program aborted (SIGABRT): nothing caught {name}.\n{message[:2000]}".rstrip()
