"""Each lesson as a learner gets it."""

import nbformat
import pytest
from lesson_runs import each_on_any_worker, verdicts

from tensortrail.course import edition, lessons, refresh

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("lesson", each_on_any_worker(lessons.here(), "learner"))
def test_run_all_succeeds_before_any_answer_is_written(lesson):
    refresh.execute(notebook := nbformat.reads(edition.for_learner(lesson).decode(), 4))
    assert set(verdicts(notebook).values()) == {"not attempted"}
