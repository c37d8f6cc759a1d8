"""Where a test program runs. See devices.h."""

import torch

from tensortrail import device
from tensortrail.devices import practice


def of_packages() -> torch.device:
    """The device that a lesson compiles its package for."""
    return device() if device().type in ("xpu", "cuda") else torch.device("cpu")


def variables(where: str) -> dict[str, object]:
    """What a program needs in order to open that device. Of sim, it gets two."""
    if not where.startswith("sim"):
        return {}
    return {"TENSORTRAIL_SIM_DEVICES": 2, "PRACTICE_DEVICE": practice.library()}
