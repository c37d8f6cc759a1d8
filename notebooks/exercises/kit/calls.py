"""Have a test program call the answer, and learn how each call ended. See calls.h."""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch

from tensortrail import run
from tensortrail.course.status import Status
from tensortrail.exercises import Executable, Mistake

from . import reports


@dataclass(frozen=True)
class Outcome:
    """`value` is the result or a message. "refused" is a c10::ValueError, "wrong" an `insist`."""

    kind: Literal["returned", "refused", "threw", "wrong", "crashed"]
    value: Any
    notes: Any = None

    def __str__(self) -> str:
        if self.kind == "returned":
            return "It returned a result."
        if self.kind in ("wrong", "crashed"):
            return str(self.value)
        return f"It {self.kind}: " + str(self.value).partition("\n")[0]

    def result(self, what: str) -> Any:
        """What it returned. Otherwise a Mistake, which starts with `what`."""
        if self.kind != "returned":
            raise Mistake(f"{what} {self}")
        return self.value

    def require_refusal(self, what: str) -> None:
        if self.kind != "refused":
            raise Mistake(f"It did not reject {what} with TORCH_CHECK_VALUE. {self}")


def outcomes(
    program: Executable,
    calls: Iterable[tuple[Any, ...]],
    *arguments: object,
    env: Mapping[str, object] | None = None,
    seconds: float = 60,
) -> list[Outcome]:
    """Run `program FOLDER ARGUMENTS`. Once it has stopped, the calls that are left say why."""
    with tempfile.TemporaryDirectory() as folder:
        torch.save(given := tuple(calls), Path(folder, "calls"))
        ran = run(program, folder, *arguments, env=env, timeout=seconds, check=False)
        if wrong := reports.read(ran.out).get("wrong"):
            stopped = Outcome("wrong", wrong)
        else:
            stopped = Outcome("crashed", ran.fault or "It ended the program.")
        files = [Path(folder, str(number)) for number in range(len(given))]
        found = [Outcome(*torch.load(file)) if file.exists() else stopped for file in files]
    if found and found[0].kind == "threw" and found[0].value == Status.NOT_ATTEMPTED:
        raise NotImplementedError  # which the judge takes for a blank answer
    return found
