import importlib.util
import re
import runpy
from pathlib import Path

from tensortrail.cpp.building import toolchain


def lacking():
    if not toolchain.has_torch():
        yield "torch"
    if not toolchain.find_program("icpx"):
        yield "icpx, Intel's SYCL compiler (on a cluster, load the oneAPI module)"
    elif (wanted := release_of_torch()) and (found := release_of_icpx()) != wanted:
        # A process has one libsycl, which must serve both torch and the learner's kernels.
        yield (
            f"icpx {wanted}, whose libsycl this torch was built with (it found icpx {found}; "
            "`./lab --xpu --track sycl` installs a pair that match)"
        )


def release_of_torch():
    """The oneAPI release that built an XPU torch: 20250302 is 2025.3."""
    if not toolchain.has_torch():
        return None
    folder = Path(importlib.util.find_spec("torch").origin).parent
    digits = runpy.run_path(str(folder / "version.py")).get("xpu")
    return digits and f"{digits[:4]}.{int(digits[4:6])}"


def release_of_icpx():
    return re.search(r"\d+\.\d+", toolchain.icpx().version)[0]
