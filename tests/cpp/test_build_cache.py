"""A cell never runs stale code, and a build leaves nothing behind."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tensortrail import CompileError, SetupError
from tensortrail.cpp.building import build, cache, toolchain

pytestmark = pytest.mark.any_torch

PRINT_VALUE = '#include <cstdio>\n#include "value.h"\nint main() { printf("%d", VALUE); }'
CALL_VALUE = '#include <cstdio>\nint value();\nint main() { printf("%d", value()); }'


def edit_invisibly(path, text):
    """Keep the size and the time, as a fast editor or a coarse clock might."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_unchanged_cell_is_not_built_again(shell, monkeypatch):
    first = build.program("int main() {}", "").build()
    monkeypatch.setattr(toolchain.Toolchain, "call", None)
    assert build.program("int main() {}", "").build() == first


def test_a_build_for_this_processor_is_not_run_on_another_machine(shell, monkeypatch):
    def builds():
        return [build.program("int main() {}", "", [x]).build() for x in ("-O2", "-march=native")]

    portable, native = builds()
    assert builds() == [portable, native]
    system, node, *rest = os.uname()
    monkeypatch.setattr(os, "uname", lambda: os.uname_result([system, f"{node}-2", *rest]))
    assert builds()[0] == portable and builds()[1] != native


def test_an_edit_to_a_nested_local_header_takes_effect(cpp):
    Path("value.h").write_text('#include "in ner.h"')
    Path("in ner.h").write_text("#define VALUE 1")
    assert cpp(PRINT_VALUE).out == "1"
    edit_invisibly(Path("in ner.h"), "#define VALUE 2")
    assert cpp(PRINT_VALUE).out == "2"
    Path("in ner.h").unlink()
    with pytest.raises(CompileError, match="in ner.h"):
        cpp(PRINT_VALUE)


def test_a_new_header_that_hides_the_old_one_takes_effect(cpp):
    Path("inc").mkdir()
    Path("inc/value.h").write_text("#define VALUE 1")
    assert cpp(PRINT_VALUE, '--flags "-I inc"').out == "1"
    Path("value.h").write_text("#define VALUE 2")
    assert cpp(PRINT_VALUE, '--flags "-I inc"').out == "2"


def test_edits_to_other_sources_and_libraries_take_effect(cpp):
    Path("value.cpp").write_text('#include "value.h"\nint value() { return VALUE; }')
    for value in "12":
        Path("value.h").write_text(f"#define VALUE {value}")
        assert cpp(CALL_VALUE, "--flags value.cpp").out == value
        subprocess.run([toolchain.current().compiler, "-fPIC", "-c", "value.cpp"], check=True)
        subprocess.run(["ar", "rcs", "libvalue.a", "value.o"], check=True)
        assert cpp(CALL_VALUE, '--flags "-L. -lvalue"').out == value


def test_a_changed_compiler_takes_effect(cpp, monkeypatch, empty_cache):
    Path("value.h").touch()
    real = toolchain.current().compiler
    monkeypatch.setenv("TENSORTRAIL_CXX", "./cxx")
    for value in "12":
        Path("cxx").write_text(f'#!/bin/sh\nexec "{real}" -DVALUE={value} "$@"\n')
        Path("cxx").chmod(0o755)
        assert cpp(PRINT_VALUE).out == value


def test_a_changed_torch_takes_effect(cpp, empty_cache, tiny_torch):
    header, library = tiny_torch
    cell = "#include <torch/torch.h>\n#include <cstdio>\nint main() { putchar(version()); }"
    first = cpp(cell)
    assert first.out == "1" and "Compiling <torch/torch.h>" in first.err
    edit_invisibly(header, "#pragma once\ninline char version() { return '2'; }")
    assert cpp(cell).out == "2"
    assert cpp(cell).err == ""
    library.write_text("2")
    assert "Compiling" in cpp(cell).err


@pytest.mark.parametrize(("module", "name"), [(cache, "VERSION"), (build, "_MAKER")])
def test_an_updated_helper_builds_again(shell, empty_cache, monkeypatch, module, name):
    first = build.program("int main() {}", "").build()
    monkeypatch.setattr(module, name, "another")
    assert build.program("int main() {}", "").build().path != first.path


def test_a_file_saved_during_the_build_is_not_trusted(empty_cache, tmp_path):
    header = tmp_path / "a.h"

    def recipe(folder):
        subprocess.run(["sleep", "0.02"], check=True)
        header.write_text("saved while the compiler ran")
        return [str(header)]

    assert cache.entry("key", recipe) != cache.entry("key", lambda folder: [str(header)])


def test_a_failed_build_leaves_nothing(cpp, empty_cache):
    cpp("int main() {}")
    before = set(empty_cache.glob("*/*"))
    with pytest.raises(CompileError):
        cpp("int main() { oops; }")
    assert [path.parent.name for path in set(empty_cache.glob("*/*")) - before] == ["logs"]


BUILDER = """
import os, sys, time
from tensortrail.cpp.building import cache
def recipe(folder):
    (folder / "half").touch()
    print("building", flush=True)
    time.sleep(float(sys.argv[1]))
    return []
print(cache.entry("key", recipe).name)
"""


def builder(seconds):
    return subprocess.Popen([sys.executable, "-c", BUILDER, seconds], stdout=subprocess.PIPE)


def test_a_killed_build_is_cleared_by_the_next(empty_cache):
    with builder("60") as process:
        process.stdout.readline()
        process.kill()
    cache.entry("another key", lambda folder: [])
    assert list(empty_cache.glob("staging/*")) == []
    assert not (cache.entry("key", lambda folder: []) / "half").exists()


def test_processes_that_want_the_same_entry_cause_one_build(empty_cache):
    outputs = [process.communicate()[0].split() for process in [builder("1") for _ in range(6)]]
    assert sum(b"building" in output for output in outputs) == 1
    assert len({output[-1] for output in outputs}) == 1


def test_thirty_processes_that_want_the_same_cell_cause_one_build(empty_cache, tmp_path):
    toolchain.current()  # so that the forked processes need not each import torch
    cell = "int main() { return 30; }"
    context = multiprocessing.get_context("fork")
    together, compilations = context.Barrier(30), context.Value("i", 0)
    real = toolchain.Toolchain.call

    def counted(tools, arguments, *more):
        with compilations.get_lock():
            compilations.value += any(word.endswith("source.cpp") for word in arguments)
        return real(tools, arguments, *more)

    def learner():
        toolchain.Toolchain.call = counted
        together.wait()
        os._exit(subprocess.run([build.program(cell, cell).build().path]).returncode)

    processes = [context.Process(target=learner) for _ in range(30)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [30] * 30
    assert compilations.value == 1


def test_the_least_recently_used_entries_go_at_the_limit(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 2500)

    def kilobyte(folder):
        (folder / "data").write_bytes(bytes(1000))
        return []

    a, b = cache.entry("a", kilobyte), cache.entry("b", kilobyte)
    os.utime(a, (1, 1))
    os.utime(b, (2, 2))
    assert cache.entry("a", kilobyte) == a
    c = cache.entry("c", kilobyte)
    assert set(empty_cache.glob("builds/*")) == {a, c}


def test_the_shared_cache_is_read_but_never_written(empty_cache, monkeypatch, tmp_path):
    warmed = cache.entry("key", lambda folder: [])
    monkeypatch.setenv("TENSORTRAIL_SHARED_CACHE", str(empty_cache))
    monkeypatch.setenv("TENSORTRAIL_CACHE", str(tmp_path / "own"))
    assert cache.entry("key", None) == warmed
    assert cache.entry("new", lambda folder: []).is_relative_to(tmp_path / "own")


def test_the_default_cache_is_private(monkeypatch, tmp_path):
    monkeypatch.delenv("TENSORTRAIL_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.entry("key", lambda folder: [])
    assert (tmp_path / "tensortrail").stat().st_mode & 0o077 == 0


def test_an_unusable_cache_says_what_to_do(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TENSORTRAIL_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(SetupError, match="Set TENSORTRAIL_CACHE"):
        cache.entry("key", lambda folder: [])
