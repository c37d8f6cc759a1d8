"""Cut a compiler's output down to what the author of the code needs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from ...errors import CompileError
from ..building import cache
from ..text import source
from ..text.source import FILE_NAME, FIRST_LINE
from . import python_habits, remedies

_DIAGNOSTIC = re.compile(
    r"^([^\n:]+):(\d+):(?:(\d+):)? (?:fatal )?(error|warning): (.*)$", re.MULTILINE
)
_REQUIRED_AT = re.compile(r"^([^\n:]+):(\d+):\d+: +required", re.MULTILINE)
_NOTED_AT = re.compile(r"^([^\n:]+):(\d+):\d+: note", re.MULTILINE)
_INCLUDED_AT = re.compile(r"^(?:In file included| +) from ([^\n:]+):(\d+)", re.MULTILINE)
_TOOL_ERROR = re.compile(
    r"undefined (?:symbol|reference).*|cannot find .*|multiple definition .*|(?<=error: ).*"
)
_OPTION_LINE = "--in, --out and --show each need the name of a C++ variable"
_SNIPPET = re.compile(r"^ *\d* *\|.*\n?", re.MULTILINE)
_MISLEADING = re.compile("comma|multi-?character|character constant")  # Python that is valid C++
_REQUIREMENT = re.compile(r" due to requirement '.*?'(?=: )")  # it hides the assertion's own words
_LONGEST_MESSAGE = 400


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    column: int
    message: str
    before: str  # GCC explains how it got into a header before the message,
    after: str  # and clang after it

    def cause(self, is_own: Callable[[str], bool]) -> tuple[str, int] | None:
        """The file and line of the author's own that led the compiler into a header."""
        places = [*_REQUIRED_AT.findall(self.before), *_NOTED_AT.findall(self.after)]
        places += _INCLUDED_AT.findall(self.before)
        return next(((file, int(line)) for file, line in places if is_own(file)), None)

    def by_way_of(self) -> str:
        return f", by way of {PurePath(self.file).name}:{self.line}"


def read(log: str, kind: str) -> list[Diagnostic]:
    """Each `error`, or each `warning`."""
    found = list(_DIAGNOSTIC.finditer(log))
    ends = [0, *(x.end() for x in found)]
    starts = [*(x.start() for x in found[1:]), len(log)]
    return [
        Diagnostic(
            x[1], int(x[2]), int(x[3] or 0), x[5], log[end : x.start()], log[x.end() : start]
        )
        for x, end, start in zip(found, ends, starts, strict=False)
        if x[4] == kind
    ]


def compile_error(log: str, cell: str) -> CompileError:
    """The first real error, with a remedy if it is a well-known one."""
    errors = read(log, "error")
    if errors and " Remedy: " in errors[0].message:  # the cell was refused: see statements.py
        number, (reason, _, remedy) = errors[0].line, errors[0].message.partition(" Remedy: ")
        return CompileError(f"line {number}: {reason}{quote_line(cell, number)}\nRemedy: {remedy}")
    if errors:
        lines = [_describe(errors[0], cell)]
        reasons = re.findall(r"note: candidate .*not viable: (no known conv.*)", errors[0].after)
        lines += [f"One candidate: {_clip(reason)}" for reason in reasons[:1]]
        if unwritten := re.findall(r"pure virtual method '(\w+)'", errors[0].after):
            lines.append(f"The class must define: {', '.join(unwritten)}")
    elif failure := _TOOL_ERROR.search(log):
        lines = [_clip(failure[0])]
    else:
        lines = [_clip(log.strip()) or "The compiler was stopped, or its flags left no program."]
    if remedy := remedies.for_message(lines[0]) or (_habit(errors[0], cell) if errors else ""):
        lines.append(remedy)
    return CompileError("\n".join(lines), _SNIPPET.sub("", log), f"Full log: {cache.keep_log(log)}")


def warnings(log: str, cell: str) -> str:
    """The warnings about the learner's own code. Compilers keep quiet about torch's headers."""
    described, advised = [], set()
    for found in read(log, "warning"):
        habit = _habit(found, cell) if _MISLEADING.search(found.message) else ""
        # #pragma once is harmless, and right in the header that it came from.
        if "#pragma once" not in found.message and (habit, found.line) not in advised:
            described.append(f"Warning, {_describe(found, cell)}\n{habit}".rstrip() + "\n")
        advised |= {(habit, found.line)} if habit else set()
    if number := source.line_that_reads_input(cell):
        described.append(
            f"Warning, line {number}: a cell has no keyboard, so this reads nothing"
            f"{quote_line(cell, number)}\nRemedy: Pass the value with --in NAME, or --args.\n"
        )
    return "".join(dict.fromkeys(described))


def blames_the_shortcut(log: str, succeeded: bool) -> bool:
    """Whether a build on precompiled headers may have failed only because of them."""
    if re.search("Undefined function|cannot call an undefined function", log):  # see sycl.py
        return True
    if succeeded:
        return False
    errors = read(log, "error")
    if not errors or "submit a bug report" in log:
        return True
    text = errors[0].message.partition(" Remedy: ")[0]
    return bool(
        re.search(
            r"\bmodule\b(?!')|header unit|precompiled|PCH|AST file|must be (declared|def)", text
        )
        or (errors[0].file != FILE_NAME and re.search("redefinition|ambiguous", text))
    )


def quote_line(cell: str, number: int, column: int = 0) -> str:
    """The cell's line `number`, under its number, or nothing if there is no such line."""
    lines = cell.split("\n")
    if not 0 <= number - FIRST_LINE < len(lines):
        return ""
    text = lines[number - FIRST_LINE]
    quoted = f"\n{number:5} | {text}"
    if column:
        before = text.encode()[: column - 1].decode(errors="ignore")  # columns count bytes
        quoted += "\n      | " + re.sub(r"\S", " ", before) + "^"
    return quoted


def _habit(found: Diagnostic, cell: str) -> str:
    return python_habits.remedy(cell, found.line, found.message) if found.file == FILE_NAME else ""


def _describe(found: Diagnostic, cell: str) -> str:
    message = _clip(_REQUIREMENT.sub("", found.message))
    if found.file == FILE_NAME:
        number, way, column = found.line, "", found.column
    elif cause := found.cause(lambda file: file == FILE_NAME):
        number, way, column = cause[1], found.by_way_of(), 0
    else:
        return f"{PurePath(found.file).name}:{found.line}: {message}"
    if number < FIRST_LINE:
        return f"line 1: {_OPTION_LINE}: {message}"
    return f"line {number}{way}: {message}{quote_line(cell, number, column)}"


def _clip(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"
