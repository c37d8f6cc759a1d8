from tensortrail.cpp import toolchain


def lacking():
    if not toolchain.has_torch():
        yield "torch"
    if not toolchain.find_program("icpx"):
        yield "icpx, Intel's SYCL compiler (on a cluster, load the oneAPI module)"
