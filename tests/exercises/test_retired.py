"""An exercise that has left the course has no checker, and its verdict still counts."""

from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tensortrail import UsageError, check, hint, solution
from tensortrail.course import lessons
from tensortrail.course.status import Status
from tensortrail.exercises import spec
from tensortrail.workspace import journal, progress, updates

RETIRED = sorted(set(lessons.every_exercise_id()) - set(progress.exercises()))
ID = RETIRED[0]


def save_with_output(path, text):
    cell = new_code_cell(f'check("{ID}", f)')
    cell.outputs = [new_output("execute_result", {"text/plain": text})]
    nbformat.write(new_notebook(cells=[cell]), path)


def test_each_id_is_in_its_lesson_or_has_left():
    assert len(RETIRED) >= 30 and not any(map(spec.find, RETIRED))
    assert all(spec.find(id).id == id for id in progress.exercises())
    with pytest.raises(UsageError, match="Did you mean 00.centre"):
        spec.find("00.center")


@pytest.mark.parametrize("function", [hint, solution])
def test_help_says_that_it_has_left(function, shell, capsys):
    function(ID)
    assert "has left the course" in capsys.readouterr().out


@pytest.mark.parametrize("status", ["right", "wrong"])
def test_checking_it_again_keeps_the_saved_verdict_and_logs_nothing(shell, status):
    updates.hand_out(Path.cwd())
    save_with_output("mine.ipynb", f"Exercise {ID}: {status}\nA reason.")
    verdict = check(ID, print)
    assert repr(verdict) == f"Exercise {ID}: {status}\n{spec.HAS_LEFT}"
    save_with_output("mine.ipynb", repr(verdict))
    assert progress.read("", Path.cwd()).status(ID) == status
    assert not Path(journal.NAME).exists()


def test_outside_a_workspace_the_verdict_is_the_saved_notebooks(shell, monkeypatch):
    assert check(ID, print).status == "not checked"
    save_with_output("alone.ipynb", f"Exercise {ID}: right")
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("alone.ipynb").absolute()))
    assert check(ID, None)


def test_progress_counts_one_only_for_a_learner_who_has_tried_it():
    learner = progress.Learner("a", dict.fromkeys(RETIRED, Status.RIGHT))
    assert not set(RETIRED) & set(progress.exercises([progress.Learner("b")]))
    listed = progress.exercises([learner, progress.Learner("b")])
    assert set(listed) == set(progress.exercises()) | set(RETIRED)
