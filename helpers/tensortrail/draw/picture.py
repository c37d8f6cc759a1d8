"""Show tensors, plots and Markdown, each with a text for wherever it cannot be seen."""

import ast
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ..errors import UsageError
from ..system.lazy import executing, ipython, pyplot
from . import as_svg, as_text, layout, views
from .canvas import legible

_MOST_TENSORS, _LONGEST_NAME = 12, 40


@dataclass(frozen=True, repr=False)
class Picture:
    """It holds no tensor, so drawing one does not keep its memory alive."""

    text: str
    svg: str = ""
    png: bytes = b""

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str | None:
        return self.svg or None

    def _repr_png_(self) -> tuple[bytes, dict[str, str]] | None:
        return (self.png, {"alt": self.text}) if self.png else None


def draw(tensors: Sequence[Any], names: Sequence[str], with_bytes: bool = False) -> Picture:
    described = [views.of(t, legible(name)) for t, name in zip(tensors, names, strict=True)]
    groups = layout.arrange(described, with_bytes)
    text = as_text.render(groups)
    return Picture(text, as_svg.render(groups, text))


def show(*tensors: Any, names: Sequence[str] | None = None, bytes: bool = False) -> None:
    """Draw each tensor or NumPy array as a grid, above the flat storage that it reads.

    The small number in a cell is its slot in the storage. Tensors that share memory share one
    strip. `names` replaces the expressions in the call as labels; `bytes` adds each slot's bytes.
    """
    if not 1 <= len(tensors) <= _MOST_TENSORS:
        raise UsageError(f"show draws 1 to {_MOST_TENSORS} tensors, and was given {len(tensors)}.")
    if names is None:
        names = _names_in_call(sys._getframe(1), len(tensors))
    labels = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(labels) != len(tensors):
        raise UsageError(f"show needs a name for each tensor: {len(tensors)}, not {len(labels)}.")
    ipython.display(draw(tensors, labels, bytes))


def show_plot(description: str) -> None:
    """Like `plt.show()`, but `description` stands in wherever the picture cannot be seen."""
    ipython.display(finish_plot(description))


def show_markdown(text: str) -> None:
    ipython.display({"text/markdown": text, "text/plain": text}, raw=True)


def fenced(code: str, language: str) -> str:
    """A block of Markdown that nothing in `code` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def finish_plot(description: str) -> Picture:
    """Close the current figure. On its own white ground, it is readable in the dark theme too."""
    figure, png, unsigned = pyplot.gcf(), io.BytesIO(), {"Software": None}
    figure.savefig(png, dpi=100, bbox_inches="tight", facecolor="white", metadata=unsigned)
    pyplot.close(figure)
    return Picture(description, png=png.getvalue())


def _names_in_call(caller: FrameType, count: int) -> list[str]:
    call = executing.Source.executing(caller).node
    written = [ast.unparse(arg) for arg in call.args] if isinstance(call, ast.Call) else []
    if len(written) != count or any(text.startswith("*") for text in written):
        return [f"tensor {number}" for number in range(count)] if count > 1 else ["tensor"]
    return [t if len(t) <= _LONGEST_NAME else t[: _LONGEST_NAME - 1] + "…" for t in written]
