"""Every learner edition runs, and every exercise tells right from blank from wrong."""

import functools

import nbformat
import pytest

from tensortrail.course import edition, refresh, tracks
from tensortrail.exercises import answers, spec

LISTINGS = [listing for lesson in tracks.lessons_here() for listing in spec.of_lesson(lesson)]
each_exercise = pytest.mark.parametrize(
    "listing",
    [
        pytest.param(
            listing,
            id=f"{listing.notebook.stem}-{listing.exercise.name}",
            marks=pytest.mark.xdist_group(f"{listing.notebook.stem}-answers"),
        )
        for listing in LISTINGS
    ],
)


@functools.cache
def verdicts(lesson):
    """Run All in the untouched learner edition, then try each answer in the same kernel."""
    notebook = edition.for_learner(lesson)
    solved = answers.cells_by_id(nbformat.read(lesson, as_version=4))
    checks = {(id, "blank"): cell for id, (_, cell) in answers.cells_by_id(notebook).items()}
    for listing in spec.of_lesson(lesson):
        answer, check = (cell.source for cell in solved[listing.id])
        attempts = {"solution": answers.solved(answer)}
        attempts |= {w.code: answers.with_answer(answer, w.code) for w in listing.exercise.wrong}
        for name, source in attempts.items():
            checks[listing.id, name] = nbformat.v4.new_code_cell(check)
            notebook.cells += [nbformat.v4.new_code_cell(source), checks[listing.id, name]]
    try:
        refresh.execute(notebook)
    except Exception as error:  # kept, so that a broken lesson is run only once
        return error
    return {key: cell.outputs[-1].data["text/plain"] for key, cell in checks.items()}


@each_exercise
def test_the_solution_passes_the_blank_waits_and_wrong_answers_fail(listing):
    said = verdicts(listing.notebook)
    if isinstance(said, Exception):
        raise said
    assert said[listing.id, "solution"].startswith(f"Exercise {listing.id}: right\n")
    assert said[listing.id, "blank"].startswith(f"Exercise {listing.id}: not attempted\n")
    assert len(listing.exercise.wrong) >= 2
    for wrong in listing.exercise.wrong:
        status, explanation = said[listing.id, wrong.code].split("\n", 1)
        assert status == f"Exercise {listing.id}: wrong", wrong.code
        assert wrong.reason in explanation.partition("Failing case")[0], wrong.code
