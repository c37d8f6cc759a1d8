"""Keep Python's handles to operators true, as modules withdraw and define them again.

A handle remembers its operator's schema, defaults included, and a gradient or a fake that is
registered from Python keeps one. So the old handles must change, not only `torch.ops`.
"""

from typing import Any, NoReturn

from ..errors import RunError
from ..system.lazy import torch

_dropped: list[Any] = []


def drop_undefined() -> None:
    defined = {schema.name for schema in torch._C._jit_get_all_schemas()}
    for space in list(torch.ops):
        namespace = getattr(torch.ops, space)
        for name in [name for name in namespace if f"{space}::{name}" not in defined]:
            namespace._dir.remove(name)
            packet = vars(namespace).pop(name)
            _dropped.extend([packet, *(vars(packet)[overload] for overload in packet._dir)])
    follow_definitions()


def follow_definitions() -> None:
    """Make each dropped handle a twin of today's, or one that raises."""
    for old in _dropped:
        today = torch.ops
        for part in str(old).split("."):  # such as mine.softcap.default
            today = getattr(today, part, None)
        vars(old).update(vars(today) if today else {"_op": _gone})


def _gone(*_: object, **__: object) -> NoReturn:
    raise RunError("That operator is gone: the last edit of its cell failed, or did not define it.")
