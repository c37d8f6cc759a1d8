"""How long Tab and Shift+Tab take in a C++ cell, from a kernel's request to its reply."""

import statistics
import sys
import time
from typing import Any

from jupyter_client.manager import run_kernel

from tensortrail.cpp.building import build, precompiled

LIMIT = 0.5  # seconds
REPEATS = 9
TENSOR = "auto t = torch::ones({2, 3});\n"
# The request, the cell up to the cursor, and a word that a true answer has.
CASES = {
    "A tensor's members": ("complete", f"%%cpp\n{TENSOR}t.", "reshape"),
    "A function of torch": ("complete", "%%cpp\ntorch::ze", "zeros"),
    "All of torch::": ("complete", "%%cpp\ntorch::", "zeros"),
    "An --in tensor": ("complete", "%%cpp --in x\nx.str", "strides"),
    "In a module": ("complete", "%%cpp_module m\nvoid bind(py::module_ m) { m.de", "def"),
    "A call's signatures": ("inspect", f"%%cpp\n{TENSOR}t.sum(0, ", "keepdim"),
}


def main() -> int:
    build.prepare([precompiled.TORCH, precompiled.EXTENSION])
    medians = []
    client: Any  # its blocking methods are missing from its declared type
    with run_kernel() as client:
        client.execute_interactive("%load_ext tensortrail\nimport torch\nx = torch.ones(2)")
        for label, (request, cell, word) in CASES.items():
            seconds = []
            for _ in range(REPEATS):
                start = time.perf_counter()
                reply = getattr(client, request)(cell, reply=True, timeout=60)["content"]
                seconds.append(time.perf_counter() - start)
                if word not in str(reply):
                    sys.exit(f"{label}: the answer has no {word!r}. Is the compiler clang?")
            medians.append(statistics.median(seconds))
            print(f"{label:<22}{medians[-1]:.2f} s")
    return int(max(medians) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
