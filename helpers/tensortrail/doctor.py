"""Examine this machine, and give a remedy for each fault."""

import platform
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import assets, folders
from .cpp import cache, toolchain
from .cpp.program import Program
from .devices.choose import device
from .errors import TensorTrailError

OK, NOTE, FAULT = "ok", "note", "fault"  # only a fault stops the core lessons

_OLDEST_TORCH = (2, 8)
_GRAPHICS = Path("/sys/class/drm")
_PCI_VENDORS = {"0x8086": "xpu", "0x10de": "cuda"}


@dataclass(frozen=True)
class Finding:
    topic: str
    status: str
    detail: str
    remedy: str = ""


def examine() -> list[Finding]:
    examinations: list[tuple[str, Callable[[], Iterator[tuple[str, ...]]]]] = [
        ("python", _python),
        ("torch", _torch),
        ("devices", _devices),
        ("compiler", _compiler),
        ("cache", _cache),
        ("weights", _weights),
        ("build", _build),
    ]
    findings = []
    for topic, examination in examinations:
        try:
            findings += [Finding(topic, *found) for found in examination()]
        except TensorTrailError as error:
            problem, _, remedy = str(error).partition(". ")
            findings.append(Finding(topic, FAULT, problem, remedy))
        except (ImportError, OSError, RuntimeError) as error:
            remedy = "Run ./lab, or install a matching torch and torchvision."
            findings.append(Finding(topic, FAULT, f"{type(error).__name__}: {error}", remedy))
    return findings


def _python() -> Iterator[tuple[str, ...]]:
    yield OK, f"{platform.python_version()} on {platform.system()} {platform.machine()}"


def _torch() -> Iterator[tuple[str, ...]]:
    import torch

    # Only the first two numbers count: a site's own build of 2.8 is called 2.8.0a0+git….
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST_TORCH:
        yield FAULT, f"{torch.__version__} is older than 2.8", "Run ./lab without --system."
    import torchvision

    yield OK, f"{torch.__version__}, with torchvision {torchvision.__version__}"


def _devices() -> Iterator[tuple[str, ...]]:
    import torch

    chosen = device()
    model = getattr(torch, chosen.type).get_device_name(chosen) if chosen.type != "cpu" else None
    yield OK, f"lessons run on {chosen}" + (f" ({model})" if model else "")
    vendors = {file.read_text().strip() for file in _GRAPHICS.glob("card*/device/vendor")}
    present = {_PCI_VENDORS.get(vendor) for vendor in vendors}
    if "xpu" in present and not torch.xpu.is_available():
        if torch.xpu._is_compiled():
            remedy = "Install Intel's GPU compute driver, and join the group `render`."
            yield NOTE, "this torch is an XPU build, but cannot use the Intel GPU", remedy
        else:
            remedy = "If it is an Arc or Data Center GPU, start with ./lab --xpu."
            yield NOTE, "there is an Intel GPU, but this torch has no XPU support", remedy
    if "cuda" in present and not torch.cuda.is_available():
        remedy = "To use it, install a CUDA build of torch and run ./lab --system."
        yield NOTE, "there is an NVIDIA GPU that this torch cannot use", remedy


def _compiler() -> Iterator[tuple[str, ...]]:
    tools = toolchain.current()
    detail = f"{tools.version}, C++{tools.torch.standard}"
    if tools.has_header_units:
        yield OK, f"{detail}, with header units and lld"
    else:
        fetch = "run `tensortrail compiler`" if toolchain.wants_clang() else "use clang 18 and lld"
        remedy = f"For cells ten times faster, {fetch}."
        yield NOTE, f"{detail}, with precompiled headers", remedy


def _cache() -> Iterator[tuple[str, ...]]:
    *shared, own = folders.caches()
    yield OK, f"{own}, {cache.size() / 1e9:.1f} of at most {cache.LIMIT_BYTES / 1e9:.0f} GB"
    if damaged := cache.damaged(own):
        for built in damaged:
            cache.discard(built)
        remedy = "They are removed, and will be built again when a cell needs them."
        yield NOTE, f"damaged builds in the cache: {len(damaged)}", remedy
    for folder in shared:
        if not (folder / "builds").is_dir():
            yield NOTE, f"{folder} holds no builds", "Correct or unset TENSORTRAIL_SHARED_CACHE."
        elif damaged := cache.damaged(folder):
            remedy = "Its owner can repair it, with `tensortrail warm`."
            yield NOTE, f"damaged builds in {folder}: {len(damaged)}", remedy
        else:
            yield OK, f"{folder}, shared"


def _weights() -> Iterator[tuple[str, ...]]:
    if assets.stored_weights():
        yield OK, f"{assets.RESNET50} is downloaded"
    else:
        remedy = "The first lesson that needs it downloads 100 MB, so be online then."
        yield NOTE, f"{assets.RESNET50} is not downloaded yet, or is damaged", remedy


def _build() -> Iterator[tuple[str, ...]]:
    total = "torch::arange(4).sum().item<int>()" if toolchain.has_torch() else "1 + 2 + 3"
    program = Program(f"return {total} == 6 ? 0 : 1;  // {uuid.uuid4()}, so it is not cached")
    start = time.perf_counter()
    built = program.compile()
    assert built
    program.run(built)
    cache.discard(built.path.parent)
    yield OK, f"a C++ program built and ran in {time.perf_counter() - start:.1f} s"
