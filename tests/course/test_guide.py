"""An exercise's Markdown file, and the forms in which it gives another answer."""

import subprocess
import sys

import pytest

from tensortrail.course import guide, magic_line

CELLS = [f"# BEGIN SOLUTION\n{code}\n# END SOLUTION" for code in ("a = 1\n\nc = 0", "b = 1\nc = 0")]
TEXT = (
    "## Hint\n\nOne.\n\n## Hint \nTwo: 2.\n## Reasoning\n\nWhy.\n\n## Wrong: is 2; not: 1\n\nCode\n"
)


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_a_guide_reads_alike_however_it_was_saved(tmp_path, start, end):
    (file := tmp_path / "x.md").write_bytes((start + TEXT.replace("\n", end)).encode())
    read = guide.Guide(file)
    assert (read.hints, read.reasoning) == (["One.", "Two: 2."], "Why.")
    assert (read.also_right, read.wrong) == ([], [("Code", "is 2; not: 1")])


@pytest.mark.parametrize(
    "answer, cells",
    [
        ("A remark.\n```python\na = 3\n```\n\n```python\n```", ["a = 3", "b = 1\nc = 0"]),
        ("```diff\n-b = 1\n+b = 2\n```", ["a = 1\n\nc = 0", "b = 2\nc = 0"]),
        ("```diff\n\n-c = 0\n@@\n b = 1\n+d = 2\n```", ["a = 1\n", "b = 1\nd = 2\nc = 0"]),
    ],
)
def test_another_answer_is_given_cell_by_cell_or_as_a_diff(answer, cells):
    assert guide.answered(CELLS, answer) == cells


@pytest.mark.parametrize("line", ["c = 0", "= 1", "z = 9"])
def test_a_diff_must_match_whole_lines_exactly_once(line):
    with pytest.raises(ValueError, match="exactly once"):
        guide.answered(CELLS, f"```diff\n-{line}\n```")


def test_a_hint_and_a_solution_do_not_import_torch():
    code = "from tensortrail import *; hint('07.ema'); solution('07.ema'); import sys; "
    code += "sys.exit('torch' in sys.modules)"
    assert "**Hint 1 of 5.**" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize(
    "cell, language",
    [
        ("%%cpp --in x\nx", "cpp"),
        ("%%cpp_header a.h\n", "cpp"),
        ("%%write out/a/Main.CPP\n", "cpp"),
        ("%%write out/CMakeLists.txt\n", "cmake"),
        ("%%write out/a.f90\n", "fortran"),
        ("%%write out/notes.txt\n", ""),
        ("%%cppx\n", "python"),
        ("a = 1\n%%cpp\n", "python"),
    ],
)
def test_a_cells_language_comes_from_its_magic(cell, language):
    assert magic_line.language(cell) == language
