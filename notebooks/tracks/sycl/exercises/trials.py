"""What the checks of SYCL 01 and 02 share."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy

from tensortrail import run
from tensortrail.cpp import modules
from tensortrail.cpp.text.source import code_only
from tensortrail.exercises import Mistake
from tensortrail.system import folders

PROJECTS = folders.notebooks() / "projects"


def code_of(function: object) -> str:
    """Its cell with no comments, down to the bindings. That shows mistakes that a CPU forgives."""
    _, path, _ = modules.locate(function)
    return code_only(path.with_name("cell.txt").read_text("utf-8")).partition("PYBIND11_MODULE")[0]


class Trial:
    """One run of a test program serves all the stages of a build.

    `prepare(folder, *files)` builds the program, and returns the command that runs it.
    The program reports as projects/sycl_exercises/trial.h does. Whatever it writes to the folder as
    NAME.f32 is kept in `made`.
    """

    def __init__(self, prepare: Callable[..., list[object]]) -> None:
        self._prepare = prepare
        self.made: dict[str, numpy.ndarray] = {}

    def _run(self, files: tuple[Path, ...]) -> None:
        self.made = {}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self._ran = run(*self._prepare(folder, *files), timeout=120, check=False)
            self.made = {x.stem: numpy.fromfile(x, "float32") for x in folder.glob("*.f32")}

    def passes(self, number: int, note: str = "") -> Callable[..., None]:
        """The test of one stage. The first runs the program. `note` explains a wrong result."""

        def use(*files: Path) -> None:
            if number == 0:
                self._run(files)
            before, _, after = self._ran.out.partition("\n@wrong ")
            if before.count("\n@passed\n") > number:
                return
            case, _, printed = f"\n@case \n{before}".rpartition("\n@case ")[2].partition("\n")
            print(printed, end="")
            reason = (after or self._ran.fault).partition("\n")[0]
            lines = [reason, case and f"In this call, {case}.", after and note]
            raise Mistake("\n".join(filter(None, lines)))

        return use
