"""Which device the lessons run on."""

import os
import re
from pathlib import Path
from typing import Any

from ..errors import SetupError, UsageError
from ..system import tables
from ..system.lazy import torch
from . import practice

GPUS = tables.read(Path(__file__).with_name("gpus.ini"))


def device(name: object = None) -> Any:
    """The device of that name, or the lessons' own: TENSORTRAIL_DEVICE, else XPU, CUDA or CPU.

    One with an index becomes the current device, which synchronising and memory figures refer to.
    Asking for a device that is missing is an error, never a fallback.
    """
    chosen = find(name)
    if chosen.type != "cpu" and chosen.index is not None:
        getattr(torch, chosen.type).set_device(chosen.index)
    return chosen


def find(name: object = None) -> Any:
    """The same device, with the current one left as it is."""
    asked = str(name or os.environ.get("TENSORTRAIL_DEVICE", "")).strip().lower()
    if not asked:
        return torch.device(next((kind for kind in GPUS if _count(kind)), "cpu"))
    origin = f"device({str(name)!r})" if name else f"TENSORTRAIL_DEVICE={asked}"
    parts = re.fullmatch(r"(cpu|xpu|cuda|sim)(?::(0|[1-9]\d*))?", asked)
    if not parts:
        raise UsageError(f"{origin}: the devices are xpu, cuda, cpu and sim.")
    kind, index = parts[1], int(parts[2] or 0)
    if kind == practice.NAME:
        practice.register()
        if index >= (count := _count(kind)):
            advice = "TENSORTRAIL_SIM_DEVICES says how many there are."
            raise SetupError(f"{origin}: the last practice device is sim:{count - 1}. {advice}")
    elif kind != "cpu" and index >= (count := _count(kind)):
        raise SetupError(
            f"{origin}: torch {torch.__version__} finds {count} {kind} devices. "
            f"{GPUS[kind]['needs']}; `tensortrail doctor` says which is missing. "
            "Or ask for cpu, or for sim, the practice device."
        )
    return torch.device(asked)


def _count(kind: str) -> int:
    backend = getattr(torch, kind)
    return int(backend.device_count()) if backend.is_available() else 0
