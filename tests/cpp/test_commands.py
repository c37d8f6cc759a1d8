"""run(): a failed command is reported by its first real error."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tensortrail import CompileError, RunError, SetupError, run
from tensortrail.exercises import executable

AS_IN_A_KERNEL = {"CLICOLOR_FORCE": 1, "FORCE_COLOR": 1}
PROJECT = "cmake_minimum_required(VERSION 3.18)\nproject(app CXX)\nadd_executable(app main.cpp)\n"


def build(cmake, program):
    Path("app").mkdir()
    Path("app/CMakeLists.txt").write_text(cmake)
    Path("app/main.cpp").write_text(program)
    run("cmake", "-S", "app", "-B", "build", "-G", "Ninja", env=AS_IN_A_KERNEL)
    run("cmake", "--build", "build", env=AS_IN_A_KERNEL)


def test_a_compile_error_starts_with_its_file_and_quotes_its_line(shell):
    with pytest.raises(CompileError) as caught:
        build(PROJECT, "int main() {\n  return missing;\n}\n")
    first, quoted, caret = caught.value.brief.splitlines()
    assert first.startswith("app/main.cpp:2: ") and quoted == "    2 |   return missing;"
    assert caret == "      |          ^"


@pytest.mark.parametrize(
    ("cmake", "program", "start"),
    [
        (PROJECT + "add_exe(x)\n", "", r"CMake Error at CMakeLists.txt:4 \(add_exe\):\n +Unknown"),
        (PROJECT, "int absent();\nint main() { return absent(); }\n", "undefined .*absent"),
    ],
)
def test_cmakes_and_the_linkers_errors_come_first(shell, cmake, program, start):
    with pytest.raises(CompileError, match=f"^{start}"):
        build(cmake, program)


@pytest.fixture(params=["g++", "clang++ -fuse-ld=lld"])
def fault_of(shell, request):
    compiler = request.param.split()
    if not shutil.which(compiler[0]):
        pytest.skip(f"there is no {compiler[0]}")

    def compile(*flags, **files):
        for name, text in files.items():
            Path(f"{name}.cpp").write_text(text)
        paths = [Path(f"{name}.cpp").absolute() for name in files]
        return run(*compiler, *flags, *paths, check=False).fault.splitlines()

    return compile


def test_a_link_error_names_the_file_and_with_debug_information_the_line(fault_of):
    main = "int absent();\nint main() {\n  return absent();\n}\n"
    first, *place, remedy = fault_of(main=main)
    assert re.match("undefined .*absent", first) and place == ["In main.cpp"]
    assert fault_of("-g", main=main)[1:] == ["At main.cpp:3", "    3 |   return absent();", remedy]
    assert remedy.startswith("Remedy: It is declared, but")


@pytest.mark.parametrize(
    ("main", "remedy"),
    [
        ("int main(int n, char**) {\n  return [] { return n; }();\n}", "Remedy: Capture it: [n]"),
        ("int main() {\n  bool on = True;\n}", "Remedy: Write true and false."),
        ("int main() { return f(); }\nint f() { return 0; }", "Remedy: C++ reads from the top."),
    ],
)
def test_a_compile_error_gets_the_remedy_that_a_cell_would(fault_of, main, remedy):
    assert any(line.startswith(remedy) for line in fault_of(main=main))


def test_a_programs_exception_gets_a_remedy_but_no_option_of_a_cell(shell):
    throws = '#include <stdexcept>\nint main() { throw std::runtime_error("WORDS"); }'
    ran = run(executable(throws.replace("WORDS", "Expected Tensor but got Tuple")), check=False)
    assert re.search(r"(?s)SIGABRT.*At line 3.*\nRemedy: .*toTupleRef", ran.fault)
    ran = run(executable("int main() { return *(volatile int*)0; }"), check=False)
    assert "SIGSEGV" in ran.fault and "--sanitize" not in ran.fault


def test_the_loaders_missing_symbol_is_demangled(shell):
    said = "./app: symbol lookup error: ./app: undefined symbol: _ZN4mine5valueEi"
    ran = run("sh", "-c", 'echo "$0" >&2; exit 127', said, check=False)
    assert "undefined symbol: mine::value(int)\nRemedy: " in ran.fault


def test_a_second_definition_names_both_files(fault_of):
    lines = fault_of("-g", main="\nint f() { return 1; }\nint main() {}", b="int f() { return 2; }")
    assert {line for line in lines if line.startswith("At ")} == {"At main.cpp:2", "At b.cpp:1"}


@pytest.mark.parametrize(
    ("main", "line"),
    [
        ("#include <algorithm>\nstruct S {} s[2];\nint main() { std::sort(s, s + 2); }", 3),
        ("\n#include <bits/byteswap.h>\nint main() {}", 2),
    ],
)
def test_an_error_inside_a_librarys_header_is_traced_to_the_authors_line(fault_of, main, line):
    first, quoted = fault_of(main=main)
    assert re.match(rf"main.cpp:{line}, by way of [\w.+]+:\d+: ", first)
    assert quoted == f"    {line} | {main.splitlines()[line - 1]}"


def test_the_loaders_error_is_not_taken_for_the_linkers(shell):
    said = "./app: symbol lookup error: ./app: undefined symbol: f"
    with pytest.raises(RunError, match=f"status 127.\n{said}"):
        run("sh", "-c", 'echo "$0" >&2; exit 127', said)


def test_a_python_error_names_the_scripts_own_line(shell):
    Path("script.py").write_text("import json\njson.loads('{')\n")
    ran = run(sys.executable, "script.py", check=False)
    assert ran.status == 1
    assert ran.fault.splitlines()[1].startswith("script.py:2: json.decoder.JSONDecodeError")


def test_arguments_stay_text_and_variables_are_added(shell):
    Path("inner").mkdir()
    script = "import os, sys; print(sys.argv[1:], os.environ['N'], os.path.basename(os.getcwd()))"
    ran = run(sys.executable, "-c", script, "$HOME; *", 2, env={"N": 3}, cwd="inner")
    assert (repr(ran), ran.fault) == ("['$HOME; *', '2'] 3 inner", "")


def test_a_hang_and_a_missing_program_are_named(shell):
    with pytest.raises(RunError, match="timed out after 0.2 s"):
        run("sleep", 60, timeout=0.2)
    with pytest.raises(SetupError, match="Cannot run no-such-program"):
        run("no-such-program")
