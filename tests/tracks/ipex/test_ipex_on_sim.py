"""The lesson's Python runs with its model on the practice device, as it would on an XPU.

A learner who chooses sim gets the CPU, because the lesson is about prepacking, which only the CPU
has. So here the lesson is given sim, with stand-ins for the two things that sim cannot do.
"""

import nbformat
import pytest
from hard_case import HARD_CASE

from tensortrail import TensorTrailError
from tensortrail.course import lessons, refresh
from tensortrail.course.cells import by_exercise

pytestmark = pytest.mark.long

CHOICE = 'dev = device() if device().type == "xpu" else device("cpu")'
IMPORT = "import intel_extension_for_pytorch as ipex\n\n"
# On an XPU, `optimize` does not prepack. The CPU build's graph pass would, so it is turned off.
NO_PREPACKING = """import functools
ipex.optimize = functools.partial(ipex.optimize, weights_prepack=False)
ipex._C.disable_jit_opt()
"""
# The lesson's script runs, and its "package" is the exported program.
NO_COMPILER = """
import runpy, torch, torch._inductor
from unittest import mock

packages = {}

def compile_once(script, *arguments, wait=True):
    if wait:
        with mock.patch.object(sys, "argv", [str(each) for each in (script, *arguments)]):
            runpy.run_path(str(script))

def compile_and_package(program, package_path, inductor_configs):
    packages[package_path] = program.module()

def load_package(path, device_index=-1):
    assert device_index == 1, "the package would run on the first device"
    return packages[path]

torch._inductor.aoti_compile_and_package = compile_and_package
torch._inductor.aoti_load_package = load_package
benchmark = lambda cases, real=benchmark: real(cases, rounds=1, seconds=0)
"""


def on_sim():
    """Without the exercises, which are for the CPU, and the C++ programs, which lack sim."""
    notebook = lessons.find("ipex/01").read()
    exercises = [x for answer, check in by_exercise(notebook).values() for x in (*answer, check)]
    code = [x.source for x in notebook.cells if x.cell_type == "code" and x not in exercises]
    first, *rest = (x for x in code if "out/ipex_app" not in x and "guarded" not in x)
    sources = [first, NO_COMPILER, *rest, "assert str(x.device) == 'sim:1'"]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    change(notebook, CHOICE, "dev = device()")
    change(notebook, IMPORT, IMPORT + NO_PREPACKING)
    return notebook


def change(notebook, old, new):
    [cell] = [cell for cell in notebook.cells if old in cell.source]
    cell.source = cell.source.replace(old, new)


def test_the_lessons_python_runs_on_the_practice_device():
    refresh.execute(notebook := on_sim(), **HARD_CASE)
    said = "".join(output.get("text", "") for cell in notebook.cells for output in cell.outputs)
    assert "On sim:1" in said and "the same scores: False" in said
    assert "the same scores: True" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("trace(model, x, check_trace=False)", "trace(model, x)", "float64"),
        ("trace(optimised, x, check_trace=False)", "trace(optimised, x)", "float64"),
        (", device_index=index", "", "first device"),
        (".eval()).to(dev)", ".eval())", "same device|should be the same"),
    ],
)
def test_it_fails_with_a_mistake_that_the_cpu_forgives(old, new, error):
    change(notebook := on_sim(), old, new)
    with pytest.raises(TensorTrailError, match=error):
        refresh.execute(notebook, **HARD_CASE)
