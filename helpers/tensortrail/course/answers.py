"""Answer cells: the solution between its markers, and what replaces it."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ..exercises.spec import NOT_ATTEMPTED, Code

TAG, BUILD_TAG = "exercise", "build"

SOLUTION = re.compile(
    r"^(?P<indent>[ \t]*)(?P<comment>#+|//+|!) *BEGIN SOLUTION *\n(?P<code>.*?)"
    r"^[ \t]*(?:#+|//+|!) *END SOLUTION *$",
    re.MULTILINE | re.DOTALL,
)
CHECK = re.compile(r"""^check\(\s*["']([^"']+)["']""", re.MULTILINE)

_LANGUAGES = {r"%%cpp|%%write \S+\.(cpp|h|sycl)\b": "cpp", r"%%write \S*CMakeLists": "cmake"}
_LANGUAGES[r"%%write \S+\.f90\b"] = "fortran"
_COMMENTS = {"cpp": "//", "fortran": "!"}


def cells_by_id(notebook: Any) -> dict[str, tuple[list[Any], Any]]:
    """Each exercise's answer cells, and the cell after them that calls check."""
    found: dict[str, tuple[list[Any], Any]] = {}
    answer = []
    for cell in notebook.cells:
        if TAG in cell.metadata.get("tags", []):
            answer.append(cell)
        if answer and cell.cell_type == "code" and (call := CHECK.search(cell.source)):
            found[call[1]], answer = (answer, cell), []
    return found


def with_answer(source: str, code: str) -> str:
    """The cell with `code` in place of the solution."""
    body = textwrap.dedent(code).strip("\n")
    return SOLUTION.sub(lambda found: textwrap.indent(body, found["indent"]), source)


def answered(sources: Sequence[str], code: Code) -> list[str]:
    """An exercise's cells with another answer, given in any of the forms of `Code`."""
    if not isinstance(code, Mapping):
        parts = [code] if isinstance(code, str) else code
        pairs = zip(sources, parts, strict=True)
        return [with_answer(source, part) if part else solved(source) for source, part in pairs]
    cells = [solved(source) for source in sources]
    for old, new in code.items():
        if sum(cell.count(old) for cell in cells) != 1:
            raise ValueError(f"The solution must have {old!r} exactly once.")
        cells = [cell.replace(old, new) for cell in cells]
    return cells


def blanked(source: str) -> str:
    """The cell as a learner gets it. It still runs, or compiles."""
    kind = language(source)
    if (found := SOLUTION.search(source)) and not found["indent"]:  # no function is given
        blank = f"{_COMMENTS.get(kind, '#')} {NOT_ATTEMPTED}: replace this line with your answer"
    elif kind == "cpp":
        blank = f'throw std::runtime_error("{NOT_ATTEMPTED}");  // replace with your answer'
    else:
        blank = f'raise NotImplementedError("{NOT_ATTEMPTED}")  # replace with your answer'
    return with_answer(source, blank)


def is_unwritten(text: str) -> bool:
    """Whether a cell or file that was handed out empty has no code of the learner's yet."""
    lines = (line.strip() for line in text.splitlines())
    return NOT_ATTEMPTED in text and all(re.match("$|#|//|using ", line) for line in lines)


def solved(source: str) -> str:
    return SOLUTION.sub(lambda found: found["code"].rstrip("\n"), source)


def language(source: str) -> str:
    return next((name for start, name in _LANGUAGES.items() if re.match(start, source)), "python")
