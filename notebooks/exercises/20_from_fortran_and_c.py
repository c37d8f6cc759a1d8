import signal
from pathlib import Path

import torch

from tensortrail import project, run
from tensortrail.exercises import Exercise

from ..kit import devices, programs, reports
from . import fortran, real_programs

FOLDER = Path(__file__).with_suffix("")
UNBUILT = "It does not compile with the checker's program."


def padded_fields():
    for lead, nx, ny, channels in [(3, 3, 2, 1), (3, 2, 2, 1), (4, 3, 2, 2), (8, 5, 4, 3)]:
        yield torch.arange(float(lead * ny * channels)), lead, nx, ny, channels
    yield torch.rand(9)[3:], 3, 1, 1, 2
    yield torch.rand(4), 2, 0, 2, 1


def wrap_field(memory, lead, nx, ny, channels):
    return memory.view(channels, ny, lead)[:, :, :nx]


def call_guarded(header):
    return run(programs.build(FOLDER / "calls_guarded.cpp", header, failure=UNBUILT))


def call_model(file):
    program = programs.build(FOLDER / "calls_model.cpp", file, [f"-I{project('tissue')}"], UNBUILT)
    return run(program, env=devices.variables("sim"))


def why_it_stopped(said, _ran):
    number = int(said.get("signal", 0))
    if number == signal.SIGALRM:
        fate = "hung"
    else:
        fate = f"crashed ({signal.Signals(number).name})" if number else "ended"
    return f"The program {fate} in {said.get('doing', 'your code')}."


GUARDED = reports.SharedRun(call_guarded, why_it_stopped)
MODEL = reports.SharedRun(call_model, why_it_stopped)

EXERCISES = [
    Exercise(
        name="clip",
        takes=["file"],
        cases=lambda: [()],
        use=fortran.declares_clip,
    ),
    Exercise(
        name="wrap_field",
        cpp=True,
        cases=padded_fields,
        reference=wrap_field,
        memory=True,
    ),
    Exercise(
        name="save_field",
        takes=["file"],
        cases=lambda: [()],
        use=fortran.saves_fields,
    ),
    Exercise(
        name="guarded",
        cpp=True,
        bug_hunt=True,
        takes=["file"],
        cases=lambda: [()],
        use=GUARDED.stage("guarded").use,
    ),
    Exercise(
        name="model",
        cpp=True,
        takes=["file"],
        stages=[
            *map(MODEL.stage, ["load and free", "predict", "no copy", "failures"]),
            *map(MODEL.stage, ["bad arguments", "no cells", "devices"]),
            *real_programs.STAGES,
        ],
        picture=real_programs.draw_the_voltages,
    ),
]
