"""The cell magics, %%cpp, %%cpp_module, %%cpp_header and %%write."""

import argparse
import contextlib
import functools
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from typing import Any

from ..course import answers
from ..cpp import capture, modules, standalone
from ..cpp.building import build, precompiled, toolchain
from ..cpp.program import Executable, Program
from ..cpp.text import source
from ..devices import choose, practice
from ..draw.picture import show
from ..errors import CellError, CompileError, RunError, UsageError, interruptible
from . import cell_runs, misplaced, options


def register(shell: Any) -> None:
    _put_own_programs_on_the_path()
    for magic in (cpp, cpp_module, cpp_header, write):
        bound = functools.update_wrapper(functools.partial(magic, shell), magic)
        shell.register_magic_function(bound, "cell", magic.__name__)
    if misplaced.repair not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, misplaced.repair)
        shell.events.register("post_run_cell", functools.partial(_after_cell, shell))
        cell_runs.follow(shell)


def _after_cell(shell: Any, result: Any) -> None:
    if not result:
        return
    error, cell = result.error_before_exec or result.error_in_exec, result.info.raw_cell
    if isinstance(error, NameError) and error.name:
        _advise(cell_runs.where_to_get(error.name))
    elif error:
        _advise(misplaced.advice(cell))
    _withdraw(shell, cell_runs.record(getattr(result.info, "cell_id", None), cell, bool(error)))


def _advise(sentence: str) -> None:
    if sentence:
        print(sentence, file=sys.stderr)


def _withdraw(shell: Any, bound: dict[str, str]) -> None:
    """Or those names would go on meaning code that is no longer on the screen."""
    for name, kind in bound.items():
        if kind == "value":
            shell.user_ns.pop(name, None)
        else:
            shell.user_ns[name] = modules.withdraw(modules.Unbuilt(name, kind))


@contextlib.contextmanager
def _binding(shell: Any, magic: str, line: str) -> Iterator[None]:
    """Withdraws as `_after_cell` does, for a magic that is called as a function."""
    try:
        for name in re.findall(r"\{(\w+)", line):  # IPython leaves what it cannot expand
            if name not in shell.user_ns and (advice := cell_runs.where_to_get(name)):
                raise UsageError(advice)
        yield
    except BaseException:
        _withdraw(shell, cell_runs.bound_by_magic(f"%%{magic} {line}"))
        raise


def _put_own_programs_on_the_path() -> None:
    """An editor starts a kernel without activating its environment, where cmake and gdb are."""
    programs = sysconfig.get_path("scripts")
    if programs not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([programs, *os.get_exec_path()])


def cpp(shell: Any, line: str, cell: str) -> None:
    """Build the cell as a C++ program, and run it in a child process.

    %%cpp [--in NAME]... [--out NAME]... [--show NAME]... [--args "..."] [--flags "..."]
          [--sanitize | --sycl] [--timeout SECONDS] [--memory GB] [--save DIR] [--name NAME]
          [--expect compile-error|failure [--match TEXT]]

    The cell is a whole program, or bare statements, which get <torch/torch.h> and a main().
    """
    with _binding(shell, "cpp", line):
        _build_and_run(shell, options.for_program(line), cell)


def _build_and_run(shell: Any, chosen: argparse.Namespace, cell: str) -> None:
    if chosen.name and answers.is_unwritten(cell):
        shell.user_ns[chosen.name] = modules.Unwritten(chosen.name, "program")
        return
    if missing := [name for name in chosen.inputs if name not in shell.user_ns]:
        advice = cell_runs.where_to_get(missing[0]) or "Has the cell that makes it run?"
        raise UsageError(f"--in {missing[0]}: no such variable. {advice}")
    program = Program(
        source.unpasted(cell),
        inputs={name: shell.user_ns[name] for name in chosen.inputs},
        outputs=list(dict.fromkeys([*chosen.outputs, *chosen.shown])),
        args=chosen.args,
        flags=chosen.flags,
        sanitize=chosen.sanitize,
        timeout=chosen.timeout,
        memory=chosen.memory and chosen.memory * 1e9,
        device=str(choose.find()) if toolchain.has_torch() else "cpu",
        backend=practice.link_flags(),
    )
    with _expecting(chosen):
        built = program.compile()
        if built is None:
            return
        _passed(chosen, "compile-error")
        if chosen.name:
            shell.user_ns[chosen.name] = Executable(program, built)
            return
        with contextlib.ExitStack() as saving:
            variables = chosen.save and saving.enter_context(
                standalone.saving(program, built, chosen.save)
            )
            values = program.run(built, variables)
        shell.user_ns.update({name: values[name] for name in chosen.outputs})
        if chosen.shown:
            show(*(values[name] for name in chosen.shown), names=chosen.shown)
        _passed(chosen, "failure")


def cpp_module(shell: Any, line: str, cell: str) -> None:
    """Build the cell as a pybind11 module, and bind it to NAME.

    %%cpp_module NAME [--flags "..."] [--sycl] [--expect compile-error|failure [--match TEXT]]

    The cell holds its own PYBIND11_MODULE(TORCH_EXTENSION_NAME, m). It runs inside the kernel.
    """
    with _binding(shell, "cpp_module", line):
        _build_and_bind(shell, options.for_module(line), source.unpasted(cell))


def _build_and_bind(shell: Any, chosen: argparse.Namespace, cell: str) -> None:
    if answers.is_unwritten(cell):
        shell.user_ns[chosen.name] = modules.withdraw(modules.Unwritten(chosen.name))
        return
    if toolchain.has_torch():
        choose.find()  # the module may name the practice device, which exists only once asked for
    with _expecting(chosen):
        built = build.module(chosen.name, cell, chosen.flags)
        if built.warnings:
            print(built.warnings, end="", file=sys.stderr)
        _passed(chosen, "compile-error")
        capture.follow_cells(shell)
        shell.user_ns[chosen.name] = modules.load(chosen.name, built.path)
        _passed(chosen, "failure")


def cpp_header(_shell: Any, line: str, cell: str) -> None:
    """Write the cell as a header, for later cells to #include, and show its errors now.

    %%cpp_header FILE [--flags "..."] [--sycl] [--expect compile-error [--match TEXT]]
    """
    chosen, cell = options.parser("cpp_header").parse_line(line), source.unpasted(cell)
    cell_runs.write(chosen.file, cell)  # even if it is faulty, so that no older one is used
    usual = [toolchain.SYCL_HEADER] * (toolchain.SYCL_FLAG in chosen.flags)
    usual += [precompiled.TORCH] * toolchain.has_torch()
    text = "".join(f"#include <{name}>\n" for name in usual) + source.whole(cell) + "int main() {}"
    with _expecting(chosen):
        built = build.program(text, cell, [*chosen.flags, f"-I{chosen.file.parent}"])
        if built.warnings:
            print(built.warnings, end="", file=sys.stderr)
        _passed(chosen, "compile-error")


def write(_shell: Any, line: str, cell: str) -> None:
    """Write the cell to a file, but never over one that was made or edited in another way.

    %%write FILE
    """
    cell_runs.write(options.for_file(line), cell)


class _NoFault(Exception):
    pass


def _passed(chosen: argparse.Namespace, fault: str) -> None:
    """Note that the cell has got past the point where `fault` could happen."""
    if chosen.expect == fault:
        raise _NoFault


@contextlib.contextmanager
def _expecting(chosen: argparse.Namespace) -> Iterator[None]:
    """Print the fault that --expect names, and raise for any other outcome."""
    expected = {"compile-error": CompileError, "failure": RunError}.get(chosen.expect)
    try:
        with interruptible("The C++ has been stopped."):
            yield
    except _NoFault:
        assert expected
        outcome = "built" if expected is CompileError else "ran"
        raise expected(f"--expect {chosen.expect}, but the cell {outcome} without one.") from None
    except CellError as error:
        if type(error) is not expected:
            raise
        if chosen.match is not None and chosen.match not in f"{error.brief}\n{error.evidence}":
            raise type(error)(f"--match {chosen.match!r} is not in this fault:\n{error}") from None
        print(f"{type(error).__name__}, as expected: {error.brief}")
