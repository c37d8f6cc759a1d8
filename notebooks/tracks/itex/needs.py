from importlib import metadata, util

from tensortrail.cpp.building import toolchain


def installed(*names):
    return next((found for name in names for found in metadata.distributions(name=name)), None)


def lacking():
    """Only read the metadata: importing TensorFlow loads every plug-in, and one may abort."""
    tensorflow = installed("tensorflow", "tensorflow_cpu")
    if not tensorflow:
        yield "tensorflow 2.15"
    elif not tensorflow.version.startswith("2.15."):
        yield f"tensorflow 2.15, the last that ITEX works with (it has {tensorflow.version})"
    library = installed("intel_extension_for_tensorflow_lib")
    names = [file.name for file in (library.files or [])] if library else []
    if not installed("intel_extension_for_tensorflow") or "libitex_cpu.so" not in names:
        yield "intel-extension-for-tensorflow[cpu]"
    if not util.find_spec("pybind11"):
        yield "pybind11"
    if not toolchain.find_program("cmake"):
        yield "cmake"
    if not toolchain.find_program("ninja"):
        yield "ninja"
