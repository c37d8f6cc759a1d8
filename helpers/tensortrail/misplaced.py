"""Run a C++ cell whose magic is not its first line, or has only one %, at the editor's lines."""

import ast
import re

_MAGIC = re.compile(r"\s*%%?(cpp(?:_module|_header)?)(?:\s+(.*))?$")
_NOT_PYTHON = re.compile(r"\s*(//|```)")


def repair(lines: list[str]) -> list[str]:
    """An input transformer for IPython."""
    for number, line in enumerate(lines):
        if found := _MAGIC.match(line.lstrip("\ufeff\u200b").rstrip()):
            above = ["\n" if _NOT_PYTHON.match(each) else each for each in lines[:number]]
            if line.startswith("%%") and not above or not _is_whole(above):
                break
            options, body = found[2] or "", "\n" * number + "".join(lines[number + 1 :])
            if not body.strip():  # as in `%cpp std::cout << 1;`
                options, body = "", options
            return [*above, f"get_ipython().run_cell_magic({found[1]!r}, {options!r}, {body!r})\n"]
    return lines


def _is_whole(lines: list[str]) -> bool:
    """Whether they end outside any string or bracket, and are not the start of another magic."""
    try:
        ast.parse("".join(line for line in lines if not re.match("%(?!%)|!", line)))
    except (SyntaxError, ValueError):
        return False
    return True
