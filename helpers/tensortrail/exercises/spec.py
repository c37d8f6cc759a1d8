"""What an exercise is, and where to find one."""

import dataclasses
import difflib
import functools
import runpy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..course import lessons
from ..course.lessons import Lesson
from ..draw.timeline import Timeline
from ..errors import UsageError

NOT_ATTEMPTED = "not attempted"

# An answer: the code for the one cell; for each cell, with "" for its solution; or what to replace.
Code = str | Sequence[str] | Mapping[str, str]
Cases = Callable[[], Iterable[tuple[Any, ...]]]


class Mistake(Exception):
    """Why an answer is wrong. `pictures` maps labels to the tensors that show it."""

    def __init__(self, reason: str, pictures: dict[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.pictures = pictures or {}


@dataclass(frozen=True)
class Wrong:
    """A plausible wrong answer, and words of its verdict."""

    code: Code
    reason: str


class Stage:
    """A named step of a build: its cases, and any fields in which it differs from its exercise."""

    def __init__(self, name: str, cases: Cases = lambda: [()], **fields: Any) -> None:
        self.name, self.fields = name, {"cases": cases, **fields}


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """docs/writing-lessons.md describes each field."""

    name: str
    cases: Cases = list
    stages: Sequence[Stage] = ()
    reference: Callable[..., Any] | None = None
    hints: Sequence[str]
    reasoning: str
    wrong: Sequence[Wrong] = ()
    also_right: Sequence[Code] = ()
    reminder: str = ""
    takes: Sequence[Literal["function", "module", "program", "file"]] = ("function",)
    cpp: bool = False
    bug_hunt: bool = False
    memory: bool = False
    strides: bool = False
    tolerance: float | None = None
    seconds: int | None = None
    use: Callable[..., Any] | None = None
    picture: Callable[..., str | dict[str, Any] | Timeline] | None = None
    retired: str = ""

    def by_stage(self) -> list["Exercise"]:
        return [dataclasses.replace(self, **stage.fields) for stage in self.stages] or [self]


@dataclass(frozen=True)
class Listing:
    """An exercise in its place in the course."""

    id: str
    exercise: Exercise
    lesson: Lesson


def of_lesson(lesson: Lesson, retired: bool = False) -> list[Listing]:
    """The exercises that are in the lesson, or those that have left it."""
    if not (file := lesson.retired_file if retired else lesson.exercises_file).exists():
        return []
    exercises = _read(file, file.stat().st_mtime_ns)
    return [Listing(f"{lesson.id}.{exercise.name}", exercise, lesson) for exercise in exercises]


def find(exercise_id: str) -> Listing:
    if not isinstance(exercise_id, str):
        raise UsageError('The first argument is an exercise\'s id, in quotes, such as "00.double".')
    prefix = exercise_id.partition(".")[0]
    named = [lesson for lesson in lessons.every() if lesson.id == prefix]
    for retired in (False, True):
        for listing in (each for lesson in named for each in of_lesson(lesson, retired)):
            if listing.id == exercise_id:
                return listing
    ids = [listing.id for lesson in named for listing in of_lesson(lesson)]
    near = " or ".join(difflib.get_close_matches(exercise_id, ids, n=1) or ids)
    advice = f"Did you mean {near}?" if near else "An id starts with its lesson's number."
    raise UsageError(f"There is no exercise {exercise_id!r}. {advice}")


@functools.cache
def _read(file: Path, _modified: int) -> list[Exercise]:
    return list(runpy.run_path(str(file))["EXERCISES"])
