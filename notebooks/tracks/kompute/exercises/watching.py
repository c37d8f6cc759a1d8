"""What the checks see of an answer besides its result. As a program, it rehearses one dispatch."""

import contextlib
import math
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np

MOST_GROUPS = 65_535  # along one axis, on every Vulkan device
_SPARE = 4096  # elements after each tensor of a rehearsal
_SECONDS = 30  # of the processor's time, which a busy machine does not use up
_OP_ARRAY_LENGTH = 68


@dataclass
class Dispatch:
    tensors: list[Any]
    spirv: bytes
    groups: tuple[int, ...]
    constants: dict[str, Any]  # the algorithm's spec_consts and push_consts, where given
    push: list[Any]  # the dispatch's own push constants, if it has any

    @property
    def group_count(self) -> int:
        return math.prod(self.groups)


@dataclass
class Work:
    evals: int = 0
    sent: int = 0
    fetched: int = 0
    compiled: int = 0
    algorithms: int = 0
    managers: list[Any] = field(default_factory=list)  # that built those algorithms
    dispatches: list[Dispatch] = field(default_factory=list)

    def reset(self) -> None:
        vars(self).update(vars(Work()))


@contextlib.contextmanager
def watching(before_dispatch: Callable[[Dispatch], None] = lambda _: None) -> Iterator[Work]:
    """Count what is asked of Kompute and glslang. It lists dispatches of algorithms built here."""
    import kp

    work, built = Work(), {}

    def count(kind: type, method: str, name: str, amount: Callable[..., int] = lambda *_: 1) -> Any:
        real = getattr(kind, method)

        def counting(self: Any, *args: Any, **kwargs: Any) -> Any:
            setattr(work, name, getattr(work, name) + amount(*args))
            return real(self, *args, **kwargs)

        return mock.patch.object(kind, method, counting)

    real_algorithm, real_dispatch = kp.Manager.algorithm, kp.OpAlgoDispatch.__init__

    def build(self: Any, *args: Any, **kwargs: Any) -> Any:
        made = real_algorithm(self, *args, **kwargs)
        names = ("tensors", "spirv", "workgroup", "spec_consts", "push_consts")
        given = dict(zip(names, args, strict=False)) | kwargs
        tensors, groups = list(given.pop("tensors")), given.pop("workgroup", (0, 0, 0))
        if not groups[0]:  # as Algorithm::setWorkgroup reads it
            groups = (tensors[0].size(), 1, 1)
        built[made] = (tensors, given.pop("spirv"), tuple(max(int(n), 1) for n in groups), given)
        work.algorithms += 1
        work.managers.append(self)
        return made

    def dispatch(self: Any, algorithm: Any, *args: Any, **kwargs: Any) -> None:
        real_dispatch(self, algorithm, *args, **kwargs)
        if algorithm in built:
            work.dispatches.append(Dispatch(*built[algorithm], [*args, *kwargs.values()]))
            before_dispatch(work.dispatches[-1])

    with (
        count(kp.Sequence, "eval", "evals"),
        count(kp.Sequence, "eval_async", "evals"),
        count(kp.OpTensorSyncDevice, "__init__", "sent", len),
        count(kp.OpTensorSyncLocal, "__init__", "fetched", len),
        count(subprocess.Popen, "__init__", "compiled", lambda *args: "glslang" in str(args)),
        mock.patch.object(kp.Manager, "algorithm", build),
        mock.patch.object(kp.OpAlgoDispatch, "__init__", dispatch),
    ):
        yield work


def borrows_a_buffer(array: Any) -> bool:
    """Whether it is a view of a tensor's host buffer."""
    owner = getattr(array, "base", None)
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return type(owner).__module__ == "kp"


def danger_of(dispatch: Dispatch) -> str:
    """Why it must not run in the kernel, if it must not. Another process tries it, to find out."""
    if max(dispatch.groups) > MOST_GROUPS:
        return (
            f"It asks for {max(dispatch.groups):,} workgroups along one axis, and Vulkan "
            f"promises only {MOST_GROUPS:,}."
        )
    arrays = [tensor.data().copy() for tensor in dispatch.tensors]
    job = (arrays, dispatch.spirv, dispatch.groups, dispatch.constants, dispatch.push)
    command = [sys.executable, __file__]
    finished = subprocess.run(command, input=pickle.dumps(job), capture_output=True)
    if finished.returncode == -signal.SIGXCPU:
        return f"The shader was still running after {_SECONDS} seconds."
    # Any other failure is an error of Kompute's, which the answer's own dispatch will raise.
    if finished.returncode < 0:
        return (
            "The shader crashed the process that tried it, as an index far outside a tensor does. "
            "Did an integer arrive as a float's bits, or a field at another offset?"
        )
    if finished.stdout.endswith(b"past the end\n"):
        return (
            "The shader writes past the end of a tensor. Invocations outside the picture must do "
            "nothing, and the width and height must arrive as the shader declares them."
        )
    return ""


def _asks_for_a_length(spirv: bytes) -> bool:
    words, at = np.frombuffer(spirv, np.uint32).tolist(), 5  # the header has five words
    while at < len(words):
        if words[at] & 0xFFFF == _OP_ARRAY_LENGTH:
            return True
        at += max(words[at] >> 16, 1)
    return False


def _rehearse(
    arrays: list[Any], spirv: bytes, groups: Any, constants: dict[str, Any], push: list[Any]
) -> None:
    import kp

    def as_given(value: Any) -> Any:
        """kp compares dtypes by identity, and an unpickled one is a new object."""
        return value.view(value.dtype.name) if isinstance(value, np.ndarray) else value

    # A shader that tests length() would rightly use the spare elements.
    spare = 0 if _asks_for_a_length(spirv) else _SPARE
    longer = [
        as_given(np.concatenate([array, np.full(spare, 12345 + n).astype(array.dtype)]))
        for n, array in enumerate(arrays)
    ]
    mgr = kp.Manager()
    tensors = [mgr.tensor_t(array) for array in longer]
    constants = {name: as_given(value) for name, value in constants.items()}
    algorithm = mgr.algorithm(tensors, spirv, groups, **constants)
    sequence = mgr.sequence().record(kp.OpTensorSyncDevice(tensors))
    sequence.record(kp.OpAlgoDispatch(algorithm, *map(as_given, push)))
    sequence.record(kp.OpTensorSyncLocal(tensors)).eval()
    for tensor, before, array in zip(tensors, longer, arrays, strict=True):
        if not np.array_equal(tensor.data()[array.size :], before[array.size :]):
            print("past the end")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS + 5))
    _rehearse(*pickle.load(sys.stdin.buffer))
