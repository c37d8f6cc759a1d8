"""The build's last stages: the learner's library, under the project's C and Fortran programs."""

import functools
import os
import re
import shutil
from pathlib import Path

import torch

from tensortrail import project, run
from tensortrail.exercises import Mistake, Stage

from ..kit import cmake, devices, files

PACKAGE, BUILD = Path("out/cell.pt2"), Path("out/tissue")


@functools.cache
def in_python():
    """One cell's voltage at each step, and the sheet's voltages at the end."""
    cell_model = files.run_python(project("tissue") / "cell_model.py")  # as the package was made
    model, cell, trace = cell_model.trained(), torch.tensor([0.0, -0.6, 0.7]), []
    for _ in range(300):
        trace.append(cell[0].item())
        cell[:2] += 0.05 * model(cell)
    return torch.tensor(trace), list(cell_model.simulate(model))[-1]


def build(file, program):
    files.require(PACKAGE)
    # Ninja goes by files' times, so it compiles a copy that changes only when the text does.
    copy, text = BUILD / "checked.cc", f'#line 1 "{os.path.relpath(file)}"\n{file.read_text()}'
    if not (copy.exists() and copy.read_text() == text):
        BUILD.mkdir(exist_ok=True)
        copy.write_text(text)
    settings = f"-DMODEL_SOURCE={copy.absolute()}", f"-DWITH_SOLVER={program == 'tissue'}"
    cmake.build_project(project("tissue"), BUILD, *settings, target=program, env={"FC": "gfortran"})
    return BUILD / program


_results = {}  # what the two programs gave, by the text of the answer


def compare(file, name, text, wanted):
    """A GPU may multiply in TF32, which moves the steep edges of a wave."""
    got = torch.tensor([float(word) for word in text.split()])
    if got.numel() != wanted.numel():
        raise Mistake(f"{name} gave {got.numel()} voltages; it should give {wanted.numel()}.")
    _results[file.read_text(), name] = got = got.view_as(wanted)
    error = (got - wanted).abs().mean()
    if not error < (0.001 if devices.of_packages().type == "cpu" else 0.05):
        raise Mistake(f"The voltages from {name} differ from Python's by {error:.3f} on average.")


def runs_from_c(file):
    ran = run(build(file, "one_cell"), PACKAGE, devices.of_packages(), timeout=120)
    compare(file, "one_cell", ran.out, in_python()[0])


def runs_from_fortran(file):
    solver, kind = build(file, "tissue"), devices.of_packages().type
    count = 0 if kind == "cpu" else getattr(torch, kind).device_count()
    places = [f"{kind}:{index}" for index in range(count)] or [kind]
    here = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]

    def launch(package, **options):
        command = ["mpiexec.hydra", *here, "-n", 2, solver, package, BUILD / "voltage.txt"]
        return run(*command, *places, env={"OMP_NUM_THREADS": 1}, timeout=120, **options)

    launch(PACKAGE)
    compare(file, "tissue", (BUILD / "voltage.txt").read_text(), in_python()[1])
    ran = launch("out/missing.pt2", check=False)
    if not re.search(r"rank \d: status 2: \S", ran.err):
        raise Mistake(f"With no package, the solver should get MODEL_FAILED.\n{ran.fault}")


def draw_the_voltages(file):
    from matplotlib import pyplot

    trace = _results[file.read_text(), "one_cell"]
    sheet = _results.get((file.read_text(), "tissue"))
    count = 1 if sheet is None else 2
    _, axes = pyplot.subplots(1, count, figsize=(4.2 * count, 2.9), layout="tight", squeeze=False)
    left, right = axes[0, 0], axes[0, -1]
    left.plot(in_python()[0], linewidth=6, alpha=0.3, label="Python")
    left.plot(trace, "k", linewidth=1, label="C")
    left.set(title="One cell, from C", xlabel="step", ylabel="voltage")
    left.legend(loc="upper right")
    if sheet is None:
        return "One cell's voltage, from your library: it fires once, and returns to rest."
    right.imshow(sheet, cmap="magma", vmin=-2, vmax=2, origin="lower")
    right.axhline(31.5, color="white", linestyle="--", linewidth=1)
    right.set(title="The sheet, from Fortran", xticks=[])
    right.set_yticks([16, 48], ["rank 0", "rank 1"])
    return (
        "From your library: one cell fires and returns to rest, and a spiral wave crosses the "
        "line between the two ranks with no break."
    )


STAGES = [Stage("from C", use=runs_from_c)]
if all(map(shutil.which, ["gfortran", "mpifort", "mpiexec.hydra"])):
    STAGES.append(Stage("from Fortran, on two ranks", use=runs_from_fortran))
