"""doctor --device: real work on the chosen device, compared with the CPU's.

Each check has a process of its own, since a driver can crash or hang.
"""

import contextlib
import getpass
import json
import os
import platform
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..course.torchscript import restore_torchscript
from ..cpp.explaining import faults
from ..cpp.program import Program
from ..devices import practice
from ..devices.choose import device
from ..system import child, folders
from . import machine
from .machine import FAULT, NOTE, OK, Finding

# As a share of the largest value. A GPU may multiply in TF32, which keeps three decimal digits.
_TOLERANCE, _GPU_TOLERANCE = 1e-4, 1e-2
_SECONDS = 600
_PROPERTIES = "name platform_name driver_version major minor total_memory has_fp64 has_fp16"

_CELL = "auto y = torch::matmul(x.to(where), x.to(where).t()).relu();"
_TRACED = """#include <torch/script.h>
auto y = torch::jit::load(argv[1], where).forward({x.to(where)}).toTensor();"""
_COMPILED = """#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
torch::inductor::AOTIModelPackageLoader loader(argv[1], "model", false, 1, where.index());
auto y = loader.run({x.to(where)})[0];"""
_XPU_PROPERTIES = """#include <ATen/xpu/XPUContext.h>
auto* xpu = at::xpu::getDeviceProperties(std::stoi(argv[1]));
auto y = torch::tensor({xpu->has_fp16, xpu->has_fp64, xpu->has_atomic64}).to(at::kXPU);"""


def examine() -> list[Finding]:
    """The doctor's findings and then the checks', with nothing in them that names the user."""
    findings = machine.examine()
    if any(each.status == FAULT and each.topic in ("torch", "devices") for each in findings):
        findings.append(Finding("hardware", NOTE, "nothing ran on the device, for the fault above"))
    else:
        for number, topic in enumerate(_CHECKS, 1):
            print(f"Check {number} of {len(_CHECKS)}: {topic}", file=sys.stderr, flush=True)
            findings.append(_in_a_child(topic))
    return [
        Finding(x.topic, x.status, _anonymous(x.detail), _anonymous(x.remedy)) for x in findings
    ]


def _in_a_child(topic: str) -> Finding:
    said: list[str] = []
    began = time.monotonic()
    with folders.scratch() as folder:
        command = [sys.executable, "-m", __name__, topic, str(folder)]
        ending = child.run(command, said.append, said.append, limits=child.Limits(_SECONDS))
        if ending.passed:
            status, detail = FAULT, f"it was stopped after {_SECONDS} s"
        elif ending.status or not (folder / "result").exists():
            how = faults.fate(ending.status)
            status, detail = FAULT, "\n".join([f"it {how}", *"".join(said).splitlines()[-5:]])
        else:
            status, detail = json.loads((folder / "result").read_text())
    return Finding(topic, status, f"{detail} ({time.monotonic() - began:.0f} s)")


def _anonymous(text: str) -> str:
    home = os.path.expanduser("~")
    for path in sorted({home, os.path.realpath(home)} - {"/"}, key=len, reverse=True):
        text = re.sub(rf"{re.escape(path)}(?![\w.-])", "~", text)
    text = re.sub(r"/(home|Users)/[^/\s]+", "~", text)
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        text = re.sub(rf"(?<![^\W_]){re.escape(getpass.getuser())}(?![^\W_])", "USER", text)
    return text


def _hardware(dev: Any, _folder: Path) -> tuple[str, str]:
    import torch

    facts = [f"{platform.system()} {platform.release()}", torch.backends.cpu.get_cpu_capability()]
    if dev.type in ("xpu", "cuda"):
        backend = getattr(torch, dev.type)
        properties = backend.get_device_properties(dev)
        facts += [f"built with {dev.type} {getattr(torch.version, dev.type)}"]
        facts += [f"device {backend.current_device()} of {backend.device_count()} is current"]
        facts += [
            f"{x}={getattr(properties, x)}" for x in _PROPERTIES.split() if hasattr(properties, x)
        ]
        facts += [f"native_bfloat16={backend.is_bf16_supported(including_emulation=False)}"]
    if dev.type == "xpu":
        in_python = [properties.has_fp16, properties.has_fp64, properties.has_atomic64]
        in_cpp = _from_cpp(_XPU_PROPERTIES, dev, torch.zeros(1), backend.current_device()).tolist()
        if in_cpp != in_python:
            facts += [f"but C++ reads fp16, fp64 and atomic64 as {in_cpp}, not {in_python}"]
            return FAULT, ", ".join(facts)
    return OK, ", ".join(facts)


def _copies(dev: Any, _folder: Path) -> tuple[str, str]:
    import torch

    numbers = torch.randint(200, (1000, 1000))
    dtypes = [torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool]
    for x in (numbers.to(dtype) for dtype in dtypes):
        if not (x.to(dev).cpu().equal(x) and x.t().to(dev)[::2].cpu().equal(x.t()[::2])):
            return FAULT, f"a tensor of {x.dtype} came back changed"
    if dev.type == "cpu":
        return OK, f"{len(dtypes)} dtypes both ways, dense and strided"
    back = torch.zeros_like(numbers).pin_memory()
    back.copy_(numbers.pin_memory().to(dev, non_blocking=True), non_blocking=True)
    getattr(torch, dev.type).synchronize(dev)
    if not back.equal(numbers):
        return FAULT, "a non_blocking copy had not arrived after synchronize"
    return OK, f"{len(dtypes)} dtypes both ways, dense and strided, and from pinned memory"


def _cell(dev: Any, _folder: Path) -> tuple[str, str]:
    import torch

    x = torch.randn(256, 256)
    return _compare("a product of matrices", _from_cpp(_CELL, dev, x), (x @ x.t()).relu(), dev)


def _traced(dev: Any, folder: Path) -> tuple[str, str]:
    import torch

    model, x, expected = _example(dev)
    restore_torchscript()
    torch.jit.trace(model, x.to(dev)).save(file := str(folder / "traced.pt"))
    return _compare("a traced model", _from_cpp(_TRACED, dev, x, file), expected, dev)


def _compiled(dev: Any, folder: Path) -> tuple[str, str]:
    import torch

    if dev.type == practice.NAME:
        return NOTE, "not run: Inductor does not support the practice device"
    model, x, expected = _example(dev)
    program, file = torch.export.export(model, (x.to(dev),)), str(folder / "compiled.pt2")
    torch._inductor.aoti_compile_and_package(program, package_path=file)
    return _compare("an AOTInductor package", _from_cpp(_COMPILED, dev, x, file), expected, dev)


def _example(dev: Any) -> tuple[Any, Any, Any]:
    """A small image model on the device, an input on the CPU, and the CPU's scores."""
    import torch
    from torch import nn

    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 6 * 6, 10))
    x = torch.randn(4, 3, 16, 16)
    expected = model.eval().requires_grad_(False)(x)
    return model.to(dev), x, expected


def _from_cpp(cell: str, dev: Any, x: Any, *arguments: object) -> Any:
    """The cell's `y`. It is given `x` on the CPU, and the device as `where`."""
    where = 'torch::Device where(std::getenv("TENSORTRAIL_DEVICE"));'
    fetch = (
        'TORCH_CHECK(y.device().type() == where.type(), "it ran on ", y.device());\ny = y.cpu();'
    )
    program = Program(
        f"{where}\n{cell}\n{fetch}",
        inputs={"x": x},
        outputs=["y"],
        args=[str(each) for each in arguments],
        device=str(dev),
        backend=practice.link_flags(),
    )
    built = program.compile()
    assert built
    return program.run(built)["y"]


def _compare(what: str, actual: Any, expected: Any, dev: Any) -> tuple[str, str]:
    if actual.shape != expected.shape:
        return FAULT, f"{what} gave sizes {list(actual.shape)}, not {list(expected.shape)}"
    limit = _GPU_TOLERANCE if dev.type in ("xpu", "cuda") else _TOLERANCE
    error = float((actual - expected).abs().max() / expected.abs().max())
    detail = f"{what}, run from C++, is {error:.0e} from the CPU's result; the limit is {limit:.0e}"
    return OK if error <= limit else FAULT, detail


_CHECKS: dict[str, Callable[[Any, Path], tuple[str, str]]] = {
    "hardware": _hardware,
    "copies": _copies,
    "cell": _cell,
    "traced": _traced,
    "compiled": _compiled,
}


def _attempt(topic: str, folder: Path) -> tuple[str, str]:
    import torch

    try:
        torch.manual_seed(0)
        return _CHECKS[topic](device(), folder)
    except Exception as error:
        # Inductor's messages hold a whole command line and its log.
        first, *rest = f"{type(error).__name__}: {error}".splitlines()
        return FAULT, "\n".join([first, *([x for x in rest if "error:" in x] or rest)[:4]])


if __name__ == "__main__":
    Path(sys.argv[2], "result").write_text(json.dumps(_attempt(sys.argv[1], Path(sys.argv[2]))))
