import nbformat
import pytest

from tensortrail import UsageError
from tensortrail.course import refresh
from tensortrail.course.lessons import Lesson

pytestmark = pytest.mark.any_torch


def test_an_unchanged_lesson_gives_an_empty_diff_and_an_edit_gives_new_timings(tmp_path):
    lesson, cell = tmp_path / "99_test.ipynb", nbformat.v4.new_code_cell
    cells = [
        cell("print('a', flush=True); print('b')"),
        cell("import time; time.time_ns()", metadata={"tags": ["timing", refresh.UNCOMPARED]}),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), lesson)
    assert refresh.refresh(Lesson(lesson)) and not refresh.refresh(Lesson(lesson))
    before = nbformat.read(lesson, as_version=4)
    assert [output.text for output in before.cells[0].outputs] == ["a\nb\n"]
    lesson.write_text(lesson.read_text().replace("print('b')", "print('c')"))
    assert refresh.refresh(Lesson(lesson))
    assert nbformat.read(lesson, as_version=4).cells[1].outputs != before.cells[1].outputs


def saving_itself(path, old, new):
    """A lesson whose run edits its file, as its author might meanwhile."""
    edit = f"p = __import__('pathlib').Path({str(path)!r})\n"
    edit += f"p.write_text(p.read_text().replace({old!r}.upper(), {new!r}.upper()));"
    cells = [
        nbformat.v4.new_markdown_cell("PROSE"),
        *map(nbformat.v4.new_code_cell, [edit, "'CODE'"]),
    ]
    metadata = {"tensortrail": {"needs": {"projects": ["heat"]}}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)
    return Lesson(path)


def test_prose_saved_during_the_run_stays_and_so_do_the_declared_needs(tmp_path):
    refresh.refresh(lesson := saving_itself(tmp_path / "99_test.ipynb", "prose", "better"))
    prose, _, code = lesson.read().cells
    assert prose.source == "BETTER" and code.outputs[0].data["text/plain"] == "'CODE'"
    assert lesson.needs.projects == ["heat"]


def test_code_saved_during_the_run_stays_and_gets_no_stale_output(tmp_path):
    lesson = saving_itself(tmp_path / "99_test.ipynb", "code", "better")
    with pytest.raises(UsageError, match="changed while it ran"):
        refresh.refresh(lesson)
    code = lesson.read().cells[2]
    assert (code.source, code.outputs) == ("'BETTER'", [])
