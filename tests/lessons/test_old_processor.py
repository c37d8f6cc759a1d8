"""Lesson 18's wheel is right on a processor that has neither AVX2 nor AVX-512."""

import shutil
import sys

import pytest

from tensortrail import run
from tensortrail.system import folders

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs QEMU's user mode"),
]

PROOF = """
import fast_norm, torch

x, weight = torch.randn(70, 771, requires_grad=True), torch.randn(771, requires_grad=True)
ours, theirs = fast_norm.rms_norm(x, weight), torch.rms_norm(x, [771], weight, 1e-6)
torch.testing.assert_close(ours, theirs)
gradients = [torch.autograd.grad(y.sin().sum(), (x, weight)) for y in (ours, theirs)]
torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
print(torch.backends.cpu.get_cpu_capability())
"""


def test_the_wheel_runs_on_an_emulated_nehalem(tmp_path):
    source = shutil.copytree(folders.notebooks() / "projects/fast_norm", tmp_path / "source")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "install", source, *offline, "--target", tmp_path / "site")
    ran = run("qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", PROOF, cwd=tmp_path / "site")
    assert ran.out.strip() in ("DEFAULT", "NO AVX")
