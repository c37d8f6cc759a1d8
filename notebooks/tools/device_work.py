"""The checks of doctor --device: real work on the chosen device, compared with the CPU's."""

import json
import platform
import sys
from pathlib import Path
from typing import Any

from tensortrail import SetupError, benchmark, run
from tensortrail.course import tracks
from tensortrail.cpp.program import Program, executable
from tensortrail.devices import practice
from tensortrail.devices.choose import GPUS, device
from tensortrail.doctor.machine import FAULT, NOTE, OK
from tensortrail.system.lazy import torch

from ..exercises.kit import mpi
from .torchscript import restore_torchscript

_PROPERTIES = ["name", "platform_name", "driver_version", "major", "minor", "total_memory"]
_PROPERTIES += ["has_fp64", "has_fp16"]
_CELLS = Path(__file__).with_name("device_cells")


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
        in_cpp = _from_cpp("xpu_properties", dev, torch.zeros(1), str(backend.current_device()))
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


def _timing(dev: Any, _folder: Path) -> tuple[str, str]:
    sim = device(practice.NAME)  # from now on, torch.accelerator forgets a real GPU
    x = torch.randn(2048, 2048).to(dev) if dev.type in GPUS else torch.randn(256, 256).to(sim)
    benchmark({"product": lambda: x @ x}, rounds=1, seconds=0)
    if not getattr(torch, x.device.type).current_stream(x.device).query():
        return FAULT, f"benchmark stopped its clock while {x.device} still had work"
    return OK, f"benchmark waits for {x.device}, with the practice device registered"


def _cell(dev: Any, _folder: Path) -> tuple[str, str]:
    x = torch.randn(256, 256)
    return _compare("a product of matrices", _from_cpp("product", dev, x), (x @ x.t()).relu(), dev)


def _traced(dev: Any, folder: Path) -> tuple[str, str]:
    model, x, expected = _example(dev)
    restore_torchscript()
    traced = torch.jit.trace(model, x.to(dev), check_trace=False)  # that check needs float64
    traced.save(file := str(folder / "traced.pt"))
    return _compare("a traced model", _from_cpp("traced", dev, x, file), expected, dev)


def _compiled(dev: Any, folder: Path) -> tuple[str, str]:
    if dev.type == practice.NAME:
        return NOTE, "not run: Inductor does not support the practice device"
    model, x, expected = _example(dev)
    program, file = torch.export.export(model, (x.to(dev),)), str(folder / "compiled.pt2")
    torch._inductor.aoti_compile_and_package(program, package_path=file)
    return _compare("an AOTInductor package", _from_cpp("compiled", dev, x, file), expected, dev)


def _cmake(dev: Any, folder: Path) -> tuple[str, str]:
    from ..exercises.kit import cmake  # it imports torch, which most commands do without

    where = dev if dev.type in GPUS else "cpu"
    cmake.build_project(_CELLS.with_name("device_project"), folder)
    run(folder / "linked", where)
    return OK, f"a CMake project runs on {where}, and has the library that packages ask for"


def _mpi(_dev: Any, _folder: Path) -> tuple[str, str]:
    try:
        mpi.require_two_ranks("Lesson 20's last stage cannot run")
    except SetupError as error:
        return NOTE, str(error)
    return OK, "a Fortran program runs as two ranks"


def _sycl(dev: Any, _folder: Path) -> tuple[str, str]:
    if missing := tracks.lacking("sycl"):
        return NOTE, f"not tried: it needs {'; '.join(missing)}"
    program = executable((_CELLS / "async_error.cpp").read_text(), ["-fsycl", f"-I{_CELLS}"])
    said = run(program, dev if dev.type == "xpu" else "cpu").out.strip()
    return NOTE if said.startswith("not tried") else OK, said


def _example(dev: Any) -> tuple[Any, Any, Any]:
    """A small image model on the device, an input on the CPU, and the CPU's scores."""
    nn = torch.nn
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 6 * 6, 10))
    x = torch.randn(4, 3, 16, 16)
    expected = model.eval().requires_grad_(False)(x)
    return model.to(dev), x, expected


def _from_cpp(name: str, dev: Any, x: Any, *args: str) -> Any:
    """The `y` of that file of device_cells/, which is put inside around.cpp."""
    around, cell = ((_CELLS / f"{each}.cpp").read_text() for each in ("around", name))
    text = around.replace("// CELL\n", cell)
    program = Program(text, {"x": x}, ["y"], args, device=str(dev), backend=practice.link_flags())
    return program.run(program.compile())["y"]


def _compare(what: str, actual: Any, expected: Any, dev: Any) -> tuple[str, str]:
    if actual.shape != expected.shape:
        return FAULT, f"{what} gave sizes {list(actual.shape)}, not {list(expected.shape)}"
    limit = 1e-2 if dev.type in GPUS else 1e-4  # a GPU may multiply in TF32, with three digits
    error = float((actual - expected).abs().max() / expected.abs().max())
    detail = f"{what}, run from C++, is {error:.0e} from the CPU's result; the limit is {limit:.0e}"
    return OK if error <= limit else FAULT, detail


_IN_ORDER = _hardware, _copies, _timing, _cell, _traced, _compiled, _cmake, _mpi, _sycl
CHECKS = {check.__name__.removeprefix("_"): check for check in _IN_ORDER}

if __name__ == "__main__":
    topic, folder = sys.argv[1], Path(sys.argv[2])
    try:
        torch.manual_seed(0)
        result = CHECKS[topic](device(), folder)
    except Exception as error:
        # Inductor's messages hold a whole command line and its log.
        first, *rest = f"{type(error).__name__}: {error}".splitlines()
        result = FAULT, "\n".join([first, *([x for x in rest if "error:" in x] or rest)[:4]])
    (folder / "result").write_text(json.dumps(result))
