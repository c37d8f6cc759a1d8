"""What nbval lets through, and what every lesson must have."""

import importlib.util
import os
import re
from pathlib import Path

import nbformat
import pytest

from tensortrail.content.tools import weights
from tensortrail.course import answers, edition, guide, lessons, projects, refresh, tracks
from tensortrail.course.cells import ANSWER_TAG, BUILD_TAG, DIAGRAM_TAG, by_exercise, metadata_for
from tensortrail.course.magic_line import language
from tensortrail.cpp.building import precompiled, toolchain
from tensortrail.cpp.text import preamble, source
from tensortrail.exercises import spec
from tensortrail.workspace import front_page

REASONS_TO_GO_UNCOMPARED = {"timing", "hardware", "answers"}
TAGS = {ANSWER_TAG, BUILD_TAG, DIAGRAM_TAG, refresh.UNCOMPARED}
TAGS |= REASONS_TO_GO_UNCOMPARED
FETCHED_WHEN_RUN = "HuggingFaceTB/SmolLM2-135M-Instruct"  # too large to fetch for everyone
WITH_A_BUILD = [x.id for x in lessons.every() if x.whole != "00"]
WITH_A_DIAGRAM = ["00", "03", "05", "07", "08", "09", "10", "12", "14", "15"]
WITH_A_DIAGRAM += ["16", "17", "18", "19", "20", "21", "22", "23", "24", "25"]
WITH_A_DIAGRAM += [x.id for x in lessons.every() if x.track]
WITH_A_DIAGRAM += [x.id for x in lessons.every() if x.id != x.whole]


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
    odd_metadata = cell.metadata != metadata_for(tags)
    if tags - TAGS or odd_metadata or re.search("NBVAL_|PYTEST_VAL", cell.source):
        yield "has a tag, marker or metadata that the course does not use"
    if (refresh.UNCOMPARED in tags) != bool(tags & REASONS_TO_GO_UNCOMPARED):
        yield "only timings, hardware and whose answers are used go uncompared"
    if refresh.UNCOMPARED in tags and re.search(r"\b(check|show)\(", cell.source):
        yield "a timing or a hardware description needs a cell of its own"
    shell = r"^\s*(\w+\s*=\s*)?(!|%(?!load_ext |%cpp))|os\.system"
    if re.search(shell, cell.source, re.MULTILINE) and not re.match("%%(cpp|write) ?", cell.source):
        yield "a shell command or magic can fail silently: use run()"
    if re.match("%%(writefile|file)", cell.source):
        yield "would overwrite a learner's file: use %%write"
    if DIAGRAM_TAG in tags and not cell.source.startswith("# Run "):
        yield "a diagram's code is folded, so its first line says to run it"
    if len(answers.SOLUTION.findall(cell.source)) != (ANSWER_TAG in tags):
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


@pytest.fixture(params=lessons.every(), ids=lambda lesson: lesson.name)
def lesson(request):
    return request.param


def test_the_lesson_is_clean(lesson):
    nbformat.validate(lesson.read())
    assert list(faults(lesson.read())) == []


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
    notebook = lessons.every()[0].read()
    damage(next(cell for cell in notebook.cells if cell.cell_type == "code"))
    assert any(words in fault for fault in faults(notebook))


@pytest.fixture(scope="module")
def handed_out():
    """All that a link can reach, since JupyterLab serves only the workspace."""
    return {front_page.NAME, *dict(edition.files())}


def test_the_lesson_has_its_parts(lesson, handed_out):
    cells = lesson.read().cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert "minutes" in cells[0].source and "estimate" in cells[0].source
    assert cells[1].cell_type == "code"
    track = lesson.track
    assert lesson.read().metadata.kernelspec == tracks.kernelspec(track)
    assert not track or f'require_track("{track}")' in cells[1].source
    assert "## Key points" in prose and "## Sources" in prose
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub("`.*?`", "", prose)):
        assert os.path.normpath(lesson.place.parent / target) in handed_out, target
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/svg+xml" in data or "image/png" in data for data in outputs) >= 3


def test_the_exercises_match_their_cells(lesson):
    cells = by_exercise(lesson.read())
    exercises = {listing.id: listing.exercise for listing in spec.of_lesson(lesson)}
    assert list(cells) == list(exercises)
    for name, (answer, check) in cells.items():
        assert any(language(cell.source) == "cpp" for cell in answer) == exercises[name].cpp
        assert check.outputs[-1].data["text/plain"].startswith(f"Exercise {name}: right\n")
        written = spec.find(name).guide
        assert len(written.hints) >= 2 and written.reasoning and len(written.wrong) >= 2
        for other in [*written.also_right, *(wrong for wrong, _ in written.wrong)]:
            sources = [cell.source for cell in answer]
            assert guide.answered(sources, other) != [*map(answers.solved, sources)]
        assert not re.search("^## ", "\n".join([*written.hints, written.reasoning]), re.MULTILINE)
    guides = sorted(file.stem for file in lesson.exercises_folder.glob("*.md"))
    assert guides == sorted(each.name for each in exercises.values())
    if lesson.whole == "00":
        assert len(exercises) >= 2
    else:
        assert len(exercises) >= (3 if lesson.track else 4)
        assert any(each.cpp for each in exercises.values())
        assert any(each.bug_hunt for each in exercises.values())


@pytest.mark.parametrize("lesson", [*map(lessons.find, WITH_A_BUILD)], ids=lambda x: x.name)
def test_the_lesson_ends_with_a_build(lesson):
    notebook, build = lesson.read(), spec.of_lesson(lesson)[-1]
    cells, _ = by_exercise(notebook)[build.id]
    assert cells == [x for x in notebook.cells if BUILD_TAG in x.metadata.get("tags", [])]
    before = "\n".join(cell.source for cell in notebook.cells[: notebook.cells.index(cells[0])])
    assert re.findall("^## .*", before, re.MULTILINE)[-1].startswith("## Build it")
    code = "".join(answers.SOLUTION.search(cell.source)["code"] for cell in cells)
    assert 12 <= sum(bool(line.strip()) for line in code.splitlines()) <= 40
    assert len(build.exercise.stages) >= 3
    assert len(build.guide.wrong) >= 3 and build.guide.also_right


@pytest.mark.parametrize("lesson", [*map(lessons.find, WITH_A_DIAGRAM)], ids=lambda x: x.name)
def test_the_lesson_has_a_diagram(lesson):
    cells = [x for x in lesson.read().cells if DIAGRAM_TAG in x.metadata.get("tags", [])]
    assert cells and all("image/svg+xml" in cell.outputs[-1].data for cell in cells)


def test_the_learner_edition_gives_nothing_away(lesson):
    learner = nbformat.reads(edition.for_learner(lesson).decode(), 4)
    assert "SOLUTION" not in nbformat.writes(learner)
    assert not any(cell.get("outputs") for cell in learner.cells)
    blanks = [cell for cells, _ in by_exercise(learner).values() for cell in cells]
    assert all("not attempted" in cell.source for cell in blanks)


def headers_of(cell):
    """The large headers that a C++ cell is built with, as a lesson declares them."""
    line, _, body = cell.partition("\n")
    if "_module" in line:
        used = {
            precompiled.EXTENSION if x == precompiled.TORCH else x
            for x in preamble.read(body).headers
        }
    elif source.has_main(body):
        used = set(preamble.read(body).headers)
    elif "--sycl" in line or toolchain.SYCL_SUFFIX in line:
        with_torch = source.names_torch(body) or re.search("--(in|out) ", line)
        used = {toolchain.SYCL_HEADER, *([precompiled.TORCH] if with_torch else [])}
        used |= set(preamble.read(body).headers)
    else:
        used = {precompiled.TORCH, *preamble.read(body).headers}
    large = [toolchain.SYCL_HEADER, precompiled.TORCH, precompiled.SCRIPT, precompiled.EXTENSION]
    return " ".join(name for name in large if name in used)


def test_the_lesson_declares_what_it_needs(lesson):
    cells = [cell.source for cell in lesson.read().cells if cell.cell_type == "code"]
    code, needs = "\n".join(cells), lesson.needs
    assert set(needs.projects) == set(re.findall(r'(?:project\("|projects/)(\w+)', code))
    assert all(map(projects.files, needs.projects))
    assert bool(needs.weights) == ("weights_file" in code and FETCHED_WHEN_RUN not in code)
    assert all(map(weights.recorded_hashes, needs.weights))
    if lesson.track not in ("itex", "kompute"):  # which have no torch
        used = {headers_of(cell) for cell in cells if cell.startswith("%%cpp")}
        assert set(needs.headers) >= used - {""}


# Torch words this warning one way up to Python 3.13, and the other from 3.14.
TORCHSCRIPT_WARNINGS = [
    "`torch.jit.trace` is deprecated. Please switch to `torch.compile` or `torch.export`.",
    "`torch.jit.trace` is not supported in Python 3.14+ and may break. ",
]


def torchscript_warnings():
    """Those two, and all of their kind in the installed torch."""
    folder = Path(importlib.util.find_spec("torch").origin).parent / "jit"
    code = "".join(file.read_text() for file in folder.glob("*.py"))
    return TORCHSCRIPT_WARNINGS + re.findall(r'"(`torch\.jit\.\w+` is [^"]*)"', code)


def test_a_filter_for_torchscripts_warning_knows_each_wording(lesson):
    code = "\n".join(cell.source for cell in lesson.read().cells if cell.cell_type == "code")
    patterns = re.findall(r'filterwarnings\(\s*"ignore",\s*(?:message=)?r?"(.*?jit.*?)"', code)
    assert patterns or "torch.jit.trace(" not in code or 'simplefilter("ignore")' in code
    for pattern in patterns:
        assert [x for x in torchscript_warnings() if not re.match(pattern, x, re.I)] == []
