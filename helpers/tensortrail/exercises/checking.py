"""check(): judge a Python answer here, and a C++ answer in a worker process."""

import ast
import dataclasses
import re
import sys
from types import FrameType, ModuleType
from typing import Any

from ..cpp import modules
from . import spec, worker
from .judge import judge
from .printed import Printed
from .verdict import Verdict

_outdated: dict[str, object] = {}  # Python definitions whose last edit was a syntax error


def check(exercise_id: str, answer: Any) -> Verdict:
    """Try `answer`, a function, on the exercise's cases. A wrong answer never raises."""
    verdict = _verdict(spec.find(exercise_id), modules.newest(answer))
    if _would_be_dropped(sys._getframe(1)):
        sys.modules["IPython"].display.display(verdict)
    return verdict


def note_failed_edit(shell: Any, result: Any) -> None:
    """A cell with a syntax error defines nothing, so its names still mean the old code."""
    if result and result.error_before_exec:
        for name in re.findall(r"^(?:def|class)\s+(\w+)", result.info.raw_cell, re.MULTILINE):
            _outdated[name] = shell.user_ns.get(name)


def _verdict(listing: spec.Listing, answer: Any) -> Verdict:
    if answer is None or answer is Ellipsis:
        return Verdict(listing.id, spec.NOT_ATTEMPTED)
    if isinstance(answer, modules.Unbuilt):
        return Verdict(listing.id, "wrong", repr(answer))
    if name := next((name for name, old in _outdated.items() if old is answer), None):
        reason = f"The last edit of {name} has a syntax error. Fix that cell, and run it."
        return Verdict(listing.id, "wrong", reason)
    if not callable(answer):
        given = "its module" if isinstance(answer, ModuleType) else "the result of calling it"
        return Verdict(listing.id, "wrong", f"Give check the function itself, not {given}.")
    if place := modules.locate(answer):
        return worker.judge_apart(listing.id, *place)
    if listing.exercise.cpp:
        reason = "This exercise is in C++: give check a function of a %%cpp_module."
        return Verdict(listing.id, "wrong", reason)
    with (printed := Printed()).from_python():
        verdict = judge(listing, answer, printed.restart)
    return dataclasses.replace(verdict, printed=printed.text()) if verdict.case else verdict


def _would_be_dropped(caller: FrameType) -> bool:
    """Whether the call is a statement of its own, and not the last, which a notebook displays."""
    import executing

    if "IPython" not in sys.modules or not sys.modules["IPython"].get_ipython():
        return False
    called = executing.Source.executing(caller)
    statement = getattr(called.node, "parent", None)
    if not isinstance(statement, ast.Expr):
        return False
    silenced = called.source.text.rstrip().endswith(";")
    return silenced or statement is not getattr(called.source.tree, "body", [None])[-1]
