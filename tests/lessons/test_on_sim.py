"""Lessons that choose a device also run on the practice one, set up to be hard on them."""

import re

import pytest
from hard_case import HARD_CASE
from lesson_runs import each_on_any_worker, verdicts

from tensortrail import TensorTrailError
from tensortrail.course import lessons, refresh

pytestmark = [pytest.mark.long, pytest.mark.any_torch]


def calls_device(lesson):
    code = [cell.source for cell in lesson.read().cells if cell.cell_type == "code"]
    return any(re.search(r'(?<![\w.:])device\(\)|"TENSORTRAIL_DEVICE"', text) for text in code)


# A track's lessons need its environment, so they are in tests/tracks/.
ON_A_DEVICE = [lesson for lesson in lessons.every() if not lesson.track and calls_device(lesson)]
MOSTLY_ON_THE_CPU = ["00", "11", "19", "20"]  # the compiler does not know sim
WEEKLY = [*MOSTLY_ON_THE_CPU, "14", "16", "17", "22"]  # which keeps CI inside its time


@pytest.mark.parametrize("lesson", each_on_any_worker(ON_A_DEVICE, "sim", WEEKLY))
def test_the_lesson_runs_on_the_practice_device(lesson):
    refresh.execute(notebook := lesson.read(), **HARD_CASE)
    assert set(verdicts(notebook).values()) == {"right"}


@pytest.mark.parametrize("move", ["model(batch.to(dev))", "deepcopy(on_cpu).to(dev)"])
def test_lesson_12_fails_without_one_of_its_moves(move):
    notebook = lessons.find("12").read()
    [index] = [i for i, cell in enumerate(notebook.cells) if move in cell.source]
    notebook.cells = notebook.cells[: index + 3]  # down to the model's first call
    for cell in notebook.cells:  # nothing here waits for the package
        cell.source = re.sub(r"(?m)^compile_once\(.*", "", cell.source)
        cell.source = cell.source.replace(move, move.replace(".to(dev)", ""))
    with pytest.raises(TensorTrailError, match="same device|should be the same"):
        refresh.execute(notebook, TENSORTRAIL_DEVICE="sim")
