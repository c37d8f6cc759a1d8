"""Judge a C++ answer in another process, where it may crash or hang.

The worker does its imports once and then only forks, so each answer gets a clean process at once.
It computes nothing itself: a thread pool does not survive a fork.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import traceback
from pathlib import Path

from .. import folders
from ..cpp import child, modules, toolchain
from ..errors import TensorTrailError
from . import spec
from .judge import judge
from .verdict import Verdict

SECONDS_PER_CASE = 10

_lifetime = contextlib.ExitStack()
_worker: subprocess.Popen[bytes] | None = None


def judge_apart(exercise_id: str, module: str, path: Path, function: str) -> Verdict:
    global _worker
    if _worker is None or _worker.poll() is not None:
        _lifetime.close()
        # Without the current folder on its path: a learner's own random.py may be there.
        start = f"import sys; del sys.path[0]; import {__name__} as worker; worker.serve()"
        command = [sys.executable, "-c", start]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        _worker = _lifetime.enter_context(child.supervised(command, **pipes))
    assert _worker.stdin and _worker.stdout
    with folders.scratch() as folder:
        try:
            request = folder, exercise_id, module, path, function, SECONDS_PER_CASE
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
            pickle.dump(_fork_and_judge(*pickle.load(sys.stdin.buffer)), replies)
            replies.flush()


def _fork_and_judge(
    folder: Path, exercise_id: str, module: str, path: Path, function: str, seconds: int
) -> Verdict | str:
    case, result = folder / "case", folder / "result"
    case.touch()

    def announce(call: str) -> None:
        case.write_text(call, encoding="utf-8")
        signal.alarm(seconds)  # by default it kills, even inside a C++ loop

    def attempt() -> None:
        try:
            answer = getattr(modules.load(module, path), function)
            result.write_bytes(pickle.dumps(judge(spec.find(exercise_id), answer, announce)))
        except BaseException:
            result.write_bytes(pickle.dumps(traceback.format_exc()))

    with open(os.devnull, "w") as discarded:
        status = child.in_fork(attempt, discarded.fileno())
    if status == 0 and result.exists():
        reply: Verdict | str = pickle.loads(result.read_bytes())
        return reply
    if status == -signal.SIGALRM:
        fate = f"hung: it was still running after {seconds} s"
    else:
        fate = child.describe_signal(-status) if status < 0 else f"called exit({status})"
    reason = f"Your C++ {fate}. It ran in a process of its own, so the kernel is unharmed."
    return Verdict(exercise_id, "wrong", reason, case.read_text(encoding="utf-8"))
