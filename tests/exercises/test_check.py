"""check(), hint() and solution(). lesson_runs.py tries every exercise's own answers."""

import dataclasses
import sys
from types import SimpleNamespace

import pytest
import torch

from tensortrail import UsageError, check, hint, solution
from tensortrail.exercises import spec, worker

pytestmark = pytest.mark.any_torch


def test_a_different_right_answer_passes():
    verdict = check("00.last_column", lambda matrix: matrix.t()[matrix.shape[1] - 1])
    assert verdict and verdict.status == "right"


def blank(matrix):
    raise NotImplementedError


@pytest.mark.parametrize("answer", [None, ..., blank])
def test_blanks_are_not_attempted(answer):
    assert check("00.last_column", answer).status == "not attempted"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda m: None, "is None; it should be a tensor"),
        (lambda m: m[:, -1].tolist(), "of type list"),
        (lambda m: m[:, -1].numpy(), "a NumPy array"),
        (lambda m: m[None, :, -1], "has sizes [1, 2]"),
        (lambda m: m[:, -1].double(), "has dtype torch.float64"),
        (lambda m: m[:, -1].to_sparse(), "has layout"),
        (lambda m: m[:, -1].to("meta"), "has device meta"),
        (lambda m: m[:, 0], "the value 0 at [0]; it should be 2"),
        (lambda m: m[:, 2], "It raised IndexError"),
        (lambda m: (m[:, 0].add_(1), m[:, -1])[1], "After the call, the input"),
        (lambda: 1, "It raised TypeError"),
        (lambda m: sys.exit(1), "It raised SystemExit"),
        (lambda m: m.to(torch.uint16) + m.to(torch.uint16), "It raised"),
        (torch.ones(2), "the function itself"),
    ],
)
def test_a_wrong_answer_is_explained_and_never_raises(answer, words):
    verdict = check("00.last_column", answer)
    assert not verdict and verdict.status == "wrong" and words in verdict.reason


def test_the_smallest_failing_case_is_shown_with_both_pictures():
    verdict = check("00.last_column", lambda matrix: matrix[-1])
    assert verdict.case == "<lambda>(<int64 tensor of sizes [2, 3], values [[0, 1, 2], [3, 4, 5]]>)"
    assert [picture.text.split(":")[0] for picture in verdict.pictures] == ["yours", "expected"]
    assert verdict._repr_html_().count("<img") == 2


def test_an_answers_text_stays_text():
    def answer(matrix):
        raise ValueError("<img src=x>")

    assert "<img" not in check("00.last_column", answer)._repr_html_()


def test_checking_leaves_the_random_sequence_alone():
    state = torch.get_rng_state()
    assert check("00.last_column", lambda matrix: matrix[:, int(torch.rand(())) - 1])
    assert torch.equal(state, torch.get_rng_state())


def test_an_unknown_id_gets_a_suggestion():
    with pytest.raises(UsageError, match="Did you mean 00.last_column"):
        check("00.last_colum", blank)


def test_a_cpp_exercise_wants_cpp():
    assert "in C++" in check("00.centre", lambda t: t - t.mean()).reason


def test_a_cpp_answer_may_crash_hang_or_flood(cpp_module, monkeypatch):
    monkeypatch.setattr(worker, "SECONDS_PER_CASE", 1)
    bodies = {
        "SIGSEGV": "*(volatile int*)0 = 1;",
        "SIGABRT": "abort();",
        "timed out": 'for (;;) std::cout << "flood";',
        "exit": "_Exit(0);",
        "right": "",
    }
    bindings = "".join(
        f'm.def("{name}", [](torch::Tensor t) {{ {body} return t - t.mean(); }});'
        for name, body in bodies.items()
    )
    module = cpp_module("risky", "", bindings)
    for name in list(bodies)[:-1]:
        verdict = check("00.centre", getattr(module, name))
        assert verdict.status == "wrong" and name in verdict.reason and "sizes [3]" in verdict.case
    assert check("00.centre", module.right)


def test_hints_come_one_at_a_time_and_do_not_run_out(shell, capsys):
    counts = []
    for _ in range(3):
        hint("01.flip")
        counts.append(capsys.readouterr().out.count("**Hint"))
    assert counts == [1, 2, 2]


def test_the_solution_is_the_notebooks_with_its_reasoning(shell, capsys):
    solution("00.clip")
    shown = capsys.readouterr().out
    assert "for (auto& n : numbers)" in shown and "another name" in shown
    assert "SOLUTION" not in shown


def test_a_result_that_cannot_be_drawn_is_a_wrong_answer_and_no_error(monkeypatch):
    class Wrapped(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
            with torch._C._DisableTorchDispatch():
                return operator(*args, **kwargs or {})

    listing = spec.find("00.last_column")
    exercise = dataclasses.replace(listing.exercise, memory=True)
    monkeypatch.setattr(spec, "find", lambda _: SimpleNamespace(id=listing.id, exercise=exercise))
    verdict = check("00.last_column", lambda m: torch.Tensor._make_subclass(Wrapped, m[:, -1]))
    assert "an ordinary tensor" in verdict.reason
