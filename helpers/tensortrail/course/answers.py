"""An answer cell's text: the solution between its markers, and what replaces it."""

import re
import textwrap

from .magic_line import language
from .status import Status

SOLUTION = re.compile(
    r"^(?P<indent>[ \t]*)(?P<comment>#+|//+|!) *BEGIN SOLUTION *\n(?P<code>.*?)"
    r"^[ \t]*(?:#+|//+|!) *END SOLUTION *$",
    re.MULTILINE | re.DOTALL,
)

_COMMENTS = {"cpp": "//", "fortran": "!"}


def with_answer(source: str, code: str) -> str:
    body = textwrap.dedent(code).strip("\n")
    return SOLUTION.sub(lambda found: textwrap.indent(body, found["indent"]), source)


def solved(source: str) -> str:
    return SOLUTION.sub(lambda found: found["code"].rstrip("\n"), source)


def blanked(source: str) -> str:
    """The cell as a learner gets it. It still runs, or compiles."""
    kind, words = language(source), Status.NOT_ATTEMPTED
    if (found := SOLUTION.search(source)) and not found["indent"]:  # no function is given
        blank = f"{_COMMENTS.get(kind, '#')} {words}: replace this line with your answer"
    elif kind == "cpp":
        blank = f'throw std::runtime_error("{words}");  // replace with your answer'
    else:
        blank = f'raise NotImplementedError("{words}")  # replace with your answer'
    return with_answer(source, blank)


def is_unwritten(text: str) -> bool:
    """Whether a cell or file that was handed out empty has no code of the learner's yet."""
    lines = (line.strip() for line in text.splitlines())
    return Status.NOT_ATTEMPTED in text and all(re.match("$|#|//|using ", line) for line in lines)
