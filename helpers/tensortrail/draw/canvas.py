"""A small SVG writer, whose pictures carry their own light and dark background."""

import math
import re
from html import escape
from pathlib import Path

CHARACTER = 7.3  # the width of one character of 12 px monospace

_SHEETS = (Path(__file__).with_name(name).read_text() for name in ("picture.css", "diagram.css"))
_STYLE, _DIAGRAM_STYLE = (re.sub(r"\n|/\*.*\*/", "", sheet) for sheet in _SHEETS)
_MARGIN = 12
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def legible(name: str) -> str:
    """Spell out, as Python does, what XML or UTF-8 forbids or what would break a line."""
    return _UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], name)


class Canvas:
    def __init__(self, for_diagram: bool = False) -> None:
        self._style = _STYLE + _DIAGRAM_STYLE if for_diagram else _STYLE
        self._parts: list[str] = []
        self._right = self._bottom = 0.0

    def text(self, x: float, y: float, text: str, style: str = "") -> None:
        width = len(text) * CHARACTER * (0.75 if "s" in style.split() else 1)
        reach = 0.5 if "m" in style.split() else 0 if "e" in style.split() else 1
        classes = f' class="{style}"' if style else ""
        element = f'<text x="{x:.0f}" y="{y:.0f}"{classes}>{escape(text)}</text>'
        self._add(element, x + width * reach, y)

    def box(self, x: float, y: float, width: float, height: float, fill: str | None) -> None:
        paint = f'class="cell" fill="{fill}"' if fill else 'class="cell idle"'
        place = f'x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}"'
        self._add(f"<rect {place} {paint}/>", x + width, y + height)

    def rule(self, left: float, right: float, y: float) -> None:
        self._add(f'<path class="rule" d="M{left:.0f} {y:.0f}H{right:.0f}"/>', right, y)

    def span(self, left: float, right: float, y: float) -> None:
        """A line with a tick at each end, as strong as text."""
        path = f"M{left:.0f} {y - 3:.0f}v6m0 -3H{right:.0f}m0 -3v6"
        self._add(f'<path class="rule" stroke-width="1.6" fill="none" d="{path}"/>', right, y)

    def outline(self, x: float, y: float, width: float, height: float) -> None:
        place = f'x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}"'
        self._add(f'<rect {place} rx="4" class="cell line dashed"/>', x + width, y + height)

    def arrow(self, start: tuple[float, float], end: tuple[float, float], dashed: bool) -> None:
        (x0, y0), (x1, y1) = start, end
        angle = math.degrees(math.atan2(y1 - y0, x1 - x0))
        style = "rule line dashed" if dashed else "rule line"
        shaft = f'class="{style}" d="M{x0:.0f} {y0:.0f}L{x1:.0f} {y1:.0f}"'
        head = f'd="M0 0l-9 -4v8z" transform="translate({x1:.0f} {y1:.0f})rotate({angle:.0f})"'
        self._add(f'<path {shaft}/><path class="dim" {head}/>', max(x0, x1), max(y0, y1))

    def svg(self, title: str, description: str) -> str:
        width, height = round(self._right + 2 * _MARGIN), round(self._bottom + 2 * _MARGIN)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" '
            f'height="{height}" viewBox="0 0 {width} {height}"><title>{escape(title)}</title>'
            f"<desc>{escape(description)}</desc><style>{self._style}</style>"
            f'<rect class="card" x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="6"/>'
            f'<g transform="translate({_MARGIN} {_MARGIN})">{"".join(self._parts)}</g></svg>'
        )

    def _add(self, element: str, right: float, bottom: float) -> None:
        self._parts.append(element)
        self._right, self._bottom = max(self._right, right), max(self._bottom, bottom)
