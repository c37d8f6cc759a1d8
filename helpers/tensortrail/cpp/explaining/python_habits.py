"""Remedies that take reading the faulty line: for Python written as C++, and for unknown names."""

import ast
import difflib
import re

from ..building import libtorch
from ..text import source
from . import remedies, translation

_STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")


def remedy(lines: list[str], index: int, message: str) -> str:
    """For the compiler's `message` about one of those lines, a remedy or an empty string."""
    if not 0 <= index < len(lines):
        return ""
    if _is_python("\n".join(lines)):
        return remedies.named("cell of Python")
    line, below = lines[index], source.code_only("\n".join(lines[index + 1 :]))
    found = remedies.sign("unknown name").search(message)
    name = (found[1] or found[2]) if found else ""
    if "declared" in message and name and re.search(rf"\w[\s&*>]+{name}\s*\([^;]*\)\s*{{", below):
        return remedies.named("function below its use", name)
    if not (habits := _habits(line, message)):
        return _for_unknown(name, line, message) if name else ""
    written = _rewritten(line, "\n".join(lines[:index]), habits, is_last=not below.strip())
    advice = [f"{x['advice']} {'' if written else x.get('more', '')}" for x in habits]
    words = " ".join(dict.fromkeys(" ".join(sentence.split()) for sentence in advice))
    return f"Remedy: {words}" + (f" Write:\n        {written}" if written else "")


def _habits(line: str, message: str) -> list[remedies.Row]:
    def emptied(literal: re.Match[str]) -> str:
        return "''" if re.fullmatch(r"'(?!\\).{2,}'", line[slice(*literal.span())]) else '""'

    code = re.sub(r"(#\W*\w*).*", r"\1", re.sub('" *"', emptied, source.code_only(line)))
    habits: list[remedies.Row] = []
    for habit in remedies.table("habits").values():
        if found := re.search(habit["line"], code):
            sign, name = habit.get("message", ""), "".join(re.findall(r"\w+", found[0])[:1])
            on_sight = habits and "NAME" in sign and "first" not in habit
            if on_sight or re.search(sign.replace("NAME", name), message):
                habits.append(habit)
    return habits


def _rewritten(line: str, above: str, habits: list[remedies.Row], is_last: bool) -> str:
    """The line in C++, or nothing."""
    if '"' not in line:
        line = line.translate(_STRAIGHT_QUOTES)
    end = len(source.code_only(line).partition("#")[0].rstrip())
    code, note = line[:end].strip(), line[end:].strip()
    comment = note and f"  {re.sub('^#', '//', note)}"
    if note.startswith("//") and not code.endswith(";"):  # it may be a division
        return ""
    if not code or (code.endswith(";") and all("spelling" in habit for habit in habits)):
        return (code + comment).strip()
    start = "auto " if any("first" in habit for habit in habits) else ""
    written = translation.line(start + re.sub("^elif", "if", code), above)
    if is_last and not re.search(r";$|=|^print|^return", code):  # it is there to be displayed
        written = written.removesuffix(";")
    return written and ("} else " if code.startswith("elif") else "") + written + comment


def _for_unknown(name: str, line: str, message: str) -> str:
    for written in remedies.sign("name of torch's").findall(line):
        if name in written.split("::") and (header := libtorch.header_of(written)):
            return remedies.named("missing header", header)
    is_method = "member" in message and re.search(r"\b(at|torch)::Tensor'", message)
    if not (is_method or re.search("member.* '(torch|at)'", message)):
        return ""
    methods, functions = libtorch.names()
    if is_method and name in functions:
        return remedies.named("function for a method", name)
    near = difflib.get_close_matches(name, methods if is_method else functions, n=1)
    return remedies.named("misspelt name", *near) if near and "did you mean" not in message else ""


def _is_python(cell: str) -> bool:
    try:
        return len(ast.parse(cell).body) > 1 and not re.search(r";\s*(#.*)?$", cell, re.MULTILINE)
    except (SyntaxError, ValueError):
        return False
