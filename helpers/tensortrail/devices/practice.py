"""Build the practice device, `sim`, and register it with this process."""

import ctypes
import sys
from pathlib import Path

from ..cpp.building import build, libtorch
from ..errors import SetupError, interruptible
from ..system.lazy import torch
from . import sim_module

NAME = "sim"
SOURCES = Path(__file__).resolve().parent / "sim"


@interruptible("The practice device has not been built. Run the cell again to build it.")
def library() -> Path:
    return build.library(SOURCES / "sim.cpp").path


def is_registered() -> bool:
    return f"torch.{NAME}" in sys.modules


def link_flags() -> list[str]:
    """What gives a %%cpp program the device, if this process has it."""
    return libtorch.always_linked(str(library())) if is_registered() else []


def register() -> None:
    """This lasts as long as the process: a backend cannot be withdrawn."""
    sim_module.check_settings()
    if is_registered():
        torch.sim.configure()  # %env may have changed a setting
        return
    if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise SetupError(f"torch has room for one outside backend, and {taken} has taken it.")
    if hidden := [kind for kind in ("xpu", "cuda") if getattr(torch, kind).is_available()]:
        notice = f"torch.accelerator now means sim, not your {hidden[0]} device, until you restart."
        print(notice, file=sys.stderr)
    module = sim_module.Functions(ctypes.CDLL(str(library()))).as_module(f"torch.{NAME}")
    torch.utils.rename_privateuse1_backend(NAME)
    torch._register_device_module(NAME, module)  # torch.sim
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)  # tensor.sim()
    # Autograd counts the devices, to start a thread for each, only in its first backward pass.
    torch.autograd.set_multithreading_enabled(False)
    torch.empty(0, device=NAME)  # until Python has made a tensor there, synchronize() does nothing
    # To print a tensor, torch converts it to float64 on its device, which may have none.
    to_wide = torch._tensor_str.tensor_totype
    torch._tensor_str.tensor_totype = lambda t: to_wide(t.cpu() if t.device.type == NAME else t)
