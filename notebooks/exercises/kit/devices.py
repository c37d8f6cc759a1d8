"""Where a test program runs. See devices.h."""

import torch

from tensortrail import device
from tensortrail.devices import practice
from tensortrail.draw.timeline import Span, Timeline


def of_packages() -> torch.device:
    """The device that a lesson compiles its package for."""
    return device() if device().type in ("xpu", "cuda") else torch.device("cpu")


def variables(where: str) -> dict[str, object]:
    """What a program needs in order to open that device. Of sim, it gets two."""
    if not where.startswith("sim"):
        return {}
    return {"TENSORTRAIL_SIM_DEVICES": 2, "PRACTICE_DEVICE": practice.library()}


def timeline(text: str) -> Timeline:
    """From what `sim_end_timeline` gave a program."""
    rows = (line.split("\t") for line in text.splitlines())
    return Timeline(Span(lane, name, float(start), float(end)) for lane, name, start, end in rows)
