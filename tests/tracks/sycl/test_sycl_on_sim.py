"""What the SYCL lessons and doctor do with the device that was chosen."""

import re
import sys

import pytest
from hard_case import HARD_CASE
from lesson_runs import verdicts

from tensortrail import run, weights_file
from tensortrail.content.tools import device_work
from tensortrail.course import lessons, refresh
from tensortrail.cpp.program import executable
from tensortrail.doctor import device_checks
from tensortrail.system import folders

PROJECTS = folders.notebooks() / "projects"

pytestmark = pytest.mark.long

# Inductor does not know sim, so this stops at what the compiler would be given.
SCRIPT_ON_SIM = """
import runpy, sys, torch, tensortrail

def run_it(program, **options):
    print(program.module()(*program.example_inputs[0]).device)

tensortrail.device()
torch._inductor.aoti_compile_and_package = run_it
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize(
    ("name", "where"),
    [("sycl/03", "sim:1"), pytest.param("sycl/02", "cpu", marks=pytest.mark.slow)],
)
def test_the_lesson_runs_under_the_hard_case(name, where):
    """SYCL 02's tensors on the device are over SYCL's memory, which sim cannot use."""
    notebook = lessons.find(name).read()
    [first] = [cell for cell in notebook.cells if "require_track(" in cell.source]
    first.source += f"\nassert str(dev) == {where!r}"
    refresh.execute(notebook, **HARD_CASE)
    assert set(verdicts(notebook).values()) == {"right"}


def test_the_script_that_sycl_02_compiles_with_runs_on_sim():
    script = PROJECTS / "classifier" / "compile_model.py"
    ran = run(
        sys.executable, "-c", SCRIPT_ON_SIM, script, weights_file(), "sim:1", "", env=HARD_CASE
    )
    assert ran.out == "sim:1\n"


def test_the_checks_of_sycl_02_use_the_lessons_device():
    text = '#include "testing.h"\nint main() { std::cout << xpu_or_cpu(); }'
    program = executable(text, ["-fsycl", f"-I{PROJECTS / 'sycl_pipeline'}"])
    chosen = {"xpu:3": "xpu:3", " XPU ": "xpu:0", "cpu": "cpu", "sim:1": "cpu", "cuda": "cpu"}
    assert {x: run(program, env={"TENSORTRAIL_DEVICE": x}).out for x in chosen} == chosen


@pytest.mark.parametrize("variables", [{}, HARD_CASE], ids=["usual", "sim"])
def test_doctor_catches_an_asynchronous_error(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    finding = device_checks._in_a_child("sycl")
    assert finding.status == "ok" and "was caught, and then a kernel ran" in finding.detail


def test_with_no_sycl_device_doctor_says_that_it_has_not_tried(monkeypatch):
    monkeypatch.setenv("TENSORTRAIL_DEVICE", "cpu")
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu")
    finding = device_checks._in_a_child("sycl")
    assert finding.status == "note" and finding.detail.startswith("not tried")


def test_doctors_program_fails_on_a_queue_with_no_handler():
    header = (PROJECTS / "sycl_operator" / "queue_for.h").read_text().replace(" rethrow,", "")
    text = (device_work._CELLS / "async_error.cpp").read_text()
    text = re.sub(r'#include ".*queue_for.h"', lambda _: header, text)
    ran = run(executable(text, ["-fsycl"]), "cpu", check=False)
    assert ran.status and "Default async_handler" in ran.err
