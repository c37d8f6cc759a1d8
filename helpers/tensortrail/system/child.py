"""Run a child process so that it cannot hang, flood or outlive its caller."""

import codecs
import collections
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

from . import clock

Sink = Callable[[str], object]

_POLL_SECONDS = 0.05
_MARK = "TENSORTRAIL_CHILD"
# Output is endless if it passes the first, or the second in each of that many seconds.
_MOST_OUTPUT, _FLOOD_PER_SECOND, _FLOOD_SECONDS = 200 * 10**6, 100_000, 15


@dataclass(frozen=True)
class Limits:
    seconds: float = math.inf  # as a Clock counts them
    memory: float = math.inf  # bytes of its own
    output: bool = False  # whether endless output stops it


_NO_LIMITS = Limits()


@dataclass
class Ending:
    status: int = 0  # negative for a signal, as in subprocess
    passed: str = ""  # the field of Limits that it was stopped for
    growing: bool = False  # its memory was still rising fast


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
    limits: Limits = _NO_LIMITS,
    tick: Callable[[], object] = lambda: None,
    cwd: str | os.PathLike[str] | None = None,
) -> Ending:
    """Run `command` with an empty stdin, passing on its output as it is written."""
    mark = uuid.uuid4().hex
    with supervised(
        command,
        env={**os.environ, **(env or {}), _MARK: mark},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        pipes = _Pipes({process.stdout: stdout, process.stderr: stderr})
        try:
            ending = _watch(process, pipes, limits, clock.Clock(limits.seconds), tick)
        finally:
            _kill_group(process)
            pipes.drain()
            if pipes.open:
                _kill_marked(mark)
        ending.status = process.wait()
    return ending


def in_fork(work: Callable[[], object], output: Sink, limits: Limits) -> Ending:
    """Call `work` in a copy of this process, which may crash."""
    reading, writing = os.pipe()
    timer = clock.Clock(limits.seconds)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
        pid = os.fork()
    if pid == 0:
        try:
            clock.own = timer
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            work()
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        process, pipes = _Fork(pid), _Pipes({pipe: output})
        try:
            ending = _watch(process, pipes, limits, timer, lambda: None)
        finally:
            if process.poll() is None:
                os.kill(pid, signal.SIGKILL)
        ending.status = process.wait()
        pipes.drain()
    return ending


class _Fork:
    """As much of a Popen as `_watch` needs."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def poll(self, options: int = os.WNOHANG) -> int | None:
        if self._status is None and (ended := os.waitpid(self.pid, options))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status

    def wait(self) -> int:
        return self.poll(0) or 0


def _watch(
    process: "subprocess.Popen[bytes] | _Fork",
    pipes: "_Pipes",
    limits: Limits,
    timer: clock.Clock,
    tick: Callable[[], object],
) -> Ending:
    """Pass on its output until it ends, or passes a limit and has had time to say where."""
    ending, deadline, next_look = Ending(), math.inf, time.monotonic() + _POLL_SECONDS
    sizes: collections.deque[int] = collections.deque(maxlen=int(3 / _POLL_SECONDS))
    while process.poll() is None and time.monotonic() < deadline:
        pipes.pump(_POLL_SECONDS if pipes.open else 0.001)
        if ending.passed or (now := time.monotonic()) < next_look:
            continue
        next_look = now + _POLL_SECONDS
        tick()
        with contextlib.suppress(psutil.Error):
            memory = psutil.Process(process.pid).memory_info()
            sizes.extend([memory.rss - getattr(memory, "shared", 0)] * bool(memory.rss))
        passed = {
            "memory": bool(sizes) and sizes[-1] > limits.memory,
            "output": limits.output and pipes.flooded,
            "seconds": timer.has_run_out(process.pid),
        }
        if any(passed.values()) and process.poll() is None:
            ending.passed, deadline = next(filter(passed.get, passed)), now + 1
            os.kill(process.pid, signal.SIGQUIT)
    ending.growing = bool(sizes) and sizes[-1] - sizes[0] > 20 * 10**6
    return ending


class _Pipes:
    """Decodes a child's pipes into their sinks."""

    def __init__(self, sinks: Mapping[Any, Sink]) -> None:
        self._bytes_by_second: collections.Counter[int] = collections.Counter()
        self._selector = selectors.PollSelector()
        for pipe, sink in sinks.items():
            decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
            self._selector.register(pipe, selectors.EVENT_READ, (decoder, sink))

    @property
    def open(self) -> bool:
        return bool(self._selector.get_map())

    @property
    def flooded(self) -> bool:
        counts = self._bytes_by_second.values()
        busy = sum(count > _FLOOD_PER_SECOND for count in counts)
        return sum(counts) > _MOST_OUTPUT or busy > _FLOOD_SECONDS

    def pump(self, wait: float) -> bool:
        """Pass on what is ready, and say whether anything was."""
        ready = self._selector.select(wait)
        for key, _ in ready:
            decoder, sink = key.data
            chunk = os.read(key.fd, 1 << 16)
            if not chunk:
                self._selector.unregister(key.fileobj)
            self._bytes_by_second[int(time.monotonic())] += len(chunk)
            if text := decoder.decode(chunk, final=not chunk):
                sink(text)
        return bool(ready)

    def drain(self) -> None:
        """Pass on what an ended process left. A child that it left may go on writing."""
        deadline = time.monotonic() + 1
        while self.open and self.pump(_POLL_SECONDS) and time.monotonic() < deadline:
            pass


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _kill_marked(mark: str) -> None:
    """End descendants that left the process group: they still carry its environment."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_MARK) == mark:
                process.kill()
