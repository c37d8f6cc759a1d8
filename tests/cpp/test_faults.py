"""A run-time fault names the cell's line, and nothing that a program does runs away."""

import pytest

from tensortrail import RunError
from tensortrail.system import child

pytestmark = pytest.mark.any_torch


@pytest.mark.parametrize(
    ("statement", "line", "words"),
    [
        ('throw std::runtime_error("mine");', "", "nothing caught std::runtime_error"),
        ('TORCH_CHECK(n < 0, "needs a negative");', "", "needs a negative"),
        ("torch::ones({2}).view({3});", "", "is invalid for input"),
        ("torch::empty({1L << 50});", "", "can't allocate memory"),
        ("*(volatile int*)0 = 1;", "", "Add --sanitize"),
        ("std::cout << 7 / (n - 1);", "", "SIGFPE"),
        ("for (;;) {}", "--timeout 4", "timed out"),
        ("for (;;) torch::ones({1 << 22}).unsafeReleaseTensorImpl();", "--memory 0.6", "0.6 GB"),
    ],
)
def test_the_fault_quotes_its_line_and_has_no_frames(cpp, capsys, statement, line, words):
    with pytest.raises(RunError, match=words) as caught:
        cpp(f"void fail(int n) {{\n  {statement}\n}}\nfail(argc);", line)
    said = str(caught.value) + capsys.readouterr().err
    assert f"\nAt line 3\n    3 |   {statement}" in said
    assert "frame #" not in said and len(said) < 600


def test_endless_recursion_names_its_line(cpp):
    with pytest.raises(RunError, match="SIGSEGV.*\nAt line 3"):
        cpp("\nint deeper(int n) { return deeper(n) + 1; }\nint main() { return deeper(1); }")


def test_long_output_keeps_its_start_and_end_and_the_program_goes_on(cpp, shell):
    cell = 'std::cout << "start\\n" << torch::zeros({3, 600, 512}) << "\\nend";\nint done = 1;'
    said = cpp(cell, "--out done").out
    assert said.startswith("start\n") and said.endswith("]\nend") and shell.user_ns["done"] == 1
    assert "characters left out" in said and len(said) < 36_000


def test_slow_but_endless_output_is_stopped(cpp, monkeypatch):
    monkeypatch.setattr(child, "_FLOOD_SECONDS", 1)
    with pytest.raises(RunError, match="would not stop printing.*\nAt line 3"):
        cpp('#include <cstdio>\nint main() { for (;;) printf("sixteen letters "); }')
