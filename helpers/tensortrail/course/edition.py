"""Derive the learner edition from the solved notebooks."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

from .. import folders
from ..exercises import answers
from . import projects


def files() -> Iterator[tuple[str, bytes]]:
    """Every file that a learner is handed, by its path in the workspace."""
    yield from {name: data for each in folders.lessons() for name, data in files_of(each)}.items()


def files_of(lesson: Path) -> Iterator[tuple[str, bytes]]:
    """One lesson, and beside it the projects that it uses."""
    root = folders.notebooks()
    place, notebook = lesson.relative_to(root), for_learner(lesson)
    yield place.as_posix(), (nbformat.writes(notebook) + "\n").encode()
    code = "\n".join(cell.source for cell in notebook.cells)
    used = set(re.findall(r'(?:project\("|projects/)(\w+)', code))
    for file in projects.files():
        if (name := file.relative_to(root)).parts[1] in used:
            yield (place.parent / name).as_posix(), file.read_bytes()


def for_learner(lesson: Path) -> Any:
    """The lesson with no answers, and no outputs, since learners predict them."""
    notebook = nbformat.read(lesson, as_version=4)
    notebook.metadata.pop("tensortrail", None)
    for cell in notebook.cells:
        is_answer = answers.TAG in cell.metadata.get("tags", [])
        cell.metadata = {"tags": [answers.TAG]} if is_answer else {}
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        if is_answer:
            cell.source = answers.blanked(cell.source)
    return notebook
