from importlib.util import find_spec

from tensortrail.content.projects.kompute.tools import find_library
from tensortrail.cpp.building import toolchain


def lacking():
    """A driver is not among these: finding one takes a trial run, which the lessons make."""
    if not find_spec("kp"):
        yield "kp, Kompute's Python package"
    if not find_library():
        yield "Kompute's C++ library and headers (name their prefix in CMAKE_PREFIX_PATH)"
    if not toolchain.find_program("glslang", "glslangValidator"):
        yield "glslang, the shader compiler"
    if not find_spec("pybind11"):
        yield "pybind11"
