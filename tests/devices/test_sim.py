"""The practice device. Registering it changes a process for good, so each part gets its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.any_torch


@pytest.mark.long
def test_it_behaves_as_a_device_and_computes_as_the_cpu():
    checks = Path(__file__).with_name("sim_checks.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        checks,
    ]
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    run = subprocess.run(command, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]


def test_the_variable_selects_it_for_both_magics(new_kernel):
    kernel = new_kernel(TENSORTRAIL_DEVICE="sim")
    kernel.run("""%%cpp_module m
#include <torch/extension.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", [] { return torch::ones({2}, "sim"); }); }""")
    assert kernel.run("x = m.f(); print(x.device)").text == "sim:0\n"
    assert not kernel.run("%%cpp --in x --out x --out y\nauto y = x.add_(1)[1];").error
    said = kernel.run("print(y, y.untyped_storage().data_ptr() == x.data_ptr())").text
    assert said == "tensor(2., device='sim:0') True\n"
    crash = kernel.run("%%cpp --in x\nstd::cout << *x.data_ptr<float>();")
    assert "device memory" in crash.text and "SIGSEGV" in crash.error and ".cpu()" in crash.error
    other = kernel.run("%%cpp\ntorch::ones({1});\n*(volatile int*)0 = 1;")
    assert "device memory" not in other.text and "SIGSEGV" in other.error


def test_it_is_registered_only_on_request_and_says_when_it_hides_a_gpu():
    code = """
import torch, tensortrail
assert tensortrail.device("cpu") and not hasattr(torch, "sim")
torch.xpu.is_available = lambda: True
tensortrail.device("sim")
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0 and "not your xpu device" in run.stderr
