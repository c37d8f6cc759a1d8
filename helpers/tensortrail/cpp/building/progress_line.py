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

_open: list[Callable[[], None]] = []


@contextlib.contextmanager
def shown(label: str) -> Iterator[Callable[[], None]]:
    """A function to call while working, which prints `label` and then dots.

    Work inside another such block, on any thread, shares that block's line.
    """
    lock, printed_at = threading.Lock(), list[float]()

    def tick() -> None:
        with lock:
            if not printed_at or time.monotonic() - printed_at[-1] >= _SECONDS_PER_DOT:
                print("." if printed_at else f"{label} ", end="", file=sys.stderr, flush=True)
                printed_at.append(time.monotonic())

    _open.append(tick)
    try:
        yield _open[0]
    finally:
        _open.remove(tick)
        if printed_at:
            print(file=sys.stderr, flush=True)
