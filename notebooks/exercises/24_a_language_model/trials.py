"""Run a test program around one of the learner's headers. See on_device.h."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensortrail.system import folders

from ..kit import calls, devices, programs

PROJECT = folders.notebooks() / "projects/language_model"
SIM = "sim:1"
UNBUILT = "The checker's own program does not compile with it. Are the names and types as given?"


def outcomes(header: Path, part: str, given: Iterable[tuple[Any, ...]]) -> list[calls.Outcome]:
    caller = Path(__file__).with_name(f"calls_{part}.cpp")
    program = programs.build(caller, header, [f"-I{PROJECT}"], UNBUILT)
    return calls.outcomes(program, given, env=devices.variables(SIM) | {"TENSORTRAIL_SIM_FP64": 0})


def everywhere(cases: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Each case on the CPU, and then on the second of two devices that have no float64."""
    return [(where, *case) for where in ("cpu", SIM) for case in cases]
