"""The sweep's own parts, and its lists of equivalent mutants."""

import lesson_kernel
import mutants
import nbformat.v4
import pytest

from tensortrail.course import lessons
from tensortrail.course.cells import ANSWER_TAG


@pytest.mark.parametrize("lesson", lessons.every(), ids=lambda lesson: lesson.id)
def test_each_listed_mutant_exists_and_has_a_reason(lesson):
    names = {(id, x.name) for id, (every, _) in mutants.of_lesson(lesson).items() for x in every}
    listed = mutants.equivalents(lesson)
    assert not set(listed) - names
    assert not [entry for entry, reason in listed.items() if not reason]


def test_each_list_belongs_to_a_lesson():
    assert set(mutants.EQUIVALENT.glob("*")) <= set(map(mutants.file_of, lessons.every()))


def names(magic, comment, code, **options):
    source = f"{magic}{comment} BEGIN SOLUTION\n{code}\n{comment} END SOLUTION\n"
    return {mutant.name for mutant in mutants.of_sources([source], **options)}


def test_python_is_mutated_but_not_its_messages():
    code = "def f(é):\n  if é < 1:\n    raise ValueError(f'{é + 1} > 2')\n  return é.clone()"
    assert names("given = 1 + 2\n", "###", code) == {
        "if é «< → <=» 1:",
        "if é < «1 → 2»:",
        "«raise ValueError(f'{é + 1} > 2') → pass»",
        "return é«.clone() → »",
    }


def test_cpp_is_mutated_but_not_its_messages():
    code = 'void f(double x) {\nGuard guard;\nTORCH_CHECK(!x, "not ", x + 1);\n}'
    assert names("%%cpp_module m\n", "//", code) == {
        "void f(«double → float» x) {",
        "«Guard guard; → »",
        '«TORCH_CHECK(!x, "not ", x + 1); → ;»',
        'TORCH_CHECK(«! → »x, "not ", x + 1);',
    }


def test_cmake_fortran_and_glsl_are_mutated():
    cmake = names("%%write CMakeLists.txt\n", "#", "add_library(a STATIC a.cpp)")
    assert cmake == {"add_library(a «STATIC → SHARED» a.cpp)", "«add_library(a STATIC a.cpp) → »"}
    assert names("%%write a.f90\n", "!", "  x = y - z") == {"x = y «- → +» z", "«x = y - z → »"}
    assert names("", "###", 'GLSL = "a - b"', shaders=True) == {'GLSL = "a «- → +» b"'}


def test_the_sample_is_spread_and_does_not_depend_on_the_code_around_it():
    code = "\n".join(f"x += {n} * y - {n}" for n in range(6))
    chosen = [
        mutants.sample(mutants.of_sources([f"{given}# BEGIN SOLUTION\n{code}\n# END SOLUTION"]), 6)
        for given in ("", "y = 1\n\n")
    ]
    assert [x.name for x in chosen[0]] == [x.name for x in chosen[1]]
    assert len({x.line for x in chosen[0]}) == 6 and len({x.kind for x in chosen[0]}) == 3


@pytest.mark.slow
def test_the_kernel_runs_only_what_is_needed_and_outlives_any_answer(monkeypatch):
    monkeypatch.setattr(lesson_kernel, "SPARE_CPU_SECONDS", 1)
    cell, answer = nbformat.v4.new_code_cell, "def f(m):\n    {}\n    return m[:, last]"
    cells = [
        cell("import os\nfrom tensortrail import check\ncheck('00.last_column', len);"),
        cell("last = -1"),
        cell("os._exit(1)"),
        cell(answer.format("pass"), metadata={"tags": [ANSWER_TAG]}),
        cell('check("00.last_column", f)'),
    ]
    kernel = lesson_kernel.LessonKernel(nbformat.v4.new_notebook(cells=cells))
    try:
        for line, outcome in {
            "while True: pass": lesson_kernel.STOPPED,
            "os._exit(1)": lesson_kernel.STOPPED,
            "m = m + 1": lesson_kernel.WRONG,
            "m = ": lesson_kernel.UNBUILT,
            "pass": lesson_kernel.RIGHT,
        }.items():
            assert kernel.outcome("00.last_column", [answer.format(line)]) == outcome
    finally:
        kernel.stop()
