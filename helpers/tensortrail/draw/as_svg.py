"""Draw tensors above their storage. A slot has one colour wherever it appears."""

import bisect
import colorsys
import math
from collections.abc import Callable, Sequence

from .canvas import CHARACTER, Canvas
from .layout import Grid, Group, Pane, Slot

Colour = Callable[[int], str]
Point = tuple[float, float]

_WIDTH = 760  # fits a notebook beside its file browser
_CELL, _LINE, _GAP, _ELISION = 32, 16, 14, 18
_SMALL = CHARACTER * 0.75


def render(groups: Sequence[Group], description: str) -> str:
    canvas, y = Canvas(), 0.0
    for number, group in enumerate(groups):
        if number:
            canvas.rule(0, 120, y + _GAP)
            y += 2 * _GAP
        colour = _palette(group)
        y = _strip(canvas, group, _grids(canvas, group.grids, y, colour) + _GAP, colour)
    return canvas.svg("; ".join(group.title for group in groups), description)


def _palette(group: Group) -> Colour:
    """Blue to orange along the storage, so that a grid's colours show the order it reads in."""
    drawn = {cell.slot for grid in group.grids for cell in grid.cells()}
    slots = sorted(drawn | {slot.number for slot in group.slots if slot})

    def colour(slot: int) -> str:
        along = bisect.bisect_left(slots, slot) / max(1, len(slots) - 1)
        parts = colorsys.hls_to_rgb(0.6 - 0.53 * along, 0.8, 0.72)
        return "#" + "".join(f"{round(255 * part):02x}" for part in parts)

    return colour


def _grids(canvas: Canvas, grids: list[Grid], y: float, colour: Colour) -> float:
    """Draw grids side by side while they fit, and return the y below them."""
    x, bottom = 0.0, y
    for grid in grids:
        width, _ = _grid(Canvas(), grid, 0, 0, colour)
        if x and x + width > _WIDTH:
            x, y = 0, bottom + _GAP
        bottom = max(bottom, _grid(canvas, grid, x, y, colour)[1])
        x += width + 2 * _GAP
    return bottom


def _grid(canvas: Canvas, grid: Grid, left: float, y: float, colour: Colour) -> Point:
    """Draw one tensor, and return its right and bottom edges."""
    canvas.text(left, y + 10, grid.name, "b")
    for line, fact in enumerate(grid.facts, 1):
        canvas.text(left, y + 10 + line * _LINE, fact, "dim")
    y += (len(grid.facts) + 1) * _LINE + 2
    right = left + CHARACTER * max(map(len, [grid.name, *grid.facts]))
    needs = (max(len(c.value) * CHARACTER, len(str(c.slot)) * _SMALL) for c in grid.cells())
    width = math.ceil(max([_CELL - 10, *needs]) + 10)
    for row in grid.panes:
        x, bottom = left, y + _ELISION
        for pane in row or [None]:
            if pane is None:
                canvas.text(x, y + (40 if row else 10), "…" if row else "⋮", "dim")
                x += _ELISION
            else:
                x, bottom = _pane(canvas, pane, x, y, width, colour)
            right = max(right, x)
            x += _GAP
        y = bottom + 4
    return right, y


def _pane(canvas: Canvas, pane: Pane, left: float, y: float, width: int, colour: Colour) -> Point:
    if pane.label:
        canvas.text(left, y + 10, pane.label, "dim s")
        y += 14
    right = left + len(pane.label) * _SMALL
    for row in pane.rows:
        if row is None:
            canvas.text(left + width / 2, y + 13, "⋮", "dim m")
            y += _ELISION
            continue
        x = left
        for cell in row:
            if cell is None:
                canvas.text(x + _ELISION / 2, y + 20, "…", "dim m")
                x += _ELISION
                continue
            canvas.box(x, y, width, _CELL, colour(cell.slot))
            canvas.text(x + 3, y + 10, str(cell.slot), "ink s")
            canvas.text(x + width / 2, y + 25, cell.value, "ink m b")
            x += width
        right, y = max(right, x), y + _CELL
    return right, y


def _strip(canvas: Canvas, group: Group, y: float, colour: Colour) -> float:
    """Draw the storage, with a lane per tensor that says which index reads each slot."""
    canvas.text(0, y + 10, group.title, "b")
    y += _LINE + 4
    slots = [slot for slot in group.slots if slot]
    if not slots:
        return y
    has_bytes, has_values = any(s.hex for s in slots), any(s.value for s in slots)
    height = _CELL + _LINE if has_bytes and has_values else _CELL
    names = [grid.name if len(grid.name) <= 18 else grid.name[:17] + "…" for grid in group.grids]
    margin = CHARACTER * max(map(len, [*names, "byte" if has_bytes else ""])) + 10
    small = max(len(text) for x in slots for text in (str(x.number), *x.readers)) * _SMALL + 6
    large = max(len(text) for x in slots for text in (x.value, x.hex)) * CHARACTER + 10
    width = math.ceil(max(_CELL, small, large))
    lines = math.ceil(len(group.slots) / max(1, (_WIDTH - margin) // width))
    per_line = math.ceil(len(group.slots) / lines)  # so that they are of equal length
    for start in range(0, len(group.slots), per_line):
        if has_bytes:
            canvas.text(0, y + 9, "byte", "dim")
            y += 13
        for lane, name in enumerate(names):
            canvas.text(0, y + height + 13 + lane * _LINE, name, "dim")
        x = margin
        for slot in group.slots[start : start + per_line]:
            if slot is None:
                canvas.text(x + _ELISION / 2, y + 20, "…", "dim m")
                x += _ELISION
                continue
            if has_bytes:
                canvas.text(x + 2, y - 4, str(slot.number * group.slot_bytes), "dim s")
            _slot(canvas, slot, (x, y), (width, height), colour(slot.number))
            x += width
        y += height + len(names) * _LINE + 6
    return y - 6


def _slot(canvas: Canvas, slot: Slot, corner: Point, size: Point, colour: str) -> None:
    (x, y), (width, height) = corner, size
    ink, fill = ("ink", colour) if any(slot.readers) else ("dim", None)
    canvas.box(x, y, width, height, fill)
    canvas.text(x + 3, y + 10, str(slot.number), f"{ink} s")
    if slot.value:
        canvas.text(x + width / 2, y + 25, slot.value, f"{ink} m b")
    if slot.hex:
        canvas.text(x + width / 2, y + height - 7, slot.hex, f"{ink} m")
    for lane, reader in enumerate(slot.readers):
        if reader:
            canvas.text(x + width / 2, y + height + 12 + lane * _LINE, reader, "m s")
