"""Remedies for Python written in a C++ cell: what is different, and the line to write instead."""

import ast
import difflib
import re

from ..building import libtorch
from ..text import source
from . import remedies, translation

_LITERAL_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|(?<!\d)'(?:\\.|[^'\\])*'|(?P<note>//|#).*""")
_STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")


def remedy(cell: str, number: int, message: str) -> str:
    """For the compiler's `message` about that line of the cell, a remedy or an empty string."""
    if _is_python(cell):
        return "Remedy: This cell is Python. To run it as Python, remove its first line."
    lines, index = cell.split("\n"), number - source.FIRST_LINE
    if not 0 <= index < len(lines):
        return ""
    line, below = lines[index], source.code_only("\n".join(lines[index + 1 :]))
    found = re.search(r"undeclared identifier '(\w+)'|'(\w+)' was not declared", message)
    name = found and (found[1] or found[2])
    if name and re.search(rf"\w[\s&*>]+{name}\s*\([^;]*\)\s*{{", below):
        return f"Remedy: C++ reads from the top. Move the function {name} above its first use."
    if re.search(r"^[^;/]*[\w)] // ?\w+;", line) and "expected" in message:
        return "Remedy: // starts a comment. For a tensor, x // y is torch::floor_divide(x, y)."
    if not (habits := _habits(line, message)):
        return _nearest_name(message)
    written = _rewritten(line, "\n".join(lines[:index]), habits, is_last=not below.strip())
    advice = [f"{x['advice']} {'' if written else x.get('more', '')}" for x in habits]
    words = " ".join(dict.fromkeys(" ".join(sentence.split()) for sentence in advice))
    return f"Remedy: {words}" + (f" Write:\n        {written}" if written else "")


def _habits(line: str, message: str) -> list[dict[str, str]]:
    def emptied(found: re.Match[str]) -> str:
        if found["note"]:
            return "" if found["note"] == "//" else re.split(r"(?<=\w)\W", found[0])[0]
        return "''" if re.fullmatch(r"'(?!\\).{2,}'", found[0]) else '""'

    code = _LITERAL_OR_COMMENT.sub(emptied, line)
    habits: list[dict[str, str]] = []
    for habit in remedies.table("habits"):
        if found := re.search(habit["line"], code):
            sign, name = habit.get("message", ""), "".join(re.findall(r"\w+", found[0])[:1])
            on_sight = habits and "NAME" in sign and "first" not in habit
            if on_sight or re.search(sign.replace("NAME", name), message):
                habits.append(habit)
    return habits


def _rewritten(line: str, above: str, habits: list[dict[str, str]], is_last: bool) -> str:
    """The line in C++, or nothing."""
    if '"' not in line:
        line = line.translate(_STRAIGHT_QUOTES)
    note = next((x for x in _LITERAL_OR_COMMENT.finditer(line) if x["note"]), None)
    code = line[: note.start() if note else None].strip()
    comment = f"  //{line[note.end('note') :]}" if note else ""
    if note and note["note"] == "//" and not code.endswith(";"):  # it may be a division
        return ""
    if not code or (code.endswith(";") and all("spelling" in habit for habit in habits)):
        return (code + comment).strip()
    start = "auto " if any("first" in habit for habit in habits) else ""
    written = translation.line(start + re.sub("^elif", "if", code), above)
    if is_last and not re.search(r";$|=|^print|^return", code):  # it is there to be displayed
        written = written.removesuffix(";")
    return written and ("} else " if code.startswith("elif") else "") + written + comment


def _is_python(cell: str) -> bool:
    try:
        return len(ast.parse(cell).body) > 1 and not re.search(r";\s*(#.*)?$", cell, re.MULTILINE)
    except (SyntaxError, ValueError):
        return False


def _nearest_name(message: str) -> str:
    found = re.search(r"no member named '(\w+)'|'(\w+)' is not a member", message)
    is_method = bool(re.search(r"\b(at|torch)::Tensor'", message))
    if not found or not (is_method or re.search("'(torch|at)'", message)):
        return ""
    name, (methods, functions) = found[1] or found[2], libtorch.names()
    if is_method and name in functions:
        return f"Remedy: In C++ that is a function. Write torch::{name}(t, …)."
    if "did you mean" in message:
        return ""
    near = difflib.get_close_matches(name, methods if is_method else functions, n=1)
    return f"Remedy: The nearest name is {near[0]}." if near else ""
