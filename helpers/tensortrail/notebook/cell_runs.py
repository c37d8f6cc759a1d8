"""Which run of which cell made each name and file, so that old code never passes for new.

A thing is current while the run that made it succeeded, is its cell's latest, and is of the text
that the saved notebook has. An editor says which cell it runs. Without that, a cell is known only
by the names in its text.
"""

import contextlib
import os
import re
import symtable
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ..course import cells
from ..course.magic_line import MAGIC
from ..errors import UsageError
from ..system import handout

CELL_FILES = ".cell-files.json"

_DEFINITION = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)


class Run(NamedTuple):
    cell_id: str | None
    text: str
    failed: bool
    saved: int  # when the notebook had last been saved


class Doubt(NamedTuple):
    reason: str
    failed: bool = False  # else nothing is known against the code on the screen


_shell: Any = None
_makers: dict[str | Path, Run] = {}
_latest: dict[str | None, Run] = {}
_being_made: set[str | Path] = set()  # by the running cell, which may call check too


def follow(shell: Any) -> None:
    global _shell
    _shell = shell
    shell.events.register("pre_run_cell", lambda info: _being_made.update(_names_in(info.raw_cell)))


def write(file: Path, text: str) -> None:
    """Write a file for the running cell, but never over one that was made or edited elsewhere."""
    _being_made.add(file.resolve())
    content = f"{text.rstrip()}\n".encode()
    if not handout.write(file.with_name(CELL_FILES), [(file.name, content)]).kept:
        return
    advice = "To use the cell's text, rename the file, and run the cell again."
    if not _is_from_a_cell(file, content):
        raise UsageError(f"{file} has text that is not from a cell, so it is kept. {advice}")
    print(f"{file} has your own edits, which later cells will use. {advice}", file=sys.stderr)


def record(cell_id: str | None, text: str, failed: bool) -> dict[str, str]:
    """Note a run. If it failed, return what its magic made before or would have made now."""
    lost = bound_by_magic(text)
    if cell_id and (before := _latest.get(cell_id)):
        lost |= {x: y for x, y in bound_by_magic(before.text).items() if _makers.get(x) is before}
    _latest[cell_id] = run = Run(cell_id, text, failed, _saved_at())
    _makers.update(dict.fromkeys([*_names_in(text), *_being_made], run))
    _being_made.clear()
    return lost if failed else {}


def bound_by_magic(text: str) -> dict[str, str]:
    """Each name that a C++ cell binds, and whether as a module, a program or a value."""
    bound: dict[str, str] = {}
    for magic, line in MAGIC.findall(text):
        taken = re.findall(r"--in[ =]+(\w+)", line)
        bound |= {x: "value" for x in re.findall(r"--out[ =]+(\w+)", line) if x not in taken}
        bound |= dict.fromkeys(re.findall(r"--name[ =]+(\w+)", line), "program")
        if magic == "cpp_module" and (found := re.match(r"\s+(\w+)(?!\S)", line)):
            bound[found[1]] = "module"
    return bound


def names_of(value: object) -> list[str]:
    known = _shell.user_ns if _shell else {}
    return [name for name, each in known.items() if each is value and name in _makers]


def doubt_about(thing: str | Path) -> Doubt | None:
    """Why that name or file may not be what the notebook shows."""
    key, verb = (thing, "defines") if isinstance(thing, str) else (thing.resolve(), "writes")
    if not _shell or key in _being_made:
        return None
    if not (run := _makers.get(key)):
        if isinstance(thing, Path) and _is_from_a_cell(thing, thing.read_bytes()):
            return Doubt(f"{thing} is from before the kernel started. Run the cell that writes it.")
        return None
    latest = _latest[run.cell_id] if run.cell_id else run
    if latest.failed:
        return Doubt(f"The cell that {verb} {thing} ended in an error. Fix it, and run it.", True)
    if latest is not run:
        return Doubt(f"Your cell no longer {verb} {thing}. Look at its first line, and run it.")
    saved = _saved_cells() if run.cell_id and run.saved != _saved_at() else {}
    if saved and saved.get(run.cell_id or "", "").strip() != run.text.strip():
        return Doubt(f"The cell that {verb} {thing} has changed since it ran. Run it again.")
    return None


def where_to_get(name: str) -> str:
    """Which cell to run, for a name that is missing."""
    if name in _makers or name in _being_made:
        return doubt.reason if (doubt := doubt_about(name)) else ""
    for text in _saved_cells().values():
        if name in _names_in(text):
            start = next(line for line in text.splitlines() if line.strip())
            return (
                f"{name} comes from the cell that starts `{start.strip()}`, which has not run "
                "since the kernel started. Run it, or choose Run > Run All Above Selected Cell."
            )
    return ""


def _names_in(text: str) -> list[str]:
    """The names that a cell binds, or was meant to."""
    try:
        python = symtable.symtable(_shell.transform_cell(text), "cell", "exec").get_symbols()
        names = [x.get_name() for x in python if x.is_assigned() or x.is_imported()]
    except (SyntaxError, ValueError):
        names = _DEFINITION.findall(text)
    return [*names, *bound_by_magic(text)]


def _is_from_a_cell(file: Path, content: bytes) -> bool:
    return handout.was_written(file.with_name(CELL_FILES), content, file.name)


def saved_notebook() -> Path | None:
    path = Path(os.environ.get("JPY_SESSION_NAME", ""))  # Jupyter's server sets it
    return path if path.is_file() else None


def _saved_at() -> int:
    return path.stat().st_mtime_ns if (path := saved_notebook()) else 0


def _saved_cells() -> dict[str, str]:
    with contextlib.suppress(OSError, UsageError):
        saved = cells.parse(path.read_bytes(), path)["cells"] if (path := saved_notebook()) else []
        return {x["id"]: cells.text(x) for x in saved if x["cell_type"] == "code" and "id" in x}
    return {}
