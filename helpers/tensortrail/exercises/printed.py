"""Keep what an answer prints, one case at a time."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from ..system.clipping import Clipper

NEW_CASE = "\x1e"  # in the output itself, where a case begins
VERDICT_REACHED = "\x1d"  # and where the last one ends


class Printed:
    def __init__(self) -> None:
        self._ended = False
        self.restart()

    def restart(self) -> None:
        self._shown, self._clipper = "", Clipper(head=1000, tail=500)

    def add(self, text: str) -> None:
        if self._ended:
            return
        text, end, _ = text.partition(VERDICT_REACHED)
        self._ended = bool(end)
        *earlier, text = text.split(NEW_CASE)
        if earlier:
            self.restart()
        self._shown += self._clipper.admit(text)

    def text(self) -> str:
        return self._shown + self._clipper.rest()

    @contextlib.contextmanager
    def from_python(self) -> Iterator[None]:
        """Copy what Python prints. It still appears, as a debugger's prompt must."""
        stream: Any = sys.stdout
        show = stream.write

        def write(text: str) -> object:
            self.add(text)
            return show(text)

        with contextlib.ExitStack() as undo:
            undo.callback(setattr, stream, "write", show)
            stream.write = write
            yield
