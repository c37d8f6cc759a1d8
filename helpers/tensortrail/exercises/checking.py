"""check(): judge a Python answer here, and a C++ answer in a worker process."""

import ast
import dataclasses
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

from ..cpp import modules
from ..system import folders
from ..workspace import journal
from . import parts, spec, worker
from .judge import judge, with_result
from .printed import Printed
from .verdict import Verdict


def check(exercise_id: str, answer: Any, *more: Any) -> Verdict:
    """Try an answer on the exercise's cases. A wrong answer never raises.

    It is a function, or what the exercise asks for: a module, a program, a file, or several.
    """
    verdict = _verdict(spec.find(exercise_id), [modules.newest(x) for x in (answer, *more)])
    if workspace := folders.workspace_here():
        journal.note_verdict(workspace, verdict.id, verdict.status)
    if "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        from IPython.display import display

        if verdict.result:
            display(verdict.result)
        if _would_be_dropped(sys._getframe(1)):
            display(verdict)
    return verdict


def _verdict(listing: spec.Listing, given: Sequence[Any]) -> Verdict:
    if doubt := next(filter(None, map(parts.doubt_about, given)), None):
        return Verdict(listing.id, "wrong" if doubt.failed else "not checked", doubt.reason)
    # With one part written and another not, the stages say how far it has got.
    if parts.is_blank(given[0]):
        return Verdict(listing.id, spec.NOT_ATTEMPTED)
    if reason := parts.objection(listing.exercise, given):
        return Verdict(listing.id, "wrong", reason)
    given = [parts.portable(part) for part in given]
    if any(isinstance(part, parts.InModule) for part in given):
        return worker.judge_apart(listing, given)
    with (printed := Printed()).from_python():
        verdict = judge(listing, given, lambda _: printed.restart())
    if verdict.status == "wrong":
        verdict = dataclasses.replace(verdict, printed=printed.text())
    return with_result(listing.exercise, given, verdict)


def _would_be_dropped(caller: FrameType) -> bool:
    """Whether the call is a statement of its own, and not the last, which a notebook displays."""
    import executing

    called = executing.Source.executing(caller)
    statement = getattr(called.node, "parent", None)
    if not isinstance(statement, ast.Expr):
        return False
    silenced = called.source.text.rstrip().endswith(";")
    return silenced or statement is not getattr(called.source.tree, "body", [None])[-1]
