"""Cut long output short, keeping its start and its end."""

HEAD, TAIL = 30_000, 5_000  # characters


def gap(count: int) -> str:
    return f"\n[… {count:,} characters left out …]\n"


class Clipper:
    def __init__(self, head: int = HEAD, tail: int = TAIL) -> None:
        self._room, self._most = head, tail
        self._held, self._tail = 0, ""

    def admit(self, text: str) -> str:
        """The part of `text` to show now."""
        now, later = text[: self._room], text[self._room :]
        self._room -= len(now)
        self._held += len(later)
        self._tail = (self._tail + later)[-self._most :]
        return now

    def rest(self) -> str:
        """What to show when there is no more to come."""
        lost = self._held - len(self._tail)
        return gap(lost) + self._tail if lost else self._tail
