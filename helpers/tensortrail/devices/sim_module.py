"""`torch.sim`: the practice device's counterpart of `torch.xpu`, and its settings."""

import contextlib
import ctypes
import os
import re
import types
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from ..draw.timeline import Span, Timeline
from ..errors import UsageError
from ..system.lazy import torch

_DESCRIPTION = "the practice device, which computes on the CPU"
# Each setting's variable, its least and greatest value, and what it should be.
_SETTINGS = {
    "devices": ("TENSORTRAIL_SIM_DEVICES", 1, 16, "a number of devices from 1 to 16"),
    "memory": ("TENSORTRAIL_SIM_MEMORY", 1, 2**62, "a whole number of bytes, such as 500000000"),
    "fp64": ("TENSORTRAIL_SIM_FP64", 0, 1, "0 or 1"),
}


class Properties(NamedTuple):
    name: str
    total_memory: int
    has_fp64: bool


def check_settings(variables: Mapping[str, str] = os.environ) -> None:
    for variable, least, most, wanted in _SETTINGS.values():
        text = variables.get(variable)
        if text and not (re.fullmatch(r"\s*[0-9]{1,19}\s*", text) and least <= int(text) <= most):
            raise UsageError(f"{variable} is {text!r}. It should be {wanted}.")


class Functions:
    """Each public member becomes one of the module's."""

    def __init__(self, backend: ctypes.CDLL) -> None:
        self._backend = backend
        backend.sim_memory.restype = backend.sim_setting.restype = ctypes.c_int64
        backend.sim_end_timeline.restype = ctypes.c_char_p
        # sim is torch's accelerator, so torch's own general classes and functions serve.
        self.Stream, self.Event = torch.Stream, torch.Event
        self.current_device = torch.accelerator.current_device_index
        self.set_device = torch.accelerator.set_device_index
        self.current_stream = torch.accelerator.current_stream
        self.set_stream = torch.accelerator.set_stream
        self.synchronize = torch.accelerator.synchronize
        self.is_available = self.is_initialized = lambda: True
        self.is_bf16_supported = lambda including_emulation=True: False
        self.get_amp_supported_dtype = list
        self.device_count = partial(backend.sim_setting, b"devices")
        self.get_device_name = lambda device=None: self.get_device_properties(device).name
        self.stream = lambda stream: contextlib.nullcontext() if stream is None else stream
        self.empty_cache, backend.sim_empty_cache.restype = backend.sim_empty_cache, None
        self.memory_allocated = partial(self._memory, False, False)
        self.max_memory_allocated = partial(self._memory, False, True)
        self.memory_reserved = partial(self._memory, True, False)
        self.max_memory_reserved = partial(self._memory, True, True)
        # It shares the CPU's generator.
        self.manual_seed = self.manual_seed_all = torch.default_generator.manual_seed
        self.get_rng_state = lambda device=None: torch.get_rng_state()
        self.set_rng_state = lambda state, device=None: torch.set_rng_state(state)

    def as_module(self, name: str) -> types.ModuleType:
        module = types.ModuleType(name)
        vars(module).update({x: getattr(self, x) for x in dir(self) if not x.startswith("_")})
        vars(module).update(_is_in_bad_fork=lambda: False, _lazy_init=lambda: None)
        return module

    def configure(
        self, devices: int | None = None, memory: float | None = None, fp64: bool | None = None
    ) -> contextlib.ExitStack:
        """Change settings, here and for later %%cpp cells. In a `with`, only until its end."""
        given = {"devices": devices, "memory": memory, "fp64": fp64}
        whole = {x: int(y) if isinstance(y, int | float) else y for x, y in given.items()}
        new = {_SETTINGS[name][0]: str(value) for name, value in whole.items() if value is not None}
        check_settings(new)
        undo = contextlib.ExitStack()
        undo.callback(self._set, {variable: os.environ.get(variable, "") for variable in new})
        self._set(new)
        return undo

    def _set(self, variables: Mapping[str, str]) -> None:
        os.environ.update(variables)
        self._backend.sim_read_settings()

    def get_device_properties(self, device: Any = None) -> Properties:
        self._index(device)
        setting = self._backend.sim_setting
        return Properties(_DESCRIPTION, setting(b"memory"), bool(setting(b"fp64")))

    def device(self, device: Any) -> Any:
        stays = device is None or (isinstance(device, int) and device < 0)
        return torch.accelerator.device_index(None if stays else self._index(device))

    def mem_get_info(self, device: Any = None) -> tuple[int, int]:
        total = self.get_device_properties(device).total_memory
        return max(total - self.memory_reserved(device), 0), total

    def reset_peak_memory_stats(self, device: Any = None) -> None:
        self._backend.sim_reset_peaks(self._index(device))

    @contextlib.contextmanager
    def timeline(self) -> Iterator[Timeline]:
        """Wait for every device, and record what follows. The result is filled in at the end."""
        for index in range(self.device_count()):
            self.synchronize(index)
        recorded = Timeline()
        self._backend.sim_start_timeline()
        try:
            yield recorded
        finally:
            for line in self._backend.sim_end_timeline().decode().splitlines():
                lane, name, start, end = line.split("\t")
                recorded.append(Span(lane, name, float(start), float(end)))

    def _memory(self, reserved: bool, peak: bool, device: Any = None) -> int:
        return int(self._backend.sim_memory(self._index(device), reserved, peak))

    def _index(self, device: Any) -> int:
        named = torch.device("sim" if device is None else device)
        if named.type != "sim" or (named.index or 0) >= self.device_count():
            raise ValueError(f"{named} is not one of sim's {self.device_count()} devices.")
        return int(self.current_device() if named.index is None else named.index)
