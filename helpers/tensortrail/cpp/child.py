"""Run a child process so that it cannot hang, flood or outlive its caller."""

import codecs
import contextlib
import faulthandler
import math
import os
import resource
import selectors
import signal
import subprocess
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

Sink = Callable[[str], object]

_POLL_SECONDS = 0.05
_MARK = "TENSORTRAIL_CHILD"


@dataclass
class Ending:
    status: int = 0  # negative for a signal, as in subprocess
    timed_out: bool = False
    flooded: bool = False


@contextlib.contextmanager
def supervised(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a process group that ends with this block, or with this process."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        # A killed kernel runs no clean-up, but its pipes close, and that wakes the watchdog.
        watchdog = ["/bin/sh", "-c", 'read line; kill -s KILL -- "-$0"', str(process.pid)]
        with subprocess.Popen(
            watchdog, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        ):
            try:
                yield process
            finally:
                _kill_group(process)


def run(
    command: Sequence[str],
    stdout: Sink,
    stderr: Sink,
    *,
    env: Mapping[str, str] | None = None,
    timeout: float = math.inf,
    output_limit: float = math.inf,
    tick: Callable[[], object] = lambda: None,
) -> Ending:
    """Run `command` with an empty stdin, passing on its output as it is written."""
    mark = uuid.uuid4().hex
    deadline = time.monotonic() + timeout
    ending = Ending()
    with supervised(
        command,
        env={**os.environ, **(env or {}), _MARK: mark},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        pipes = _Pipes({process.stdout: stdout, process.stderr: stderr}, output_limit)
        try:
            while process.poll() is None and not pipes.flooded and not ending.timed_out:
                if pipes.open:
                    pipes.pump(_POLL_SECONDS)
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
                tick()
                ending.timed_out = time.monotonic() > deadline and process.poll() is None
        finally:
            _kill_group(process)
            while pipes.open and not pipes.flooded and pipes.pump(_POLL_SECONDS):
                pass
            if pipes.open:
                _kill_marked(mark)
        ending.status = process.wait()
    ending.flooded = pipes.flooded
    return ending


def in_fork(work: Callable[[], object], output: int) -> int:
    """Call `work` in a copy of this process that may crash, and return the copy's status."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
        pid = os.fork()
    if pid == 0:
        try:
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def describe_signal(number: int) -> str:
    """Finish the sentence 'The program ...' for a fatal signal."""
    meanings: dict[int, str] = {
        signal.SIGSEGV: "crashed (SIGSEGV): it touched memory that it does not own",
        signal.SIGBUS: "crashed (SIGBUS): it touched memory that it does not own",
        signal.SIGABRT: "aborted (SIGABRT)",
        signal.SIGFPE: "crashed (SIGFPE), most likely by dividing an integer by zero",
        signal.SIGILL: "crashed (SIGILL), perhaps at the end of a function with no return",
        signal.SIGKILL: "was killed (SIGKILL), perhaps for using too much memory",
    }
    return meanings.get(number, f"was ended by signal {number} ({signal.strsignal(number)})")


class _Pipes:
    """Decodes a child's pipes into their sinks, up to a shared number of bytes."""

    def __init__(self, sinks: Mapping[Any, Sink], limit: float) -> None:
        self._room = limit
        self._selector = selectors.PollSelector()
        for pipe, sink in sinks.items():
            decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
            self._selector.register(pipe, selectors.EVENT_READ, (decoder, sink))

    @property
    def open(self) -> bool:
        return bool(self._selector.get_map())

    @property
    def flooded(self) -> bool:
        return self._room < 0

    def pump(self, wait: float) -> bool:
        """Pass on what is ready, and say whether anything was."""
        ready = self._selector.select(wait)
        for key, _ in ready:
            decoder, sink = key.data
            chunk = os.read(key.fd, 1 << 16)
            if not chunk:
                self._selector.unregister(key.fileobj)
            allowed = chunk[: int(max(0, min(len(chunk), self._room)))]
            self._room -= len(chunk)
            if text := decoder.decode(allowed, final=not chunk):
                sink(text)
        return bool(ready)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _kill_marked(mark: str) -> None:
    """End descendants that left the process group: they still carry its environment."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_MARK) == mark:
                process.kill()
