"""Every released exercise's id still checks, hints and shows its solution."""

import subprocess
from pathlib import Path

import nbformat
import pytest
from IPython.utils.capture import capture_output
from lesson_runs import RELEASES

from tensortrail import check, hint, solution
from tensortrail.course import answers, lessons
from tensortrail.exercises import spec
from tensortrail.workspace import progress

ROOT = Path(__file__).parents[2]
CORE = [lesson for lesson in lessons.every() if not lesson.track]


def released_ids(lesson):
    for release in RELEASES:
        command = ["git", "show", f"{release}:notebooks/{lesson.path.name}"]
        if text := subprocess.run(command, cwd=ROOT, capture_output=True).stdout:
            yield from answers.cells_by_id(nbformat.reads(text.decode(), 4))


@pytest.mark.parametrize("lesson", CORE, ids=lambda lesson: lesson.name)
def test_each_id_is_in_its_lesson_or_retired(lesson, shell):
    current, retired = ({x.id for x in spec.of_lesson(lesson, flag)} for flag in (False, True))
    assert retired == set(released_ids(lesson)) - current
    for id in retired:
        assert check(id, None).status == "not attempted"
        with capture_output() as captured:
            hint(id)
            solution(id)
        hinted, solved = (output.data["text/markdown"] for output in captured.outputs)
        assert hinted.startswith("**Hint 1") and "SOLUTION" not in solved
        assert "def " in solved or "class " in solved or "%%cpp_module" in solved


def test_progress_counts_a_retired_exercise_only_for_one_who_has_tried_it():
    retired = [x.id for lesson in CORE for x in spec.of_lesson(lesson, retired=True)]
    learner = progress.Learner("a", dict.fromkeys(retired, progress.SOLVED))
    assert retired and not set(retired) & set(progress.exercises([progress.Learner("b")]))
    listed = progress.exercises([learner])
    assert set(listed) == set(progress.exercises()) | set(retired)
    assert (core := [id[:2] for id in listed if "/" not in id]) == sorted(core)
