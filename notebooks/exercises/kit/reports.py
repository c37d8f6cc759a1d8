"""Read what a test program reports, in lines of the form "@kind words". See report.h.

Four kinds have a fixed meaning. `stage` names the stage that starts, `case` describes the call
that is about to be made, `passed` ends a stage, and `wrong` says why the answer is wrong.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tensortrail.cpp.commands import Ran
from tensortrail.exercises import Mistake, Stage

Said = dict[str, str]

_LINE = re.compile(r"\n@(\w+) (.*)\n")


def say(kind: str, words: object = "") -> None:
    """For a test program in Python."""
    line = str(words).replace("\n", " ")
    print(f"\n@{kind} {line}", flush=True)


def read(output: str) -> Said:
    """The last words of each kind."""
    return dict(_LINE.findall(output))


def by_stage(output: str) -> dict[str, Said]:
    """The same for each stage that began. "printed" has the other output, since its last case."""
    stages: dict[str, Said] = {}
    for part in output.split("\n@stage ")[1:]:
        name, _, rest = part.partition("\n")
        last_case = rest[max(rest.rfind("\n@case "), 0) :]
        stages[name] = read(rest) | {"printed": _LINE.sub("", last_case)}
    return stages


class SharedRun:
    """One run of a test program, which serves several stages. The first of them starts it.

    `start(*files)` builds and runs it. `why_it_stopped(said, ran)` explains a stage that neither
    passed nor said what was wrong.
    """

    def __init__(
        self,
        start: Callable[..., Ran],
        why_it_stopped: Callable[[Said, Ran], str] = lambda _, ran: ran.fault,
    ) -> None:
        self._start, self._why_it_stopped = start, why_it_stopped
        self._names: list[str] = []
        self.said: Said = {}  # in the whole of the latest run

    def stage(self, title: str, name: str = "", note: str = "", **fields: Any) -> Stage:
        """`name` is the program's for it, if that is not `title`. `note` follows a `wrong`."""
        self._names.append(name := name or title)

        def use(*files: Path) -> None:
            if name == self._names[0]:
                self.said = {}
                self._ran = self._start(*files)
                self.said = read(self._ran.out)
            self._judge(by_stage(self._ran.out).get(name, {}), note)

        return Stage(title, use=use, **fields)

    def _judge(self, said: Said, note: str) -> None:
        if "passed" in said and "wrong" not in said:
            return
        print(said.get("printed", ""), end="")
        lines = [said.get("wrong") or self._why_it_stopped(said, self._ran)]
        if said.get("case"):
            lines.append(f"In this call, {said['case']}.")
        if "wrong" in said and note:
            lines.append(note)
        raise Mistake("\n".join(lines))
