"""How an exercise stands, in a verdict and in a learner's progress."""

import re
from enum import Enum


class Status(str, Enum):
    RIGHT = "right"
    WRONG = "wrong"
    STARTED = "started"  # typed in, and never judged
    NOT_ATTEMPTED = "not attempted"
    UNREADABLE = "unreadable"  # its lesson's file is
    NOT_CHECKED = "not checked"  # what check was given may not be the code on the screen

    __str__, __repr__ = str.__str__, str.__repr__

    @property
    def mark(self) -> str:
        return dict(zip(Status, "✓✗◐○?!", strict=True))[self]


def verdicts_in(text: str, start: str = "") -> list[tuple[str, Status]]:
    """From each line that has `start`, and then a verdict that counts. See docs/workspace.md."""
    found = re.findall(rf"^{start}Exercise (\S+): (right|wrong)\r?$", text, re.MULTILINE)
    return [(exercise, Status(word)) for exercise, word in found]
