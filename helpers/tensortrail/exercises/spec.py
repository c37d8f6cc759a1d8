"""What an exercise is, and where to find one. docs/writing-lessons.md describes each field."""

import difflib
import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Literal

from .. import content
from ..course import cells, lessons
from ..course.guide import Guide
from ..course.lessons import Lesson
from ..draw.timeline import Timeline
from ..errors import UsageError
from ..system import folders

HAS_LEFT = "This exercise has left the course. Your answer stays, and its verdict still counts."

Cases = Callable[[], Iterable[tuple[Any, ...]]]


class Mistake(Exception):
    """Why an answer is wrong. `pictures` maps labels to the tensors that show it."""

    def __init__(self, reason: str, pictures: dict[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.pictures = pictures or {}


@dataclass(frozen=True)
class Stage:
    """A named step of a build. A field that is None is its exercise's."""

    name: str
    cases: Cases = lambda: [()]
    _: KW_ONLY
    use: Callable[..., Any] | None = None
    reference: Callable[..., Any] | None = None
    reminder: str | None = None
    cpp: bool | None = None
    memory: bool | None = None
    strides: bool | None = None
    tolerance: float | None = None


@dataclass(frozen=True, kw_only=True)
class Exercise:
    name: str
    cases: Cases = list
    stages: Sequence[Stage] = ()
    reference: Callable[..., Any] | None = None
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

    def by_stage(self) -> list["Exercise"]:
        changes = ({x: y for x, y in vars(each).items() if y is not None} for each in self.stages)
        return [replace(self, **fields) for fields in changes] or [self]


@dataclass(frozen=True)
class Listing:
    """An exercise in its place in the course. Only `exercise` runs its code, and imports torch."""

    id: str
    lesson: Lesson

    @property
    def guide(self) -> Guide:
        return Guide(self.lesson.exercises_folder / f"{cells.short_name(self.id)}.md")

    @property
    def exercise(self) -> Exercise:
        return _declared(self.lesson)[cells.short_name(self.id)]


def of_lesson(lesson: Lesson) -> list[Listing]:
    return [Listing(f"{lesson.whole}.{name}", lesson) for name in _declared(lesson)]


def find(exercise_id: str) -> Listing | None:
    """None for an exercise that has left the course."""
    if not isinstance(exercise_id, str):
        raise UsageError('The first argument is an exercise\'s id, in quotes, such as "00.centre".')
    named = [x for x in lessons.every() if x.whole == exercise_id.partition(".")[0]]
    ids = {f"{x.whole}.{file.stem}": x for x in named for file in x.exercises_folder.glob("*.md")}
    if exercise_id in ids:
        return Listing(exercise_id, ids[exercise_id])
    if exercise_id in lessons.every_exercise_id():
        return None
    near = " or ".join(difflib.get_close_matches(exercise_id, ids, n=1) or sorted(ids))
    advice = f"Did you mean {near}?" if near else "An id starts with its lesson's number."
    raise UsageError(f"There is no exercise {exercise_id!r}. {advice}")


def _declared(lesson: Lesson) -> dict[str, Exercise]:
    files = [lesson.exercises_folder.with_suffix(".py"), *lesson.exercises_folder.glob("*.py")]
    return _import(files[0], max(file.stat().st_mtime_ns for file in files))


@functools.cache
def _import(file: Path, _modified: int) -> dict[str, Exercise]:
    """As a package, whose modules are in the folder of the same name. An edit reloads them all."""
    folder = file.with_suffix("")
    name = ".".join([content.__name__, *folder.relative_to(folders.notebooks()).parts])
    for stale in [key for key in sys.modules if key.startswith(f"{name}.")]:
        del sys.modules[stale]
    found = spec_from_file_location(name, file, submodule_search_locations=[str(folder)])
    assert found and found.loader
    sys.modules[name] = module = module_from_spec(found)
    found.loader.exec_module(module)
    return {exercise.name: exercise for exercise in module.EXERCISES}
