"""What builds need of check(): stages, pictures, and answers that are programs or files."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from IPython.utils.capture import capture_output

from tensortrail import CompileError, UsageError, check, run
from tensortrail.course import answers
from tensortrail.exercises import Exercise, Stage, executable, same, spec


@pytest.fixture
def exercise(monkeypatch):
    def declare(**fields):
        made = Exercise(name="x", **fields)
        monkeypatch.setattr(spec, "find", lambda id: SimpleNamespace(id=id, exercise=made))

    return declare


def plot(function):
    from matplotlib import pyplot

    pyplot.plot([function(x) for x in range(-2, 3)])
    return "A line."


STAGES = [
    Stage("positive", lambda: [(1,), (2,)]),
    Stage("negative", lambda: [(-1,)], reminder="Mind the sign."),
    Stage("zero", lambda: [(0,)]),
]


def test_the_verdict_shows_how_far_an_answer_got(exercise):
    exercise(reference=abs, stages=STAGES)
    assert repr(check("00.x", lambda x: x)).splitlines()[:7] == [
        "Exercise 00.x: wrong",
        "1 of 3 stages passed:",
        "  ✓ positive",
        "  ✗ negative",
        "  ○ zero",
        "The result is -1; it should be 1.",
        "Mind the sign.",
    ]
    assert (verdict := check("00.x", abs)).passed == 3 and verdict.reason.endswith("all 4 cases.")


def test_the_result_is_pictured_unless_the_answer_cannot_make_it(exercise, shell):
    from matplotlib import pyplot

    exercise(reference=abs, stages=STAGES, picture=plot)
    with capture_output() as captured:
        verdicts = [check("00.x", answer) for answer in (abs, lambda x: x, lambda x: 1 / x, None)]
    assert [repr(x.result) for x in verdicts] == ["A line.", "A line.", "None", "None"]
    assert ["image/png" in output.data for output in captured.outputs] == [True, True]
    assert not pyplot.get_fignums()


def prints_its_argument(program, word):
    same(run(program, word).out, word, "The output")


def test_a_program_is_judged_as_it_was_last_edited(exercise, shell, capsys):
    def verdict(cell):
        shell.run_cell_magic("cpp", "--name app", cell)
        return check("00.x", shell.user_ns["app"])

    exercise(takes=["program"], use=prints_its_argument, cases=lambda: [("hello",)])
    start = "#include <cstdio>\nint main(int, char** argv) {\n"
    assert verdict("// not attempted: replace this line").status == "not attempted"
    assert "At line 4" in verdict(start + "  return *(volatile int*)0;\n}").reason
    assert verdict(start + '  std::printf("%s", argv[1]);\n}')
    assert capsys.readouterr().out == ""
    shell.user_ns["app"](12)
    assert capsys.readouterr().out == "12"
    with pytest.raises(CompileError):
        verdict(start)
    assert "the program app did not build" in check("00.x", shell.user_ns["app"]).reason
    assert "--name NAME" in check("00.x", abs).reason


def test_a_file_is_judged_and_its_compile_error_is_the_reason(exercise, shell):
    def use(header):
        run(executable(f'#include "{header.name}"\nint main() {{ return twice(2) - 4; }}'))

    def verdict(cell):
        shell.run_cell_magic("write", "twice.h", cell)
        return check("00.x", "twice.h")

    exercise(takes=["file"], stages=[Stage("it doubles", use=use)])
    assert "There is no twice.h" in check("00.x", "twice.h").reason
    assert verdict("// not attempted: replace this line").status == "not attempted"
    assert "twice.h:1" in verdict("int twice(int x) { return x + y; }").reason
    assert "status 1" in verdict("int twice(int x) { return x + 3; }").reason
    assert verdict("// not attempted: replace this line\nint twice(int x) { return x + x; }")


def test_write_keeps_a_file_that_was_edited_elsewhere(shell):
    for text in ("first", "second"):
        shell.run_cell_magic("write", "'out/my app/CMakeLists.txt'", text)
    assert (file := Path("out/my app/CMakeLists.txt")).read_text() == "second\n"
    file.write_text("mine")
    with pytest.raises(UsageError, match="so it is kept"):
        shell.run_cell_magic("write", "'out/my app/CMakeLists.txt'", "third")
    assert file.read_text() == "mine"


def test_an_empty_module_cell_is_not_attempted(shell):
    cell = "%%cpp_module m\n#include <torch/extension.h>\n// BEGIN SOLUTION\nx\n// END SOLUTION"
    shell.run_cell(answers.blanked(cell)).raise_error()
    assert check("00.centre", shell.user_ns["m"].centre).status == "not attempted"


def test_none_is_not_attempted_beside_a_loaded_module(cpp_module):
    cpp_module("loaded", "", "")
    assert check("00.centre", None).status == "not attempted"
