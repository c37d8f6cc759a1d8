"""The build's stages on a stand-in for the C library."""

import re
import shutil
import tempfile
from pathlib import Path

from tensortrail import project, run
from tensortrail.exercises import Mistake, Stage

from ..kit import reports
from .fortran import HERE, UNCALLABLE, fortran_code, gfortran, require_a_zero_byte

FLAGS = "-O1", "-fstack-arrays"
_said = {}  # by each stage, in the check that is in progress


def run_the_stages(file, code):
    """A binding that has no model_predict yet can still pass the first."""
    predicts = bool(re.search(r"function\s+model_predict\b", code.partition("contains")[2]))
    tissue = project("tissue").absolute()
    with tempfile.TemporaryDirectory() as folder:
        run("cc", "-c", f"-I{tissue}", HERE / "stand_in.c", cwd=folder)
        sources = tissue / "model_base.f90", file
        gfortran(folder, "It does not compile.", *FLAGS, "-c", *sources)
        shutil.copy(HERE / "calls_binding.f90", Path(folder, "caller.f90"))
        objects, defined = Path(folder).glob("*.o"), ["-DPREDICTS"] if predicts else []
        gfortran(folder, UNCALLABLE, "-cpp", *defined, "caller.f90", *objects, "-o", "caller")
        for name in ["loading", "doubles", "failures", "million"] if predicts else ["loading"]:
            ran = run(Path(folder, "caller"), name, timeout=30, check=False)
            crash = (
                f"It crashed ({found[0]})." if (found := re.search("SIG[A-Z]+", ran.err)) else ""
            )
            _said[name] = {"fault": crash or ran.fault} | reports.read(ran.out)
        check_the_results(folder, file)


def check_the_results(folder, file):
    """A result of the wrong size may arrive by luck, so this reads the interfaces as C."""
    header = run("gfortran", "-fc-prototypes", "-fsyntax-only", file, cwd=folder, check=False).out
    for stage, function in ("loading", "model_load"), ("doubles", "model_predict"):
        found = re.search(rf"^(\w+) .*\b{function} \(", header, re.MULTILINE)
        if found and found[1] != "int" and stage in _said:
            words = f"C's {function} returns an int. Its interface should say integer(c_int)."
            _said[stage].setdefault("wrong", words)


def judge(name, after_a_crash=""):
    if name not in _said:
        raise Mistake("The module has no function model_predict yet.")
    said = _said[name]
    if "wrong" in said:
        raise Mistake(said["wrong"])
    if said["fault"] or "passed" not in said:
        raise Mistake(f"{said['fault'] or 'It ended the program.'} {after_a_crash}".strip())


def loads(file):
    code = fortran_code(file, "function|subroutine|interface")
    _said.clear()
    run_the_stages(file, code)
    judge("loading")
    require_a_zero_byte(code)


ARRAYS = "Compare your interface with model.h. Is each array allocated, and large enough?"
STACK = "Is a whole array on the stack? An expression that you pass as an argument is a temporary."
STAGES = [
    Stage("loading", use=loads),
    Stage("doubles", use=lambda _: judge("doubles", ARRAYS)),
    Stage("failures", use=lambda _: judge("failures", ARRAYS)),
    Stage("a million cells", use=lambda _: judge("million", STACK)),
]
