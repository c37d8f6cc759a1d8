import runpy
from importlib.util import find_spec
from pathlib import Path


def lacking():
    """A driver is not among these: finding one takes a trial run, which the lessons make."""
    tools = runpy.run_path(str(Path(__file__).parents[2] / "projects" / "kompute" / "tools.py"))
    if not find_spec("kp"):
        yield "kp, Kompute's Python package"
    if not tools["find_library"]():
        yield "Kompute's C++ library and headers (name their prefix in CMAKE_PREFIX_PATH)"
    if not tools["find_glslang"]():
        yield "glslang, the shader compiler"
    if not find_spec("pybind11"):
        yield "pybind11"
