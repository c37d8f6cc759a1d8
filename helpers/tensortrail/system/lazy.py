"""Libraries that are slow to import, or that a track lacks. Each is imported at its first use."""

import importlib
import sys
from typing import Any


class _Library:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self.__name), attribute)


torch: Any = _Library("torch")
cpp_extension: Any = _Library("torch.utils.cpp_extension")
numpy: Any = _Library("numpy")
pyplot: Any = _Library("matplotlib.pyplot")
hub: Any = _Library("huggingface_hub")
nbformat: Any = _Library("nbformat")
executing: Any = _Library("executing")
ipython: Any = _Library("IPython.display")


def is_a(value: object, module: str, kind: str) -> bool:
    """Ask for a value's type without importing the library that defines it."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def shell() -> Any:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
