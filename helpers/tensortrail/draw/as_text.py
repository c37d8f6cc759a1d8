"""The plain-text twin of a picture."""

from collections.abc import Sequence

from .layout import Grid, Group

_LINE = 100


def render(groups: Sequence[Group]) -> str:
    blocks = []
    for group in groups:
        lines = [line for grid in group.grids for line in _grid(grid)]
        blocks.append("\n".join(line.rstrip() for line in [*lines, group.title, *_strip(group)]))
    return "\n\n".join(blocks)


def _grid(grid: Grid) -> list[str]:
    lines = [f"{grid.name}: {', '.join(grid.facts)}"]
    width = max((len(cell.value) for cell in grid.cells()), default=1)
    for pane in (pane for row in grid.panes for pane in row or [None]):
        if pane is None:
            lines.append("  …")
            continue
        for number, row in enumerate(pane.rows):
            label = pane.label if number == 0 else " " * len(pane.label)
            values = " ".join((cell.value if cell else "…").rjust(width) for cell in row or [None])
            lines.append(f"  {label} {values}")
    return lines


def _strip(group: Group) -> list[str]:
    if not group.slots:
        return []
    names = ["slot", "value", "bytes", *(grid.name for grid in group.grids)]
    gap = ["…", *("" for _ in names[1:])]
    columns = [[str(x.number), x.value, x.hex, *x.readers] if x else gap for x in group.slots]
    width = max(len(text) for column in columns for text in column) + 2
    margin = max(map(len, names))
    per_line = max(1, (_LINE - margin) // width)
    lines = []
    for start in range(0, len(columns), per_line):
        for row, name in enumerate(names):
            texts = [column[row] for column in columns[start : start + per_line]]
            if any(texts):
                lines.append(f"  {name:{margin}}" + "".join(text.rjust(width) for text in texts))
    return lines
