"""The result of check(), and how it looks."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

from ..course.status import Status
from ..draw.picture import Picture

_COLOURS = {Status.RIGHT: "#2e9e5b", Status.WRONG: "#d9534f", Status.NOT_CHECKED: "#d99a2b"}
# JupyterLab would shrink the pictures to fit, so they keep their size and scroll.
_CARD, _LINE, _PICTURE, _PICTURES = Path(__file__).with_suffix(".html").read_text().splitlines()


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the answer is right."""

    id: str
    status: Status
    reason: str = ""
    case: str = ""
    pictures: Sequence[Picture] = ()
    printed: str = ""  # by the answer, on that case
    stages: Sequence[str] = ()
    passed: int = 0  # how many of the stages
    result: Picture | None = None  # what a build made, right or wrong
    offers_help: bool = True

    def with_printed(self, text: str) -> "Verdict":
        return replace(self, printed=text) if self.status == Status.WRONG else self

    def __bool__(self) -> bool:
        return self.status == Status.RIGHT

    def __repr__(self) -> str:
        # The first line is part of the workspace format: see docs/workspace.md.
        lines = [f"Exercise {self.id}: {self.status}", *self._details()]
        return "\n".join([*lines, *(f"\n{picture.text}" for picture in self.pictures)])

    def _repr_html_(self) -> str:
        body = "".join(_LINE.format(escape(line)) for line in self._details())
        if self.pictures:
            images = ((escape(x.text), b64encode(x.svg.encode()).decode()) for x in self.pictures)
            body += _PICTURES.format("".join(_PICTURE.format(*image) for image in images))
        title = f"{self.status.mark} Exercise {escape(self.id)}: {self.status}"
        return _CARD.format(colour=_COLOURS.get(self.status, "#8a93a3"), title=title, body=body)

    def _details(self) -> list[str]:
        case = f"Failing case: {self.case}" if self.case else ""
        # Marked, so that no line of it can be read as a verdict.
        printed = "".join(f"\n  | {line}" for line in self.printed.splitlines())
        printed = f"It printed:{printed}" if printed else ""
        help_line = f'For help, run hint("{self.id}") or solution("{self.id}").'
        help_line = help_line if self.offers_help and not self else ""
        return [*filter(None, [self._progress(), self.reason, case, printed, help_line])]

    def _progress(self) -> str:
        marks = ("✓" * self.passed + "✗").ljust(len(self.stages), "○")
        lines = [f"  {mark} {name}" for mark, name in zip(marks, self.stages, strict=False)]
        heading = f"{self.passed} of {len(self.stages)} stages passed:"
        return "\n".join([heading, *lines]) if lines else ""
