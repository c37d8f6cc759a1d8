"""A time limit that is the same on a busy machine, and with an empty cache."""

import contextlib
import math
import time
from collections.abc import Iterator
from multiprocessing.sharedctypes import RawValue

import psutil

_READING_SECONDS = 0.25
_AT_WORK = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class Clock:
    """Counts the seconds for which a process and its children compute, or all sleep.

    So a wait for a core or for the disk is free. A fork can move the limit that its parent watches.
    """

    def __init__(self, seconds: float = math.inf) -> None:
        self._used, self._limit = RawValue("d", 0), RawValue("d", seconds)
        self._read_at, self._computed = time.monotonic(), 0.0

    def allow(self, seconds: float) -> None:
        self._limit.value = self._used.value + seconds

    def has_run_out(self, pid: int) -> bool:
        if (elapsed := time.monotonic() - self._read_at) >= _READING_SECONDS:
            computed, at_work = _activity(pid)
            spent = max(computed - self._computed, 0)
            self._used.value += min(spent, elapsed) if at_work else elapsed
            self._read_at, self._computed = self._read_at + elapsed, computed
        return bool(self._used.value >= self._limit.value)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        left = self._limit.value - self._used.value
        self.allow(math.inf)
        try:
            yield
        finally:
            self.allow(left)


own = Clock()  # the one that this process is held to, which `child.in_fork` sets


def _activity(pid: int) -> tuple[float, bool]:
    """The processor time of a process and its children, and whether any thread wants more."""
    computed, at_work = 0.0, False
    with contextlib.suppress(psutil.Error):
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):  # it may end at any moment
                computed += sum(process.cpu_times()[:4])
                threads = [x.id for x in process.threads()] if psutil.LINUX else [process.pid]
                at_work = at_work or any(psutil.Process(x).status() in _AT_WORK for x in threads)
    return computed, at_work
