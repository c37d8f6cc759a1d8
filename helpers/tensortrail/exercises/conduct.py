"""What a call of an answer does besides return: the errors it raises, and the state it leaves."""

import contextlib
import dis
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..course.status import Status
from ..cpp.explaining import faults
from ..errors import CellError, SetupError, TensorTrailError
from . import compare
from .spec import Mistake

# What pybind11, torch and the C++ library say of a failed conversion, a bad index or a division.
_SLIP = re.compile(
    r"incompatible \w+ arguments|Unable to cast|Expected a value of|_M_range_check|ZeroDivision"
    r"|Dimension (out of range|specified as)|out of (range for tensor|bounds for dim)|many indices"
)


def refuses(call: Callable[[], Any], problem: str, cpp: bool = False) -> Exception:
    """The error with which `call` deliberately refuses. Any other outcome is a Mistake."""
    try:
        got = call()
    except Exception as error:
        if isinstance(error, Mistake | SetupError) or is_blank(error):
            raise
        if _is_deliberate(error, cpp):
            return error
        advice = f"That error is an accident. Test for the problem ({problem}) first."
        raise Mistake(f"{explain(error)}\n{advice}") from None
    raise Mistake(f"It should raise an error ({problem}), but returned {compare.describe(got)}.")


def _is_deliberate(error: Exception, cpp: bool) -> bool:
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    if last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]:  # or `assert`
        return not isinstance(error, AttributeError)  # which is how a __getattr__ meets a typo
    # Python itself raises the last two by accident. In C++, it takes a check to raise them.
    kinds = (RuntimeError, ValueError, *((TypeError, LookupError) if cpp else ()))
    return isinstance(error, kinds) and not _SLIP.search(str(error))


def is_blank(error: BaseException) -> bool:
    # torch raises NotImplementedError too, but always with a message.
    return str(error) == Status.NOT_ATTEMPTED or repr(error) == "NotImplementedError()"


def explain(error: BaseException) -> str:
    if isinstance(error, TensorTrailError):  # from building or running a file or a program
        return error.brief if isinstance(error, CellError) else str(error)
    message = faults.without_frames(str(error)).partition("Invoked with")[0]
    return f"It raised {type(error).__name__}: {message.strip()[:500]}"


@contextlib.contextmanager
def seeded() -> Iterator[None]:
    """The same random numbers and modes on every check, and the notebook's left as they were."""
    with contextlib.ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            undo.enter_context(torch.inference_mode(False))
            torch.default_generator.manual_seed(0)
        yield


@contextlib.contextmanager
def same_settings() -> Iterator[None]:
    """Put back each of torch's settings that the block leaves changed, and call that a Mistake."""
    before = [(name, read, write, read()) for name, read, write in _settings()]
    try:
        yield
    finally:
        changed = []
        for name, read, write, old in before:
            if (new := read()) != old:
                changed.append(f"After the call, {name} is {new}; it should still be {old}.")
                write(old)
        if changed:
            raise Mistake("\n".join([*changed, "A guard, or a `with`, puts a setting back."]))


def _settings() -> Iterator[tuple[str, Callable[[], Any], Callable[[Any], object]]]:
    if not (torch := sys.modules.get("torch")):
        return
    yield "inference mode", torch.is_inference_mode_enabled, id  # only seeded() can put it back
    yield "grad mode", torch.is_grad_enabled, torch.set_grad_enabled
    yield "the default dtype", torch.get_default_dtype, torch.set_default_dtype
    # None is a faster "cpu", but after it torch 2.8's get_default_device raises.
    devices = lambda: torch.empty(0).device, torch.set_default_device
    yield "the default device", devices[0], lambda to: devices[1](None if to.type == "cpu" else to)
    yield "the number of threads", torch.get_num_threads, torch.set_num_threads
    for kind in ("sim", "xpu", "cuda"):
        if (module := getattr(torch, kind, None)) and module.is_initialized():
            yield "the current device", module.current_device, module.set_device
            yield "the current stream", module.current_stream, module.set_stream
