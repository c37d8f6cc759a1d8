"""Decide what a picture of tensors holds: which cells, which slots, and every label.

`None` in a list of cells, rows, panes or slots stands for a run that is left out.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .views import Index, View

_MOST_COLUMNS, _MOST_ROWS, _MOST_PANES, _MOST_PANE_ROWS = 12, 8, 4, 3
_MOST_SLOTS = 48


class Cell(NamedTuple):
    place: Index
    value: str
    slot: int


class Pane(NamedTuple):
    """The last two dimensions, at one choice of the others."""

    label: str
    rows: list[list[Cell | None] | None]


class Grid(NamedTuple):
    name: str
    facts: list[str]
    panes: list[list[Pane | None] | None]

    def cells(self) -> list[Cell]:
        panes = [pane for row in self.panes for pane in row or [] if pane]
        return [cell for pane in panes for row in pane.rows for cell in row or [] if cell]


class Slot(NamedTuple):
    number: int
    value: str
    hex: str
    readers: list[str]  # for each grid, the index that reads this slot, or ""


class Group(NamedTuple):
    """Tensors over the same memory, and that memory."""

    grids: list[Grid]
    title: str
    slot_bytes: int
    slots: list[Slot | None]


def format_value(value: Any) -> str:
    if value is None:
        return "?"
    if isinstance(value, complex):
        return f"{value.real:.3g}{value.imag:+.3g}j"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.4g}"
    return str(value)


def arrange(views: Sequence[View], with_bytes: bool) -> list[Group]:
    """Group by overlapping addresses: from_blob and from_numpy share memory but not a storage."""
    labels = list(range(len(views)))
    for (i, a), (j, b) in itertools.combinations(enumerate(views), 2):
        overlap = a.block.start < b.block.stop and b.block.start < a.block.stop
        if a.device == b.device and (overlap or a.block.start == b.block.start):
            labels = [labels[i] if label == labels[j] else label for label in labels]
    groups = ([x for i, x in enumerate(views) if labels[i] == own] for own in dict.fromkeys(labels))
    return [_group(members, with_bytes) for members in groups]


def _group(views: list[View], with_bytes: bool) -> Group:
    start, stop = min(v.block.start for v in views), max(v.block.stop for v in views)
    unit = math.gcd(*(n for v in views for n in (v.itemsize, v.first - start, *v.strides)))
    # Memory that is read as two types has no one value in a slot, only bytes.
    typed = all(v.dtype == views[0].dtype and v.itemsize == unit for v in views)
    grids = [_grid(view, start, unit) for view in views]
    count = (stop - start) // unit

    def slot(number: int) -> Slot:
        position = start + number * unit
        holder = next((v for v in views if position + unit - 1 in v.block), views[0])
        data = holder.read(position, unit)
        value = format_value(holder.decode(data)) if typed else ""
        shown = data.hex(" ") if with_bytes or not typed else ""
        return Slot(number, value, shown, [_reader(view, position, unit) for view in views])

    names = ", ".join(view.name for view in views)
    size = f"{count} × {views[0].dtype} = " if typed else ""
    title = f"storage {'shared by' if len(views) > 1 else 'of'} {names}: {size}{stop - start} bytes"
    numbers = _slots_to_draw(count, grids)
    return Group(grids, title, unit, [None if n is None else slot(n) for n in numbers])


def _grid(view: View, start: int, unit: int) -> Grid:
    *outer, height, width = (1, 1, *view.sizes)[-max(2, len(view.sizes)) :]

    def cell(index: Index) -> Cell:
        index = index[len(index) - len(view.sizes) :]
        return Cell(index, format_value(view.value(index)), (view.position(index) - start) // unit)

    def pane(prefix: Index) -> Pane:
        columns = _sample(width, _MOST_COLUMNS // 2 if outer else _MOST_COLUMNS)
        rows = [
            None if r is None else [None if c is None else cell((*prefix, r, c)) for c in columns]
            for r in _sample(height, _MOST_ROWS // 2 if outer else _MOST_ROWS)
        ]
        return Pane(str(list(prefix)) if prefix else "", rows)

    def pane_row(flat: int) -> list[Pane | None]:
        if not outer:
            return [pane(())]
        sizes = outer[:-1]
        prefix = tuple(flat // math.prod(sizes[d + 1 :]) % size for d, size in enumerate(sizes))
        return [None if i is None else pane((*prefix, i)) for i in _sample(outer[-1], _MOST_PANES)]

    row_numbers = [] if 0 in view.sizes else _sample(math.prod(outer[:-1]), _MOST_PANE_ROWS)
    strides = ", ".join(_in_elements(stride, view) for stride in view.strides)
    offset = _in_elements(view.first - view.block.start, view)
    device = [] if view.device == "cpu" else [view.device]
    kind = ", ".join([view.dtype, *device, *view.notes])
    facts = [kind, f"sizes {list(view.sizes)}", f"strides [{strides}], offset {offset}"]
    return Grid(view.name, facts, [None if n is None else pane_row(n) for n in row_numbers])


def _in_elements(distance: int, view: View) -> str:
    whole, part = divmod(distance, view.itemsize)
    return f"{distance} bytes" if part else str(whole)


def _reader(view: View, position: int, unit: int) -> str:
    """Which element is at `position`. ':' is every index, '+' more elements, '·' its tail."""
    found = list(itertools.islice(view.indices_at(position), 2))
    if not found:
        earlier = (position - back for back in range(unit, view.itemsize, unit))
        return "·" if any(next(view.indices_at(p), None) is not None for p in earlier) else ""
    parts = [
        ":" if stride == 0 and size > 1 else str(i)
        for i, size, stride in zip(found[0], view.sizes, view.strides, strict=True)
    ]
    return f"[{','.join(parts)}]{'+' if len(found) > 1 else ''}"


def _sample(size: int, most: int) -> list[int | None]:
    return [*range(size)] if size <= most else [*range(most - 2), None, size - 1]


def _slots_to_draw(count: int, grids: list[Grid]) -> list[int | None]:
    """All of a small storage; of a large one, its ends and where each tensor starts."""
    if count <= _MOST_SLOTS:
        return [*range(count)]
    wanted = {0, 1, count - 1}
    for grid in grids:
        slots = sorted({cell.slot for cell in grid.cells()})
        wanted.update(slots[: max(2, 16 // len(grids))], slots[-1:])
    drawn: list[int | None] = []
    for previous, number in itertools.pairwise([-1, *sorted(wanted)]):
        drawn += {1: [], 2: [number - 1]}.get(number - previous, [None])
        drawn.append(number)
    return drawn
