"""What nbval lets through, and what every lesson must have."""

import re

import nbformat
import pytest

from tensortrail import folders
from tensortrail.course import edition, refresh, tracks
from tensortrail.exercises import answers, spec

REASONS_TO_GO_UNCOMPARED = {"timing", "hardware"}
TAGS = {answers.TAG, refresh.UNCOMPARED, *REASONS_TO_GO_UNCOMPARED}


def faults(notebook):
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if notebook.metadata.get("tensortrail", {}).get("code") != refresh.code_digest(notebook):
        yield "the outputs are not from this code: run tensortrail refresh"
    for number, cell in enumerate(code, 1):
        yield from (f"code cell {number}: {fault}" for fault in cell_faults(cell, number))


def cell_faults(cell, number):
    tags = set(cell.metadata.get("tags", []))
    if cell.execution_count != number:
        yield "not run in order, so nbval may not compare it"
    if tags - TAGS or set(cell.metadata) - {"tags"} or re.search("NBVAL_|PYTEST_VAL", cell.source):
        yield "has a tag, marker or metadata that the course does not use"
    if (refresh.UNCOMPARED in tags) != bool(tags & REASONS_TO_GO_UNCOMPARED):
        yield "only timings and hardware descriptions go uncompared"
    if refresh.UNCOMPARED in tags and re.search(r"\b(check|show)\(", cell.source):
        yield "a timing or a hardware description needs a cell of its own"
    shell = r"^\s*(\w+\s*=\s*)?(!|%(?!load_ext |%cpp))|os\.system"
    if re.search(shell, cell.source, re.MULTILINE) and not cell.source.startswith("%%cpp"):
        yield "a shell command or magic can fail silently: use subprocess.run(check=True)"
    if len(answers.SOLUTION.findall(cell.source)) != (answers.TAG in tags):
        yield "an answer cell has the tag `exercise` and one marked solution"
    for output in cell.outputs:
        data = output.get("data", {})
        text = output.get("text", "") + data.get("text/plain", "")
        if output.output_type == "error":
            yield "stores an error"
        if re.search(r"/(home|root|tmp|Users|work|opt)/|0x[0-9a-f]{9,}", text):
            yield "stores a local path or an address"
        if "image/jpeg" in data or text.startswith("<Figure"):
            yield "a picture needs show_plot, which gives it a text alternative"


@pytest.fixture(params=folders.lessons(), ids=lambda path: path.stem)
def lesson(request):
    return request.param


def read(lesson):
    return nbformat.read(lesson, as_version=4)


def test_the_lesson_is_clean(lesson):
    nbformat.validate(read(lesson))
    assert list(faults(read(lesson))) == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda cell: cell.update(execution_count=None), "not run in order"),
        (lambda cell: cell.update(source="!false"), "fail silently"),
        (lambda cell: cell.update(source="%%bash\nfalse"), "fail silently"),
        (lambda cell: cell.update(source="1 + 1"), "not from this code"),
        (lambda cell: cell.update(source="# NBVAL_SKIP"), "marker"),
        (lambda cell: cell.metadata.update(tags=["raises-exception"]), "does not use"),
        (lambda cell: cell.metadata.update(tags=["nbval-ignore-output"]), "only timings"),
        (
            lambda cell: cell.outputs.append(nbformat.v4.new_output("stream", text="/home/x")),
            "path",
        ),
    ],
)
def test_the_lint_catches(damage, words):
    notebook = read(folders.lessons()[0])
    damage(next(cell for cell in notebook.cells if cell.cell_type == "code"))
    assert any(words in fault for fault in faults(notebook))


def test_the_lesson_has_its_parts(lesson):
    cells = read(lesson).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert "minutes" in cells[0].source and "estimate" in cells[0].source
    assert cells[1].cell_type == "code"
    track = tracks.of(lesson)
    assert read(lesson).metadata.kernelspec == tracks.kernelspec(track)
    assert not track or f'require_track("{track}")' in cells[1].source
    assert "## Key points" in prose and "## Sources" in prose
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub("`.*?`", "", prose)):
        assert (lesson.parent / target).exists(), target
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/svg+xml" in data or "image/png" in data for data in outputs) >= 3


def test_the_exercises_match_their_cells(lesson):
    cells = answers.cells_by_id(read(lesson))
    exercises = {listing.id: listing.exercise for listing in spec.of_lesson(lesson)}
    assert list(cells) == list(exercises)
    for name, (answer, check) in cells.items():
        assert answer.source.startswith("%%cpp_module") == exercises[name].cpp
        assert check.outputs[-1].data["text/plain"].startswith(f"Exercise {name}: right\n")
        assert len(exercises[name].hints) >= 2 and exercises[name].reasoning
    if lesson.name.startswith("00"):
        assert len(exercises) >= 3
    else:
        assert len(exercises) >= (3 if tracks.of(lesson) else 4)
        assert any(each.cpp for each in exercises.values())
        assert any(each.bug_hunt for each in exercises.values())


def test_the_learner_edition_gives_nothing_away(lesson):
    learner = edition.for_learner(lesson)
    assert "SOLUTION" not in nbformat.writes(learner)
    assert not any(cell.get("outputs") for cell in learner.cells)
    assert all("not attempted" in cell.source for cell, _ in answers.cells_by_id(learner).values())
