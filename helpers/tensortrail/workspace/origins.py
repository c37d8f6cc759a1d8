"""Tell what each cell of a learner's lesson was handed out as, even if its id is lost."""

from collections.abc import Iterator, Sequence

from ..course import cells
from ..course.cells import Cell, Origin, digest, saved_id, text
from ..course.status import Status
from . import old_formats

UNKNOWN = "0" * 8  # for the digest of a blank that has left no trace
KEPT = "kept-"  # starts the id of a cell that an update has made the learner's own


def origins_of(theirs: Sequence[Cell], ours: Sequence[Cell], place: str) -> list[Origin | None]:
    """What each cell of a learner's lesson was handed out as, or None if they added it."""
    released = old_formats.cell_ids().get(place, {})
    ids = [released.get(id, id) for id in map(saved_id, theirs)]
    found = [None if id in ids[:index] else Origin.of(id) for index, id in enumerate(ids)]
    # Some tools drop or renumber ids. Else only a cell that stays is known by its text: one that
    # the learner typed may happen to read like one that has gone.
    known = [*map(saved_id, ours), *([] if any(found) else released.values())]
    spare = [origin for origin in map(Origin.of, known) if origin and origin not in found]
    strays = [i for i, id in enumerate(ids) if not found[i] and not id.startswith(KEPT)]
    blanks = {exercise: [ours[i] for i in at] for exercise, at in cells.answer_cells(ours).items()}
    for exercise, places in cells.answer_cells(theirs).items():
        if exercise in blanks or any(exercise in cells.checked(cell) for cell in theirs):
            name, lost = cells.short_name(exercise), {i: theirs[i] for i in places if i in strays}
            taken = {origin.part for origin in found if origin and origin.exercise == name}
            claims = [(i, origin) for i in reversed(lost) if (origin := cells.own_origin(lost[i]))]
            if not taken and not claims:
                claims = list(_by_text(lost, name, blanks.get(exercise, []), spare))
            # Of the cells that claim one blank, today's blank has it, or else the last to run.
            for index, origin in sorted(claims, key=lambda claim: claim[1] not in spare):
                found[index] = None if origin.part in taken else origin
                taken.add(origin.part)
    for index in (i for i in strays if not found[i]):
        own = digest(text(theirs[index]))
        same = (x for x in spare if x.digest == own and not x.exercise and x not in found)
        found[index] = next(same, None)
    return found


def _by_text(
    lost: dict[int, Cell], name: str, blanks: list[Cell], spare: list[Origin]
) -> Iterator[tuple[int, Origin]]:
    """An answer that has every line which today's blank gives has nothing to take from it."""
    typed = {line.strip() for cell in lost.values() for line in text(cell).splitlines()}
    given = {line.strip() for cell in blanks for line in text(cell).splitlines()}
    is_current = blanks and all(Status.NOT_ATTEMPTED in line for line in given - typed - {""})
    for part, index in enumerate(list(lost)[-len(blanks) :]):
        blank = digest(text(lost[index]))
        if not any((origin.exercise, origin.digest) == (name, blank) for origin in spare):
            blank = digest(text(blanks[part])) if is_current else UNKNOWN
        yield index, Origin(f"tt-{blank}-{name}-{part}", blank, name, part)
