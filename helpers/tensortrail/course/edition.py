"""Derive the learner edition from the solved notebooks."""

from collections.abc import Iterator

from ..system import folders
from . import answers, cells, lessons, projects
from .lessons import Lesson

_HANDED_OUT = (cells.ANSWER_TAG, cells.BUILD_TAG, cells.DIAGRAM_TAG)


def files() -> Iterator[tuple[str, bytes]]:
    """Every file that a learner is handed, by its path in the workspace."""
    yield from {name: data for each in lessons.every() for name, data in files_of(each)}.items()


def files_of(lesson: Lesson) -> Iterator[tuple[str, bytes]]:
    """One lesson, and beside it the projects that it uses."""
    yield lesson.place.as_posix(), for_learner(lesson)
    for name in lesson.needs.projects:
        for file in projects.files(name):
            place = lesson.place.parent / file.relative_to(folders.notebooks())
            yield place.as_posix(), file.read_bytes()


def for_learner(lesson: Lesson) -> bytes:
    """The lesson with no answers, and no outputs, since learners predict them."""
    notebook = lesson.saved()
    for cell in notebook["cells"]:
        tags = [tag for tag in cells.tags(cell) if tag in _HANDED_OUT]
        cell["metadata"] = cells.metadata_for(tags)
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
        if cells.ANSWER_TAG in tags:
            cell["source"] = answers.blanked(cells.text(cell)).splitlines(keepends=True)
    ids = cells.new_ids(notebook["cells"])
    for cell, id in zip(notebook["cells"], ids, strict=True):
        cell["id"] = id
        if cells.ANSWER_TAG in cells.tags(cell):
            cell["metadata"][lessons.METADATA] = id
    # With this, a cell that the learner has deleted is not taken for one that we have added.
    notebook["metadata"][lessons.METADATA] = {"edition": cells.digest(" ".join(ids))}
    return cells.serialised(notebook)
