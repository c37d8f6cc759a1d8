"""Build a test program around a learner's C++."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tensortrail import CompileError
from tensortrail.cpp.commands import Ran
from tensortrail.exercises import Executable, Mistake, executable

KIT = Path(__file__).parent
ANSWER = '#include "answer.h"'
CALLS_YOUR_CLASS = "The checker's own program, which calls your class, does not compile."


def flags_for(source: Path) -> list[str]:
    """With these, a program finds the kit's headers, and those beside its source."""
    return [f"-I{KIT.parent}", f"-I{source.parent}", "-ldl"]


def text_of(source: Path, answer: Path | None = None) -> str:
    """The source, in which `#include "answer.h"` stands for the learner's file.

    A macro cannot name that file: the choice of compiled headers reads every #include.
    """
    text = source.read_text("utf-8")
    return text.replace(ANSWER, f'#include "{os.path.relpath(answer)}"') if answer else text


def compiled(text: str, flags: Sequence[str] = (), failure: str = "") -> Executable:
    """Given `failure`, a compile error is a Mistake that starts with those words."""
    try:
        return executable(text, flags)
    except CompileError as error:
        if not failure:
            raise
        raise Mistake(f"{failure}\n{error.brief}") from None


def build(
    source: Path, answer: Path | None = None, flags: Sequence[str] = (), failure: str = ""
) -> Executable:
    """To be built on the compiled headers, `source` must start with the large #include."""
    return compiled(text_of(source, answer), [*flags_for(source), *flags], failure)


def build_without_torch(source: Path, answer: Path, function: str) -> Executable:
    """For a header of standard C++ that defines `function`. Its memory and indices are checked."""
    return _without_torch(answer.read_text("utf-8"), text_of(source), function)


@functools.lru_cache(maxsize=1)
def _without_torch(answer: str, caller: str, function: str) -> Executable:
    if re.search(r'^\s*#\s*include\s*("|<\w+/)', answer, re.MULTILINE):
        raise Mistake("It may include only standard headers, so not torch's or your own.")
    # The answer is first, so that errors keep their line numbers. The rest is pasted, since a
    # program that includes a header of its own is linked to LibTorch, which is slow to load.
    text = "\n".join([answer, text_of(KIT / "capped_memory.h"), caller])
    try:
        return executable(text, ["-D_GLIBCXX_ASSERTIONS"])
    except CompileError as error:
        raise Mistake(
            f"It does not compile without torch: {error.brief}\nIt must include each standard "
            f"header that it uses, and define {function} as given."
        ) from None


def fault_of(ran: Ran, misuse: str) -> str:
    """Why such a program failed, if it did. `misuse` words a failed check of the library's."""
    if "Assertion" in ran.err:
        return misuse + "".join(re.findall(r"\nAt line.*\n.*", ran.fault))
    return ran.fault
