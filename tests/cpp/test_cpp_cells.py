"""%%cpp: what a cell means, and how its faults read."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from tensortrail import CompileError, RunError, SetupError, UsageError
from tensortrail.cpp.building import toolchain
from tensortrail.cpp.text import source

pytestmark = pytest.mark.any_torch

PLAIN = "#include <cstdio>\n#include <cstdlib>\n#include <iostream>\n#include <unistd.h>\n"
PRINT_ARGS = PLAIN + (
    'int main(int n, char** v) { for (int i = 1; i < n; ++i) printf("[%s]", v[i]); }'
)


def test_bare_statements_get_torch_and_a_main(cpp):
    assert cpp("std::cout << torch::arange(4).sum().item<int>();") == ("6", "")


def test_a_whole_program_runs_as_written(cpp):
    cell = """// from any manual
#include <torch/script.h>
#include <iostream>
auto main() -> int { std::cout << __LINE__ << torch::ones({2}).sizes(); std::cerr << "e"; }
"""
    cpp(cell)  # no lesson starts with this header alone, so its one-time build is announced here
    assert cpp(cell) == ("5[2]", "e")


def test_bare_statements_may_include_headers_anywhere(cpp):
    Path("twice.h").write_text("inline int twice(int n) { return FACTOR * n; }")
    cell = """int n = 1'000;  /* int main() is only mentioned */
#define FACTOR 2
#if FACTOR
#include "twice.h"  // a comment
#endif
#include <regex>
std::cout << twice(n) << R"(
#include <nothing> int main())" << __LINE__;"""
    assert cpp(cell).out == "2000\n#include <nothing> int main()9"


@pytest.mark.parametrize(
    "cell",
    [
        "int main() {}",
        "int\nmain(int argc, char** argv) try {} catch (...) {}",
        "signed main(void){}",
        "int (main)() {}",
        "#define ENTRY main\nint ENTRY() {}",
        "char c = '\"'; int main() {}",
    ],
)
def test_main_is_recognised(cell):
    assert source.has_main(cell)


@pytest.mark.parametrize(
    "cell", ["// int main() {}", 'puts("int main()");', "int domain(3);", "auto main = [] {};"]
)
def test_main_is_not_imagined(cell):
    assert not source.has_main(cell)


def test_plain_cpp_may_use_names_that_torch_takes(cpp):
    cell = PLAIN + "int torch = 1, c10 = 2, at = 3, LOG = 4;\nint main() { std::cout << at + LOG; }"
    assert cpp(cell).out == "7"


@pytest.mark.long
def test_a_macro_before_the_include_changes_torchs_headers(cpp):
    cell = """#define NDEBUG
#include <c10/util/Exception.h>
#include <torch/torch.h>
int main() { TORCH_INTERNAL_ASSERT_DEBUG_ONLY(false); std::cout << "skipped"; }"""
    assert cpp(cell).out == "skipped"


def test_the_shortcut_adds_no_headers(cpp):
    cell = "#include <torch/torch.h>\nnamespace torch::jit { int load = 5; }\n"
    assert cpp(cell + "int main() { std::cout << torch::jit::load; }").out == "5"


def test_flags_reach_the_compiler(cpp):
    cell = "std::cout << MY_SIZE;\n#ifdef __OPTIMIZE__\nstd::cout << '!';\n#endif"
    assert cpp(cell, '--flags "-DMY_SIZE=3"').out == "3"
    assert cpp(cell, '--flags "-O2" --flags "-D MY_SIZE=4"').out == "4!"


def test_args_are_split_like_a_shell_but_never_reach_one(cpp):
    line = """--args "-v 'é b' ; touch made `touch made` * >made" """
    assert cpp(PRINT_ARGS, line).out == "[-v][é b][;][touch][made][`touch][made`][*][>made]"
    assert not Path("made").exists()


def test_the_option_line_is_expanded_but_the_body_is_not(cpp):
    assert cpp('std::cout << argv[1] << "{n}";', "--args {n}", n=7).out == "7{n}"


def test_the_child_is_told_the_device(cpp, monkeypatch):
    monkeypatch.setenv("TENSORTRAIL_DEVICE", " CPU ")
    assert cpp(PLAIN + 'int main() { std::cout << getenv("TENSORTRAIL_DEVICE"); }').out == "cpu"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--flag -O2", "unrecognized"),
        ("--timeout 0", "positive"),
        ("--timeout nan", "positive"),
        ("--match x", "needs --expect"),
        ("--expect crash", "invalid choice"),
        ('--args "open', "closing quotation"),
        ("--in 2x", "not a variable's name"),
        ("--in never_defined", "no such variable"),
    ],
)
def test_bad_options_are_explained(cpp, line, words):
    with pytest.raises(UsageError, match=words):
        cpp("int x;", line)


def test_a_compile_error_is_the_first_at_the_cells_line_and_repeats(cpp):
    messages = []
    for _ in range(2):
        with pytest.raises(CompileError) as caught:
            cpp("int a = 1;\nauto t = torch::zeroes({2});\nint b = nothing;")
        messages.append(str(caught.value))
    first, quoted, *_, footer = messages[0].splitlines()
    assert first.startswith("line 3: ") and "zeroes" in first
    assert quoted == "    3 | auto t = torch::zeroes({2});"
    assert "nothing" not in messages[0]
    assert "nothing" in Path(footer.removeprefix("Full log: ")).read_text()
    assert messages[1].splitlines()[:-1] == messages[0].splitlines()[:-1]


def test_an_error_inside_a_template_is_traced_to_the_cell(cpp):
    cell = "#include <algorithm>\nstruct S {};\nint main() { S s[2];\nstd::sort(s, s + 2); }"
    with pytest.raises(CompileError, match=r"^line 5, by way of \w+\.h:\d+: "):
        cpp(cell)


def test_a_link_error_names_the_symbol(cpp):
    with pytest.raises(CompileError, match=r"^undefined .*absent\(\)"):
        cpp("int absent();\nint main() { return absent(); }")


def test_a_function_inside_braces_gets_a_remedy(cpp):
    with pytest.raises(CompileError, match="use a lambda"):
        cpp("if (argc) {\nint twice(int n) { return 2 * n; }\n}")


def test_warnings_show_on_cached_runs_too(cpp):
    cell = "[[nodiscard]] int f() { return 1; }\nint main() { f(); }"
    first = cpp(cell).err
    assert first.startswith("Warning, line 3: ignoring return value")
    assert cpp(cell).err == first


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("return 3;", "", "exited with status 3"),
        ("*(volatile int*)0 = 1;", "", "SIGSEGV"),
        ("abort();", "", "SIGABRT"),
        ("for (;;) sleep(1);", "--timeout 0.3", "timed out after 0.3 s"),
        ("close(1); close(2); for (;;) sleep(1);", "--timeout 0.3", "timed out"),
        ("for (;;) std::cout << std::string(9999, 'x');", "", "would not stop printing"),
    ],
)
def test_each_way_to_fail_is_named_and_earlier_output_survives(cpp, capsys, body, line, words):
    cell = PLAIN + 'int main() { std::ios::sync_with_stdio(false); printf("a"); std::cout << "b"; '
    with pytest.raises(RunError, match=words):
        cpp(f"{cell}{body} }}", line)
    printed = capsys.readouterr().out
    assert printed.startswith("ab") and len(printed.rstrip()) <= 1 << 20


def test_an_uncaught_torch_error_is_its_message_without_frames(cpp, capsys):
    with pytest.raises(RunError) as caught:
        cpp("torch::ones({2}).view({3});")
    assert str(caught.value).splitlines() == [
        "The program aborted (SIGABRT): nothing caught c10::Error.",
        "shape '[3]' is invalid for input of size 2",
        "At line 2",
        "    2 | torch::ones({2}).view({3});",
    ]
    assert capsys.readouterr().err == ""


def test_stdin_is_empty(cpp):
    assert cpp(PLAIN + "int main() { std::cout << std::cin.get(); }", "--timeout 5").out == "-1"


def test_bytes_that_are_not_utf8_are_replaced_and_split_characters_are_not(cpp):
    cell = PLAIN + r'int main() { printf("\xff \xc3"); usleep(100000); printf("\xa9"); }'
    assert cpp(cell).out == "\ufffd é"


def test_expect_shows_the_fault_briefly(cpp):
    shown = cpp("int main() { return oops; }", "--expect compile-error --match oops").out
    assert shown.startswith("CompileError, as expected: line 2") and "Full log" not in shown
    shown = cpp(PLAIN + 'int main() { puts("why"); return 2; }', "--expect failure --match why").out
    assert shown == "why\nRunError, as expected: The program exited with status 2.\n"


@pytest.mark.parametrize(
    ("cell", "line", "error", "words"),
    [
        ("int main() {}", "--expect compile-error", CompileError, "built without one"),
        ("int main() {}", "--expect failure", RunError, "ran without one"),
        ("int main() { oops; }", "--expect failure", CompileError, "oops"),
        ("int main() { return 1; }", "--expect failure --match x9", RunError, "not in this fault"),
        ("int main() { oops; } // x9", "--expect compile-error --match zz", CompileError, "not in"),
    ],
)
def test_expect_raises_for_any_other_outcome(cpp, cell, line, error, words):
    with pytest.raises(error, match=words):
        cpp(cell, line)


def test_the_sanitizer_names_the_read_the_free_and_the_allocation(cpp):
    cell = """auto t = torch::ones({4});
float* p = t.data_ptr<float>();
t = torch::Tensor();
std::cout << p[0];"""
    with pytest.raises(RunError) as caught:
        cpp(cell, "--sanitize")
    summary = str(caught.value)
    assert "heap-use-after-free" in summary and len(summary.splitlines()) == 7
    assert re.findall(r"(\w+) at line (\d)", summary) == [
        ("bytes", "5"),
        ("Freed", "4"),
        ("Allocated", "2"),
    ]


def test_a_missing_sanitizer_costs_a_sentence(cpp, monkeypatch, empty_cache):
    wrapper = Path("cxx")
    wrapper.write_text(
        '#!/bin/sh\ncase "$*" in *-fsanitize*) echo "ld: cannot find -lasan" >&2; exit 1;; esac\n'
        f'exec "{toolchain.current().compiler}" "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("TENSORTRAIL_CXX", "./cxx")
    assert "did not run" in cpp("int main() {}", "--sanitize --expect failure").err


def test_a_missing_compiler_says_what_to_do(cpp, monkeypatch):
    monkeypatch.setenv("TENSORTRAIL_CXX", "no-such-c++")
    with pytest.raises(SetupError, match="no-such-c.* apt install g"):
        cpp("int main() {}")
    monkeypatch.delenv("TENSORTRAIL_CXX")
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(SetupError, match="No C.. compiler was found"):
        cpp("int main() {}")


@pytest.mark.slow
def test_gcc_gives_the_same_results(cpp, shell, monkeypatch):
    cell = "auto y = x.t().cumsum(0).t();\nstd::cout << y;"
    x = torch.arange(6.0).view(2, 3)
    usual = cpp(cell, "--in x --out y", x=x).out, shell.user_ns.pop("y").tolist()
    monkeypatch.setenv("TENSORTRAIL_CXX", "g++")
    assert (cpp(cell, "--in x --out y").out, shell.user_ns["y"].tolist()) == usual
    with pytest.raises(CompileError, match=r"^line 3: .*oops"):
        cpp("int main() {\nreturn oops; }")
    with pytest.raises(RunError, match="At line 3"):
        cpp("int main() {\nreturn *(volatile int*)0; }")


def test_a_library_that_is_not_found_gets_a_remedy_from_linker_and_loader(cpp):
    cell = "int value();\nint main() { return value(); }"
    with pytest.raises(CompileError, match="Remedy: .*-LFOLDER"):
        cpp(cell, "--flags -lvalue")
    Path("value.cpp").write_text("int value() { return 0; }")
    compiler = toolchain.current().compiler
    subprocess.run([compiler, "-shared", "-fPIC", "value.cpp", "-o", "libvalue.so"], check=True)
    with pytest.raises(RunError, match="Remedy: .*-rpath"):
        cpp(cell, '--flags "-L. -lvalue"')
    assert cpp(cell, '--flags "-L. -lvalue -Wl,-rpath,."') == ("", "")


def test_a_cell_can_start_a_thread_with_no_flag(cpp):
    cell = """#include <cstdio>
#include <thread>
int main() { std::thread([] { std::puts("from a thread"); }).join(); }"""
    assert cpp(cell).out == "from a thread\n"
