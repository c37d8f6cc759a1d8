"""A notebook's cells as editors save them, and what each was handed out as.

A handed-out cell's id says what its text was, so that an update needs no copy of the old course.
"""

import functools
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..course import answers
from ..course.lessons import METADATA
from ..errors import UsageError
from ..exercises.spec import NOT_ATTEMPTED

UNKNOWN = "0" * 8  # for the digest of a blank that has left no trace
KEPT = "kept-"  # starts the id of a cell that an update has made the learner's own

Cell = dict[str, Any]

_ID = re.compile(r"tt-([0-9a-f]{8})(?:-(\w+)-(\d))?x*", re.ASCII)
_VERDICT = re.compile(r"^Exercise (\S+): (right|wrong)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Origin:
    id: str
    digest: str
    exercise: str  # for an answer cell, its exercise's name, and which of that one's cells it is
    part: int

    @staticmethod
    def of(id: str) -> "Origin | None":
        found = _ID.fullmatch(id)
        return Origin(id, found[1], found[2] or "", int(found[3] or 0)) if found else None


def parse(content: bytes, path: Path) -> dict[str, Any]:
    """Not with nbformat: it validates, which is slow, and editors differ in what is harmless."""
    try:
        notebook: dict[str, Any] = json.loads(content)
        notebook["metadata"] = dict(notebook.get("metadata", {}))
        for cell in notebook["cells"]:
            cell["metadata"] = dict(cell.get("metadata", {}))
            # Each raises if its part of the cell has the wrong shape.
            _ = cell["cell_type"], text(cell), set(tags(cell)), verdicts(cell)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{path} is damaged: it is not a whole notebook.") from None
    return notebook


def serialised(notebook: dict[str, Any]) -> bytes:
    content = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    return f"{content}\n".encode(errors="backslashreplace")  # half an emoji stays an escape


def text(cell: Cell) -> str:
    return "".join(cell["source"])


def digest(source: str) -> str:
    """The same for any line ends, and with or without the blanks that editors trim."""
    lines = "\n".join(line.rstrip() for line in source.rstrip().split("\n"))
    return hashlib.sha256(lines.encode(errors="surrogatepass")).hexdigest()[:8]


def saved_id(cell: Cell) -> str:
    return str(cell.get("id") or cell["metadata"].get("id") or "")  # the second is Colab's


def own_origin(cell: Cell) -> Origin | None:
    """An answer cell's id is in its metadata too, which outlasts a split, a paste and jupytext."""
    return Origin.of(saved_id(cell)) or Origin.of(str(cell["metadata"].get(METADATA)))


def tags(cell: Cell) -> list[str]:
    return list(cell["metadata"].get("tags") or [])


def checked(cell: Cell) -> list[str]:
    """The ids of the exercises that the cell checks."""
    return answers.CHECK.findall(text(cell)) if cell["cell_type"] == "code" else []


def lesson_of(exercise: str) -> str:
    return exercise.partition(".")[0]


def short_name(exercise: str) -> str:
    return exercise.rpartition(".")[2]


def verdicts(cell: Cell) -> list[tuple[str, str]]:
    """Each exercise that the cell's saved outputs call right or wrong, and which."""
    outputs = cell.get("outputs") or []
    texts = (each.get("text") or each.get("data", {}).get("text/plain", "") for each in outputs)
    return [found for each in texts for found in _VERDICT.findall("".join(each))]


def answer_cells(cells: Sequence[Cell]) -> dict[str, list[int]]:
    """Where each exercise's answer cells are. One that names no exercise is the next check's."""
    checks = [(index, id) for index, cell in enumerate(cells) for id in checked(cell)]
    found: dict[str, list[int]] = {}
    for index, cell in enumerate(cells):
        if answers.TAG in tags(cell) and checks:
            exercise = next((id for at, id in checks if at >= index), "")
            if (origin := own_origin(cell)) and origin.exercise:  # its check may be deleted
                exercise = f"{lesson_of(exercise or checks[-1][1])}.{origin.exercise}"
            found.setdefault(exercise, []).append(index)
    return {exercise: places for exercise, places in found.items() if exercise}


def new_ids(cells: Sequence[Cell]) -> list[str]:
    """The ids under which these cells are handed out."""
    ids = [f"tt-{digest(text(cell))}" for cell in cells]
    for exercise, places in answer_cells(cells).items():
        for part, index in enumerate(places):
            ids[index] += f"-{short_name(exercise)}-{part}"
    return distinct(ids)


def distinct(ids: list[str]) -> list[str]:
    return [id + "x" * ids[:index].count(id) for index, id in enumerate(ids)]


@functools.cache
def released_ids() -> dict[str, dict[str, str]]:
    """For each lesson that was released with other ids, today's form of each."""
    table = json.loads(Path(__file__).with_name("released_ids.json").read_bytes())
    return {
        place: {old: new or f"tt-{old}" for old, _, new in (x.partition(":") for x in ids.split())}
        for place, ids in table.items()
    }


def origins(cells: Sequence[Cell], ours: Sequence[Cell], place: str) -> list[Origin | None]:
    """What each cell of a learner's lesson was handed out as, or None if they added it."""
    released = released_ids().get(place, {})
    ids = [released.get(id, id) for id in map(saved_id, cells)]
    found = [None if id in ids[:index] else Origin.of(id) for index, id in enumerate(ids)]
    # Some tools drop or renumber ids. Else only a cell that stays is known by its text: one that
    # the learner typed may happen to read like one that has gone.
    known = [*map(saved_id, ours), *([] if any(found) else released.values())]
    spare = [origin for origin in map(Origin.of, known) if origin and origin not in found]
    strays = [i for i, id in enumerate(ids) if not found[i] and not id.startswith(KEPT)]
    blanks = {exercise: [ours[i] for i in at] for exercise, at in answer_cells(ours).items()}
    for exercise, places in answer_cells(cells).items():
        if exercise in blanks or any(exercise in checked(cell) for cell in cells):
            name, lost = short_name(exercise), {i: cells[i] for i in places if i in strays}
            taken = {origin.part for origin in found if origin and origin.exercise == name}
            claims = [(i, origin) for i in reversed(lost) if (origin := own_origin(lost[i]))]
            if not taken and not claims:
                claims = list(_by_text(lost, name, blanks.get(exercise, []), spare))
            # Of the cells that claim one blank, today's blank has it, or else the last to run.
            for index, origin in sorted(claims, key=lambda claim: claim[1] not in spare):
                found[index] = None if origin.part in taken else origin
                taken.add(origin.part)
    for index in (i for i in strays if not found[i]):
        own = digest(text(cells[index]))
        same = (x for x in spare if x.digest == own and not x.exercise and x not in found)
        found[index] = next(same, None)
    return found


def _by_text(
    lost: dict[int, Cell], name: str, blanks: list[Cell], spare: list[Origin]
) -> Iterator[tuple[int, Origin]]:
    """An answer that has every line which today's blank gives has nothing to take from it."""
    typed = {line.strip() for cell in lost.values() for line in text(cell).splitlines()}
    given = {line.strip() for cell in blanks for line in text(cell).splitlines()}
    is_current = blanks and all(NOT_ATTEMPTED in line for line in given - typed - {""})
    for part, index in enumerate(list(lost)[-len(blanks) :]):
        blank = digest(text(lost[index]))
        if not any((origin.exercise, origin.digest) == (name, blank) for origin in spare):
            blank = digest(text(blanks[part])) if is_current else UNKNOWN
        yield index, Origin(f"tt-{blank}-{name}-{part}", blank, name, part)
