"""Derive the learner edition from the solved notebooks."""

from collections.abc import Iterator
from typing import Any

import nbformat

from .. import folders, lessons
from ..exercises import answers
from ..lessons import Lesson
from . import projects


def files() -> Iterator[tuple[str, bytes]]:
    """Every file that a learner is handed, by its path in the workspace."""
    yield from {name: data for each in lessons.every() for name, data in files_of(each)}.items()


def files_of(lesson: Lesson) -> Iterator[tuple[str, bytes]]:
    """One lesson, and beside it the projects that it uses."""
    yield lesson.place.as_posix(), (nbformat.writes(for_learner(lesson)) + "\n").encode()
    for name in lesson.needs.projects:
        for file in projects.files(name):
            place = lesson.place.parent / file.relative_to(folders.notebooks())
            yield place.as_posix(), file.read_bytes()


def for_learner(lesson: Lesson) -> Any:
    """The lesson with no answers, and no outputs, since learners predict them."""
    notebook = lesson.read()
    notebook.metadata.pop(lessons.METADATA, None)
    for cell in notebook.cells:
        is_answer = answers.TAG in cell.metadata.get("tags", [])
        cell.metadata = {"tags": [answers.TAG]} if is_answer else {}
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        if is_answer:
            cell.source = answers.blanked(cell.source)
    return notebook
