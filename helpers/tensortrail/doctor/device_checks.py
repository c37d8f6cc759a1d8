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
from pathlib import Path
from typing import Any

from ..course.torchscript import restore_torchscript
from ..cpp.program import Program
from ..devices import practice
from ..devices.choose import GPUS, device
from ..system import child, folders
from ..system.lazy import torch
from . import machine
from .machine import FAULT, NOTE, OK, Finding

# As a share of the largest value. A GPU may multiply in TF32, which keeps three decimal digits.
_TOLERANCE, _GPU_TOLERANCE = 1e-4, 1e-2
_SECONDS = 600
_PROPERTIES = ["name", "platform_name", "driver_version", "major", "minor", "total_memory"]
_PROPERTIES += ["has_fp64", "has_fp16"]
_CELLS = Path(__file__).with_name("cells")


def examine() -> list[Finding]:
    """The doctor's findings and then the checks', with nothing in them that names the user."""
    findings = machine.examine()
    if any(each.status == FAULT and each.topic in ("torch", "devices") for each in findings):
        findings.append(Finding("hardware", NOTE, "nothing ran on the device, for the fault above"))
    else:
        for number, topic in enumerate(_CHECKS, 1):
            print(f"Check {number} of {len(_CHECKS)}: {topic}", file=sys.stderr, flush=True)
            findings.append(_in_a_child(topic))
    return [x._replace(detail=_anonymous(x.detail), remedy=_anonymous(x.remedy)) for x in findings]


def _in_a_child(topic: str) -> Finding:
    said: list[str] = []
    began = time.monotonic()
    with folders.scratch() as folder:
        command = [sys.executable, "-m", __name__, topic, str(folder)]
        ending = child.run(command, said.append, said.append, limits=child.Limits(_SECONDS))
        if ending.passed or ending.status or not (folder / "result").exists():
            status, detail = FAULT, "\n".join([f"it {ending}", *"".join(said).splitlines()[-5:]])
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
    facts = [f"{platform.system()} {platform.release()}", torch.backends.cpu.get_cpu_capability()]
    if dev.type in GPUS:
        backend = getattr(torch, dev.type)
        properties = backend.get_device_properties(dev)
        facts += [f"built with {dev.type} {getattr(torch.version, dev.type)}"]
        facts += [f"device {backend.current_device()} of {backend.device_count()} is current"]
        facts += [f"{x}={getattr(properties, x)}" for x in _PROPERTIES if hasattr(properties, x)]
        facts += [f"native_bfloat16={backend.is_bf16_supported(including_emulation=False)}"]
    if dev.type == "xpu":
        in_python = [properties.has_fp16, properties.has_fp64, properties.has_atomic64]
        in_cpp = _from_cpp("xpu_properties", dev, torch.zeros(1), backend.current_device())
        if (in_cpp := in_cpp.tolist()) != in_python:
            facts += [f"but C++ reads fp16, fp64 and atomic64 as {in_cpp}, not {in_python}"]
            return FAULT, ", ".join(facts)
    return OK, ", ".join(facts)


def _copies(dev: Any, _folder: Path) -> tuple[str, str]:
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
    x = torch.randn(256, 256)
    return _compare("a product of matrices", _from_cpp("product", dev, x), (x @ x.t()).relu(), dev)


def _traced(dev: Any, folder: Path) -> tuple[str, str]:
    model, x, expected = _example(dev)
    restore_torchscript()
    torch.jit.trace(model, x.to(dev)).save(file := str(folder / "traced.pt"))
    return _compare("a traced model", _from_cpp("traced", dev, x, file), expected, dev)


def _compiled(dev: Any, folder: Path) -> tuple[str, str]:
    if dev.type == practice.NAME:
        return NOTE, "not run: Inductor does not support the practice device"
    model, x, expected = _example(dev)
    program, file = torch.export.export(model, (x.to(dev),)), str(folder / "compiled.pt2")
    torch._inductor.aoti_compile_and_package(program, package_path=file)
    return _compare("an AOTInductor package", _from_cpp("compiled", dev, x, file), expected, dev)


def _example(dev: Any) -> tuple[Any, Any, Any]:
    """A small image model on the device, an input on the CPU, and the CPU's scores."""
    nn = torch.nn
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 6 * 6, 10))
    x = torch.randn(4, 3, 16, 16)
    expected = model.eval().requires_grad_(False)(x)
    return model.to(dev), x, expected


def _from_cpp(name: str, dev: Any, x: Any, *arguments: object) -> Any:
    """The `y` of that file of cells/, which is put inside around.cpp."""
    around, cell = ((_CELLS / f"{each}.cpp").read_text() for each in ("around", name))
    given = {"x": x}, ["y"], [str(each) for each in arguments]
    text = around.replace("// CELL\n", cell)
    program = Program(text, *given, device=str(dev), backend=practice.link_flags())
    return program.run(program.compile())["y"]


def _compare(what: str, actual: Any, expected: Any, dev: Any) -> tuple[str, str]:
    if actual.shape != expected.shape:
        return FAULT, f"{what} gave sizes {list(actual.shape)}, not {list(expected.shape)}"
    limit = _GPU_TOLERANCE if dev.type in GPUS else _TOLERANCE
    error = float((actual - expected).abs().max() / expected.abs().max())
    detail = f"{what}, run from C++, is {error:.0e} from the CPU's result; the limit is {limit:.0e}"
    return OK if error <= limit else FAULT, detail


_CHECKS = {x.__name__[1:]: x for x in (_hardware, _copies, _cell, _traced, _compiled)}


def _attempt(topic: str, folder: Path) -> tuple[str, str]:
    try:
        torch.manual_seed(0)
        return _CHECKS[topic](device(), folder)
    except Exception as error:
        # Inductor's messages hold a whole command line and its log.
        first, *rest = f"{type(error).__name__}: {error}".splitlines()
        return FAULT, "\n".join([first, *([x for x in rest if "error:" in x] or rest)[:4]])


if __name__ == "__main__":
    Path(sys.argv[2], "result").write_text(json.dumps(_attempt(sys.argv[1], Path(sys.argv[2]))))
