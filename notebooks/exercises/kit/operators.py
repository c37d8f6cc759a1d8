"""Find a learner's custom operator, by a name such as "mine::softcap"."""

from typing import Any

import torch

from tensortrail.exercises import Mistake


def is_defined(name: str) -> bool:
    space, short = name.split("::")
    return hasattr(getattr(torch.ops, space), short)


def find(name: str) -> Any:
    space, short = name.split("::")
    if not is_defined(name):
        raise Mistake(
            f"There is no operator {name}. It needs a schema named {short}, "
            f"in TORCH_LIBRARY({space}, lib)."
        )
    return getattr(getattr(torch.ops, space), short).default


def has_kernel(name: str, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def with_kernel(name: str, key: str, how: str = "") -> Any:
    """The operator, if it has that entry. `how` names what fills it, if that is not C++."""
    op, space = find(name), name.partition("::")[0]
    if not has_kernel(name, key):
        how = how or f"lib.impl, in TORCH_LIBRARY_IMPL({space}, {key}, lib)"
        raise Mistake(f"The {key} entry of {name} is empty. Fill it with {how}.")
    return op


def opcheck(op: Any, *arguments: Any) -> None:
    for test, outcome in torch.library.opcheck(op, arguments, raise_exception=False).items():
        if outcome != "SUCCESS":
            raise Mistake(f"opcheck's {test} failed: {str(outcome)[:400]}")
