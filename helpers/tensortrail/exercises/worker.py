"""Judge a C++ answer in another process, where it may crash or hang.

The worker does its imports once and then only forks, so each answer gets a clean process at once.
It computes nothing itself: a thread pool does not survive a fork.
"""

import contextlib
import ctypes
import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import traceback
from pathlib import Path

from .. import folders
from ..cpp import build, child, faults, modules, toolchain
from ..errors import TensorTrailError
from . import spec
from .judge import judge
from .printed import NEW_CASE, Printed
from .verdict import Verdict

SECONDS_PER_CASE = 10
MOST_MEMORY = 3 * 10**9

_FILLINGS = (0xFB, 0x3D)  # for freed memory: see support/checking.cpp
_FREED = (
    "It reads memory that has already been freed. A pointer, or a tensor from from_blob, has "
    "outlived the vector or the temporary tensor that owned the memory: keep the owner alive, or "
    "copy before it dies."
)


@dataclasses.dataclass(frozen=True)
class _Request:
    folder: Path
    exercise_id: str
    module: str
    path: Path
    function: str
    seconds: int
    memory: int


_lifetime = contextlib.ExitStack()
_worker: subprocess.Popen[bytes] | None = None


def judge_apart(exercise_id: str, module: str, path: Path, function: str) -> Verdict:
    global _worker
    if _worker is None or _worker.poll() is not None:
        _lifetime.close()
        # Without the current folder on its path: a learner's own random.py may be there.
        start = f"import sys; del sys.path[0]; import {__name__} as worker; worker.serve()"
        command = [sys.executable, "-c", start]
        env = {**os.environ, **build.preloading("checking")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        _worker = _lifetime.enter_context(child.supervised(command, env=env, **pipes))
    assert _worker.stdin and _worker.stdout
    with folders.scratch() as folder:
        try:
            request = _Request(
                folder, exercise_id, module, path, function, SECONDS_PER_CASE, MOST_MEMORY
            )
            pickle.dump(request, _worker.stdin)
            _worker.stdin.flush()
            reply = pickle.load(_worker.stdout)
        except BaseException:  # an interrupt, usually: the answer may still be running
            _worker = None
            _lifetime.close()
            raise
    if not isinstance(reply, Verdict):
        raise TensorTrailError(f"The check itself failed:\n{reply}")
    return reply


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if toolchain.has_torch():
        import torch  # noqa: F401

    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(_judge_and_explain(pickle.load(sys.stdin.buffer)), replies)
            replies.flush()


def _judge_and_explain(request: _Request) -> Verdict | str:
    """A mistake that changes with what freed memory is filled with comes from reading it."""
    first, ended = _fork_and_judge(request, _FILLINGS[0])
    if not isinstance(first, Verdict) or first.status != "wrong" or ended.status:
        return first

    def same_with(filling: int) -> bool:
        again, _ = _fork_and_judge(request, filling)
        return isinstance(again, Verdict) and (again.reason, again.case) == (
            first.reason,
            first.case,
        )

    # The last run rules out an answer that differs every time.
    if same_with(_FILLINGS[1]) or not same_with(_FILLINGS[0]):
        return first
    return dataclasses.replace(first, reason=f"{_FREED}\n{first.reason}")


def _fork_and_judge(request: _Request, filling: int) -> tuple[Verdict | str, child.Ending]:
    case, result, trace = (request.folder / name for name in ("case", "result", "trace"))
    case.write_text("")
    result.unlink(missing_ok=True)

    def announce(call: str) -> None:
        if not case.stat().st_size and (
            watch := getattr(ctypes.CDLL(None), "tensortrail_watch", None)
        ):
            watch(bytes(trace), filling)  # only now, or imports would use up its room
        case.write_text(call or " ", encoding="utf-8")
        os.write(1, NEW_CASE.encode())
        signal.alarm(request.seconds)  # by default it kills, even inside a C++ loop

    def attempt() -> None:
        try:
            answer = getattr(modules.load(request.module, request.path), request.function)
            verdict = judge(spec.find(request.exercise_id), answer, announce)
            result.write_bytes(pickle.dumps(verdict))
        except BaseException:
            result.write_bytes(pickle.dumps(traceback.format_exc()))

    printed = Printed()
    ended = child.in_fork(attempt, printed.add, child.Limits(memory=request.memory))
    if ended.status == 0 and result.exists():
        reply: Verdict | str = pickle.loads(result.read_bytes())
    else:
        cell = request.path.with_name("cell.txt").read_text(encoding="utf-8")
        lines = [
            f"Your C++ {_fate(ended, request)}. "
            "It ran in a process of its own, so the kernel is unharmed.",
            faults.place(trace, request.path, cell),
            "To learn more, call the function in a `%%cpp --sanitize` cell."
            * (-ended.status in faults.BAD_POINTER),
        ]
        call = case.read_text(encoding="utf-8")
        reply = Verdict(request.exercise_id, "wrong", "\n".join(filter(None, lines)), call)
        ended.status = ended.status or 1
    if isinstance(reply, Verdict) and reply.case:
        reply = dataclasses.replace(reply, printed=printed.text())
    return reply, ended


def _fate(ended: child.Ending, request: _Request) -> str:
    if ended.passed:
        return f"took more than {request.memory / 1e9:g} GB of memory, and was stopped"
    if ended.status == -signal.SIGALRM and ended.growing:
        return f"was still taking more and more memory after {request.seconds} s, and was stopped"
    if ended.status == -signal.SIGALRM:
        return f"hung: it was still running after {request.seconds} s"
    return (
        faults.describe_signal(-ended.status)
        if ended.status < 0
        else f"called exit({ended.status})"
    )
