"""Display Markdown, with the same text as its plain twin."""

import re

from ..system.lazy import ipython


def show(text: str) -> None:
    ipython.display({"text/markdown": text, "text/plain": text}, raw=True)


def fenced(code: str, language: str) -> str:
    """A code block that nothing in `code` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
