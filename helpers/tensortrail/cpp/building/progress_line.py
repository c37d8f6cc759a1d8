"""Show that a long build is still going."""

import contextlib
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator

# Such lines depend on what is cached, so they are not part of a lesson's stored output.
LINES = re.compile(r"^(Compiling .*, once only|This build is slow, because) .*\n", re.MULTILINE)

_SECONDS_PER_DOT = 2


class _Line:
    def __init__(self, label: str) -> None:
        self.last: float | None = None
        self._label, self._lock = label, threading.Lock()

    def tick(self) -> None:
        with self._lock:
            if self.last is None or time.monotonic() - self.last >= _SECONDS_PER_DOT:
                text = f"{self._label} " if self.last is None else "."
                print(text, end="", file=sys.stderr, flush=True)
                self.last = time.monotonic()


_open: list[_Line] = []


@contextlib.contextmanager
def shown(label: str) -> Iterator[Callable[[], None]]:
    """A function to call while working, which prints `label` and then dots.

    Work inside another such block, on any thread, shares that block's line.
    """
    if _open:
        yield _open[0].tick
        return
    _open.append(line := _Line(label))
    try:
        yield line.tick
    finally:
        _open.clear()
        if line.last is not None:
            print(file=sys.stderr, flush=True)
