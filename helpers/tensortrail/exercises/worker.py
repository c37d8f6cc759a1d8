"""Judge a C++ answer in another process, where it may crash or hang.

The worker does its imports once and then only forks, so each answer gets a clean process at once.
It computes nothing itself: a thread pool does not survive a fork.
"""

import contextlib
import ctypes
import dataclasses
import importlib
import math
import os
import pickle
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, NamedTuple

from ..course.status import Status
from ..cpp.building import build, toolchain
from ..cpp.explaining import faults, remedies
from ..errors import TensorTrailError, interruptible
from ..system import child, clock, folders
from ..system.child import Ending
from ..system.lazy import shell
from . import spec
from .judge import judge, with_result
from .parts import InModule
from .printed import NEW_CASE, VERDICT_REACHED, Printed
from .verdict import Verdict

SECONDS_PER_CASE = 10
MOST_MEMORY = 3 * 10**9

_SECONDS_TO_DRAW = 20
_FILLINGS = (0xFB, 0x3D)  # for freed memory: see support/checking.cpp
_FREED = remedies.table("sanitizer")["freed"]["notice"].replace("\n", " ")


class _Request(NamedTuple):
    folder: Path
    listing: spec.Listing
    parts: Sequence[Any]
    cwd: Path
    limits: child.Limits


_lifetime = contextlib.ExitStack()
_worker: Popen[bytes] | None = None


def started() -> Any:
    global _worker
    if _worker is None or _worker.poll() is not None:
        _lifetime.close()
        env = {**os.environ, "MPLBACKEND": "agg", **build.preloading("checking")}
        process = child.supervised(child.python(serve), env=env, stdin=PIPE, stdout=PIPE)
        _worker = _lifetime.enter_context(process)
    return _worker


def expect_a_check(info: Any) -> None:
    """Before a cell runs: the worker can import torch while a lesson's module is being built."""
    if info.raw_cell.startswith("%%cpp_module") and "check" in shell().user_ns:
        with contextlib.suppress(TensorTrailError):  # that build will explain
            started()


@interruptible("The check has been stopped.")
def judge_apart(listing: spec.Listing, parts: Sequence[Any]) -> Verdict:
    worker = started()
    with folders.scratch() as folder:
        try:
            limits = child.Limits(listing.exercise.seconds or SECONDS_PER_CASE, MOST_MEMORY)
            pickle.dump(_Request(folder, listing, parts, Path.cwd(), limits), worker.stdin)
            worker.stdin.flush()
            reply = pickle.load(worker.stdout)
        except BaseException:  # an interrupt, usually: the answer may still be running
            _lifetime.close()
            raise
    if not isinstance(reply, Verdict):
        raise TensorTrailError(f"The check itself failed:\n{reply}")
    return reply


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if toolchain.has_torch():
        importlib.import_module("torch")
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(_judge_and_explain(pickle.load(sys.stdin.buffer)), replies)
            replies.flush()


def _judge_and_explain(request: _Request) -> Verdict | str:
    """A mistake that changes with what freed memory is filled with comes from reading it."""
    first, ended = _fork_and_judge(request, _FILLINGS[0], draw=True)
    if not isinstance(first, Verdict) or first.status != Status.WRONG or ended.status:
        return first

    def same_with(filling: int) -> bool:
        again, ended = _fork_and_judge(request, filling, draw=False)
        if ended.passed or not isinstance(again, Verdict):  # which shows nothing about memory
            return filling != _FILLINGS[0]
        return (again.reason, again.case) == (first.reason, first.case)

    # The last run rules out an answer that differs every time.
    if same_with(_FILLINGS[1]) or not same_with(_FILLINGS[0]):
        return first
    return dataclasses.replace(first, reason=f"{_FREED}\n{first.reason}")


def _fork_and_judge(request: _Request, filling: int, draw: bool) -> tuple[Verdict | str, Ending]:
    case, result, trace = (request.folder / name for name in ("case", "result", "trace"))
    case.unlink(missing_ok=True)
    result.unlink(missing_ok=True)

    def announce(so_far: Verdict) -> None:
        if not case.exists() and (watch := getattr(ctypes.CDLL(None), "tensortrail_watch", None)):
            watch(bytes(trace), filling)  # only now, or imports would use up its room
        case.write_bytes(pickle.dumps(so_far))
        os.write(1, NEW_CASE.encode())
        clock.own.allow(request.limits.seconds)

    def attempt() -> None:
        clock.own.allow(math.inf)  # until the first case
        try:
            os.chdir(request.cwd)
            parts = [x.load() if isinstance(x, InModule) else x for x in request.parts]
            verdict = judge(listing := request.listing, parts, announce)
            result.write_bytes(pickle.dumps(verdict))  # it stands, even if the picture crashes
            if draw:
                os.write(1, VERDICT_REACHED.encode())
                clock.own.allow(request.limits.seconds + _SECONDS_TO_DRAW)
                result.write_bytes(pickle.dumps(with_result(listing.exercise, parts, verdict)))
        except BaseException:
            result.write_bytes(pickle.dumps(traceback.format_exc()))

    printed = Printed()
    ended = child.in_fork(attempt, printed.add, request.limits)
    reply: Verdict | str = pickle.loads(result.read_bytes()) if result.exists() else ""
    if not result.exists() or (ended.status and reply):  # a crash in the picture undoes "right"
        so_far = Verdict(request.listing.id, Status.WRONG)
        so_far = pickle.loads(case.read_bytes()) if case.exists() else so_far
        reply = dataclasses.replace(so_far, reason=_crash(ended, request, trace))
        ended.status = ended.status or 1
    return reply.with_printed(printed.text()) if isinstance(reply, Verdict) else reply, ended


def _crash(ended: Ending, request: _Request, trace: Path) -> str:
    lines = [f"Your C++ {ended}. It ran in a process of its own, so your notebook is unharmed."]
    for path in {part.path for part in request.parts if isinstance(part, InModule)}:
        lines.append(faults.place(trace, path))
    if -ended.status in faults.BAD_POINTER:
        lines.append("To learn more, add `--sanitize` to its cell, and call the function yourself.")
    return "\n".join(filter(None, lines))
