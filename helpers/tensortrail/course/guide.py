"""An exercise's hints, reasoning and other answers. docs/writing-lessons.md defines their file."""

import re
from collections.abc import Sequence
from pathlib import Path

from . import answers

_HEADING = re.compile(r"^## (Hint|Reasoning|Also right|Wrong: .+?) *$", re.MULTILINE)
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Guide:
    def __init__(self, file: Path) -> None:
        _, *parts = map(str.strip, _HEADING.split(file.read_text("utf-8-sig")))
        sections = list(zip(parts[::2], parts[1::2], strict=True))
        self.hints = [text for title, text in sections if title == "Hint"]
        self.reasoning = dict(sections).get("Reasoning", "")
        self.also_right = [text for title, text in sections if title == "Also right"]
        # Each with words that its verdict must contain.
        self.wrong = [(text, x.partition(": ")[2]) for x, text in sections if ": " in x]


def answered(sources: Sequence[str], answer: str) -> list[str]:
    """An exercise's cells with another answer: a block of code for each cell, or one diff."""
    blocks, cells = _BLOCK.findall(answer), [answers.solved(source) for source in sources]
    if [language for language, _ in blocks] != ["diff"]:
        triples = zip(sources, blocks, cells, strict=True)
        return [answers.with_answer(x, code) if code else same for x, (_, code), same in triples]
    text = "\n\0\n".join(["", *cells, ""])
    for hunk in blocks[0][1].split("@@\n"):
        lines = hunk.splitlines()
        old, new = ("".join(f"\n{x[1:]}" for x in lines if x[:1] != sign) + "\n" for sign in "+-")
        if text.count(old) != 1:
            raise ValueError(f"The solution must have these lines exactly once:{old}")
        text = text.replace(old, new)
    return text.split("\n\0\n")[1:-1]
