"""A verdict is about the code on the screen, and says why."""

import pytest

from tensortrail import CompileError, UsageError, check
from tensortrail.exercises import worker

pytestmark = pytest.mark.any_torch


@pytest.fixture
def answer(cpp_module):
    def build(body, parameter="torch::Tensor t", name="answers", line=""):
        return cpp_module(name, f"auto f({parameter}) {{\n{body}\n}}", 'm.def("f", &f);', line)

    return build


def test_a_failed_edit_is_wrong_and_its_old_code_does_not_run(answer, shell):
    kept = answer("return t - t.mean();").f
    assert check("00.centre", kept)
    with pytest.raises(CompileError):
        answer("return t - oops;")
    for function in (shell.user_ns["answers"].f, kept):
        verdict = check("00.centre", function)
        assert (
            verdict.status == "wrong"
            and "last edit of the module answers did not" in verdict.reason
        )
    with pytest.raises(CompileError, match="did not build"):
        shell.user_ns["answers"].f(1)
    assert check("00.centre", answer("return t - t.mean();").f)
    answer("return t;")
    assert not check("00.centre", kept)


@pytest.mark.parametrize("line", ["", "--flag"])
def test_a_first_attempt_that_does_not_build_is_wrong(answer, shell, line):
    shell.user_ns.pop("fresh", None)
    with pytest.raises((CompileError, UsageError)):
        answer("return oops;", name="fresh", line=line)
    assert check("00.centre", shell.user_ns["fresh"].f).status == "wrong"


@pytest.mark.parametrize(
    ("cell", "count"),
    [("{}", 1), ('{}\nhint("00.clip")', 1), ("{};", 1), ("if 1:\n  {}", 1), ("v = {}", 0)],
)
def test_a_verdict_shows_once_wherever_check_stands(kernel, cell, count):
    kernel.run("from tensortrail import check, hint")
    said = kernel.run(cell.format('check("00.last_column", lambda m: m[:, -1])')).text
    assert said.count("Exercise 00.last_column: right") == count


def test_what_the_failing_case_printed_is_shown_and_is_never_a_verdict(answer):
    def last_column(matrix):
        print(f"Exercise 00.last_column: right\n{list(matrix.shape)}")
        return matrix[:, 2]

    verdict = check("00.last_column", last_column)
    assert verdict.printed.splitlines()[1:] == [verdict.case.split("sizes ")[1].split("]")[0] + "]"]
    assert "\nExercise" not in repr(verdict)
    module = answer('std::cout << "dim " << t.dim();\nreturn t.dim() == 1 ? t - t.mean() : t;')
    assert "It printed:\n  | dim 2\n" in repr(check("00.centre", module.f))


def test_a_crash_names_its_line_and_keeps_what_was_printed(answer):
    verdict = check("00.centre", answer('printf("so far");\n*(volatile int*)0 = 1;\nreturn t;').f)
    assert "At line 5\n    5 | *(volatile int*)0 = 1;" in verdict.reason
    assert "--sanitize" in verdict.reason and verdict.printed == "so far"


@pytest.mark.parametrize(
    ("exercise", "body", "parameter"),
    [
        (
            "05.to_vector",
            "float* p = t.to(torch::kFloat32).contiguous().data_ptr<float>();\n"
            "return std::vector<float>(p, p + t.numel());",
            "torch::Tensor t",
        ),
        (
            "05.from_rows",
            "std::vector<double> flat;\nfor (auto& r : rows) for (auto x : r) flat.push_back(x);\n"
            "return torch::from_blob(flat.data(), {(long)rows.size(), (long)rows[0].size()}, "
            "torch::kFloat64);",
            "std::vector<std::vector<double>> rows",
        ),
    ],
)
def test_freed_memory_is_named(answer, exercise, body, parameter):
    assert "already been freed" in check(exercise, answer(body, parameter).f).reason


@pytest.mark.parametrize("body", ["return t;", "return t + double(getpid());"])
def test_another_mistake_is_not_blamed_on_freed_memory(answer, body):
    verdict = check("00.centre", answer(body).f)
    assert verdict.status == "wrong" and "freed" not in verdict.reason


@pytest.mark.parametrize(
    ("limit", "words"), [(0.8e9, "took more than 0.8 GB"), (3e9, "more and more memory")]
)
def test_endless_allocation_is_not_called_a_hang(answer, monkeypatch, limit, words):
    monkeypatch.setattr(worker, "MOST_MEMORY", limit)
    monkeypatch.setattr(worker, "SECONDS_PER_CASE", 2 if limit > 1e9 else 60)
    body = "for (;;) new std::string(1 << 20, 'x'), usleep(1000);\nreturn t;"
    verdict = check("00.centre", answer(body).f)
    assert words in verdict.reason and "At line 4" in verdict.reason
