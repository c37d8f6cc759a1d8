"""Answer cells: the solution between its markers, and what replaces it."""

import re
import textwrap
from typing import Any

from .spec import NOT_ATTEMPTED

TAG = "exercise"

SOLUTION = re.compile(
    r"^(?P<indent>[ \t]*)(?P<comment>#+|//+) *BEGIN SOLUTION *\n(?P<code>.*?)"
    r"^[ \t]*(?:#+|//+) *END SOLUTION *$",
    re.MULTILINE | re.DOTALL,
)
CHECK = re.compile(r"""^check\(\s*["']([^"']+)["']""", re.MULTILINE)


def cells_by_id(notebook: Any) -> dict[str, tuple[Any, Any]]:
    """Each exercise's answer cell, and the cell after it that calls check."""
    found, answer = {}, None
    for cell in notebook.cells:
        if TAG in cell.metadata.get("tags", []):
            answer = cell
        if answer and cell.cell_type == "code" and (call := CHECK.search(cell.source)):
            found[call[1]], answer = (answer, cell), None
    return found


def with_answer(source: str, code: str) -> str:
    """The cell with `code` in place of the solution."""
    body = textwrap.dedent(code).strip("\n")
    return SOLUTION.sub(lambda found: textwrap.indent(body, found["indent"]), source)


def blanked(source: str) -> str:
    """The cell as a learner gets it. It still runs, or compiles."""
    if source.startswith("%%cpp"):
        blank = f'throw std::runtime_error("{NOT_ATTEMPTED}");  // replace with your answer'
    else:
        blank = f'raise NotImplementedError("{NOT_ATTEMPTED}")  # replace with your answer'
    return with_answer(source, blank)


def solved(source: str) -> str:
    return SOLUTION.sub(lambda found: found["code"].rstrip("\n"), source)
