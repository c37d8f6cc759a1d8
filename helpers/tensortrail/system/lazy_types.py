"""Ask for a value's type without importing the library that defines it."""

import sys


def is_a(value: object, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))
