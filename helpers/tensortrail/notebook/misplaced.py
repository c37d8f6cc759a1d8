"""Run a C++ cell whose magic is not its first line, or has only one %, at the editor's lines."""

import ast
import re

from ..course.magic_line import MAGIC

_NOT_PYTHON = re.compile(r"\s*(//|```)")
_DIRECTIVE = r"#\s*include\s*[<\"]|#(define|undef|pragma|ifn?def)\s"
_CPP = re.compile(rf"^\s*({_DIRECTIVE}|using namespace\s)|\w::\w+\s*[(<;{{]", re.MULTILINE)


def repair(lines: list[str]) -> list[str]:
    """An input transformer for IPython."""
    for number, line in enumerate(lines):
        if found := MAGIC.match(line):
            above = ["\n" if _NOT_PYTHON.match(each) else each for each in lines[:number]]
            if (line.startswith("%%") and not above) or not _is_whole(above):
                break
            if any(re.match(rf"\s*({_DIRECTIVE})", each) for each in above):
                break  # Python would take it for a comment
            options, body = found["line"].strip(), "\n" * number + "".join(lines[number + 1 :])
            if not body.strip():  # as in `%cpp std::cout << 1;`
                options, body = "", options
            return [*above, f"get_ipython().run_cell_magic({found[1]!r}, {options!r}, {body!r})\n"]
    return lines


def advice(cell: str) -> str:
    """For a cell that Python could not run, if that is because it is C++."""
    lines = cell.strip().splitlines()
    if cell.lstrip().startswith("%%") or _is_whole(repair([f"{line}\n" for line in lines])):
        return ""
    if magic := next((found[0].strip() for found in MAGIC.finditer(cell)), None):
        return f"Remedy: Make `{magic}` the cell's first line. What is above it is read as Python."
    if _CPP.search(cell):
        return "Remedy: This is C++, so its first line must be `%%cpp` or `%%cpp_module NAME`."
    return ""


def _is_whole(lines: list[str]) -> bool:
    """Whether they end outside any string or bracket, and are not the start of another magic."""
    try:
        ast.parse("".join(line for line in lines if not re.match("%(?!%)|!", line)))
    except (SyntaxError, ValueError):
        return False
    return True
