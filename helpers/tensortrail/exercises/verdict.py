"""The result of check(), and how it looks."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from ..draw.picture import Picture
from ..draw.plots import Plot

_LOOKS = {
    "right": ("#2e9e5b", "✓"),
    "wrong": ("#d9534f", "✗"),
    "not attempted": ("#8a93a3", "○"),
    "not checked": ("#d99a2b", "!"),
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the answer is right. `status` is a key of `_LOOKS`."""

    id: str
    status: str
    reason: str = ""
    case: str = ""
    pictures: Sequence[Picture] = ()
    printed: str = ""  # by the answer, on that case
    stages: Sequence[str] = ()
    passed: int = 0  # how many of the stages
    result: Picture | Plot | None = None  # what a build made, right or wrong

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        # The first line is part of the workspace format: see docs/workspace.md.
        lines = [f"Exercise {self.id}: {self.status}", *self._details()]
        return "\n".join([*lines, *(f"\n{picture.text}" for picture in self.pictures)])

    def _repr_html_(self) -> str:
        colour, mark = _LOOKS[self.status]
        details = "".join(
            f'<div style="white-space:pre-wrap">{escape(line)}</div>' for line in self._details()
        )
        pictures = "".join(
            f'<img alt="{escape(picture.text)}" '
            'style="max-width:none;margin:8px 8px 0 0;vertical-align:top" '
            f'src="data:image/svg+xml;base64,{base64.b64encode(picture.svg.encode()).decode()}">'
            for picture in self.pictures
        )
        if pictures:  # JupyterLab would shrink them to fit, so they keep their size and scroll
            pictures = f'<div style="overflow-x:auto">{pictures}</div>'
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {colour};'
            f'background:{colour}1a;padding:6px 12px;line-height:1.5">'
            f"<b>{mark} Exercise {escape(self.id)}: {self.status}</b>{details}{pictures}</div>"
        )

    def _details(self) -> list[str]:
        case = f"Failing case: {self.case}" if self.case else ""
        # Marked, so that no line of it can be read as a verdict.
        printed = "".join(f"\n  | {line}" for line in self.printed.splitlines())
        printed = f"It printed:{printed}" if printed else ""
        help_line = f'For help, run hint("{self.id}") or solution("{self.id}").'
        help_line = "" if self.status in ("right", "not checked") else help_line
        lines = (self._progress(), self.reason, case, printed, help_line)
        return [line for line in lines if line]

    def _progress(self) -> str:
        marks = ("✓" * self.passed + "✗").ljust(len(self.stages), "○")
        lines = [f"  {mark} {name}" for mark, name in zip(marks, self.stages, strict=False)]
        heading = f"{self.passed} of {len(self.stages)} stages passed:"
        return "\n".join([heading, *lines]) if lines else ""
