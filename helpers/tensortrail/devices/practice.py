"""Build the practice device, `sim`, and register it with this process."""

import contextlib
import ctypes
import sys
import types
from pathlib import Path

from ..cpp import build, libtorch
from ..errors import SetupError

NAME = "sim"
SOURCES = Path(__file__).resolve().parent / "sim"


def library() -> Path:
    return build.library(SOURCES / "sim.cpp").path


def is_registered() -> bool:
    return f"torch.{NAME}" in sys.modules


def link_flags() -> list[str]:
    """What gives a %%cpp program the device, if this process has it."""
    return libtorch.always_linked(str(library())) if is_registered() else []


def register() -> None:
    """This lasts as long as the process: a backend cannot be withdrawn."""
    import torch

    if is_registered():
        return
    if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise SetupError(f"torch has room for one outside backend, and {taken} has taken it.")
    if hidden := [kind for kind in ("xpu", "cuda") if getattr(torch, kind).is_available()]:
        print(
            f"torch.accelerator now means sim, not your {hidden[0]} device, until you restart.",
            file=sys.stderr,
        )
    backend = ctypes.CDLL(str(library()))
    # [python]
    torch.utils.rename_privateuse1_backend(NAME)
    torch._register_device_module(NAME, _device_module(backend))  # torch.sim
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)  # tensor.sim()
    # [/python]
    # Autograd counts the devices, to start a thread for each, only in its first backward pass.
    torch.autograd.set_multithreading_enabled(False)


def _device_module(backend: ctypes.CDLL) -> types.ModuleType:
    """The part of `torch.xpu` that torch's own Python expects of every device."""
    import torch

    backend.sim_memory_allocated.restype = ctypes.c_int64
    backend.sim_max_memory_allocated.restype = ctypes.c_int64
    backend.sim_reset_peak_memory_stats.restype = None
    module = types.ModuleType(f"torch.{NAME}")
    vars(module).update(
        is_available=lambda: True,
        is_initialized=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        get_device_name=lambda device=None: "the practice device, which computes on the CPU",
        set_device=torch.accelerator.set_device_index,
        device=lambda device: contextlib.nullcontext(),
        synchronize=lambda device=None: torch.accelerator.synchronize(),
        current_stream=torch.accelerator.current_stream,
        memory_allocated=lambda device=None: backend.sim_memory_allocated(),
        memory_reserved=lambda device=None: backend.sim_memory_allocated(),
        max_memory_allocated=lambda device=None: backend.sim_max_memory_allocated(),
        reset_peak_memory_stats=lambda device=None: backend.sim_reset_peak_memory_stats(),
        empty_cache=lambda: None,
        is_bf16_supported=lambda: False,
        get_amp_supported_dtype=list,
        # It shares the CPU's generator.
        manual_seed=torch.default_generator.manual_seed,
        manual_seed_all=torch.default_generator.manual_seed,
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: torch.set_rng_state(state),
        _is_in_bad_fork=lambda: False,
    )
    return module
