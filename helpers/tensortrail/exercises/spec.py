"""What an exercise is, and where to find one."""

import difflib
import functools
import runpy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import lessons
from ..errors import UsageError
from ..lessons import Lesson

NOT_ATTEMPTED = "not attempted"


class Mistake(Exception):
    """Why an answer is wrong. `pictures` maps labels to the tensors that show it."""

    def __init__(self, reason: str, pictures: dict[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.pictures = pictures or {}


@dataclass(frozen=True)
class Wrong:
    """A plausible wrong answer: the code that replaces the solution, and words of its verdict."""

    code: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """docs/writing-lessons.md describes each field."""

    name: str
    cases: Callable[[], Iterable[tuple[Any, ...]]]
    reference: Callable[..., Any] | None = None
    hints: Sequence[str]
    reasoning: str
    wrong: Sequence[Wrong]
    reminder: str = ""
    cpp: bool = False
    bug_hunt: bool = False
    memory: bool = False
    strides: bool = False
    tolerance: float | None = None
    use: Callable[..., Any] | None = None


@dataclass(frozen=True)
class Listing:
    """An exercise in its place in the course."""

    id: str
    exercise: Exercise
    lesson: Lesson


def of_lesson(lesson: Lesson) -> list[Listing]:
    if not (file := lesson.exercises_file).exists():
        return []
    exercises = _read(file, file.stat().st_mtime_ns)
    return [Listing(f"{lesson.id}.{exercise.name}", exercise, lesson) for exercise in exercises]


def find(exercise_id: str) -> Listing:
    if not isinstance(exercise_id, str):
        raise UsageError('The first argument is an exercise\'s id, in quotes, such as "00.double".')
    prefix = exercise_id.partition(".")[0]
    named = [lesson for lesson in lessons.every() if lesson.id == prefix]
    listings = {listing.id: listing for lesson in named for listing in of_lesson(lesson)}
    if exercise_id in listings:
        return listings[exercise_id]
    near = difflib.get_close_matches(exercise_id, listings, n=1) or list(listings)
    advice = (
        f"Did you mean {' or '.join(near)}?" if near else "An id starts with its lesson's number."
    )
    raise UsageError(f"There is no exercise {exercise_id!r}. {advice}")


@functools.cache
def _read(file: Path, _modified: int) -> list[Exercise]:
    return list(runpy.run_path(str(file))["EXERCISES"])
