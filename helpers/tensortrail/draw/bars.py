"""Timings as a table with a bar for each row."""

import statistics
from collections.abc import Mapping, Sequence

from .canvas import CHARACTER, Canvas, legible

Samples = Mapping[str, Sequence[float]]

_ROW, _LONGEST_BAR = 24, 260


def text(samples: Samples) -> str:
    rows = _table(samples)
    widths = _widths(rows)
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    )


def svg(samples: Samples) -> str:
    canvas, rows = Canvas(), _table(samples)
    x = 0.0
    for column, width in enumerate(_widths(rows)):
        for line, row in enumerate(rows):
            style = ("dim" if line == 0 else "") + (" e" if column else "")
            canvas.text(x + width * CHARACTER * bool(column), 12 + line * _ROW, row[column], style)
        x += width * CHARACTER + 20
    scale = _LONGEST_BAR / max(max(times) for times in samples.values())
    fastest = min(map(statistics.median, samples.values()))
    canvas.text(x, 12, "time (shorter is faster)", "dim")
    for line, times in enumerate(samples.values(), 1):
        median = statistics.median(times)
        colour = "#7fcf9f" if median == fastest else "#9cc3f0"
        canvas.box(x, line * _ROW, max(1, median * scale), 16, colour)
        canvas.rule(x + min(times) * scale, x + max(times) * scale, line * _ROW + 8)
    return canvas.svg("Timings", text(samples))


def _table(samples: Samples) -> list[list[str]]:
    baseline = statistics.median(next(iter(samples.values())))
    rows = [["", "median", "range", "speed-up"]]
    for name, times in samples.items():
        median = statistics.median(times)
        unit, factor = next((u for u in _UNITS if median * u[1] >= 1), _UNITS[-1])
        low, middle, high = (_figure(t * factor) for t in (min(times), median, max(times)))
        ratio = _figure(baseline / median)
        rows.append([legible(str(name)), f"{middle} {unit}", f"{low} to {high}", f"{ratio}×"])
    return rows


_UNITS = [("s", 1.0), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)]


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]
