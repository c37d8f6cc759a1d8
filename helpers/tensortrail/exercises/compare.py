"""Say how a result differs from the expected one, in the words a teacher would use."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..draw import layout, views
from ..system.lazy import numpy, torch
from .spec import Mistake


def same(got: Any, want: Any, subject: str = "The result", tolerance: float | None = None) -> None:
    """Raise a Mistake unless type, shape, dtype, device and values agree. Nothing broadcasts."""
    lone_none = (got is None) != (want is None)
    has_tensor = views.is_drawable(got) or views.is_drawable(want)
    if has_tensor and _kind(got) == _kind(want):
        _same_tensor(got, want, subject, tolerance)
    elif isinstance(want, list | tuple) and isinstance(got, list | tuple):
        if len(got) != len(want):
            raise Mistake(f"{subject} has {len(got)} items; it should have {len(want)}.")
        for number, pair in enumerate(zip(got, want, strict=True)):
            same(*pair, f"Item {number} of {subject[0].lower()}{subject[1:]}", tolerance)
    elif isinstance(want, dict) and isinstance(got, dict):  # named observations, or weights
        if got.keys() != want.keys():
            raise Mistake(f"{subject} has the keys {list(got)}; it should have {list(want)}.")
        for key in want:
            same(got[key], want[key], key, tolerance)
    elif isinstance(want, list | tuple | dict) or has_tensor or lone_none:
        raise Mistake(f"{subject} is {_kind(got)}; it should be {_kind(want)}.")
    elif not _same_scalar(got, want, tolerance):
        raise Mistake(f"{subject} is {describe(got)}; it should be {describe(want)}.")


def same_inputs(inputs: Any, their_inputs: Any, tolerance: float | None) -> None:
    try:
        for mine, theirs in zip(tensors_in(inputs), tensors_in(their_inputs), strict=True):
            same(mine, theirs, "After the call, the input", tolerance)
            # A write that strays outside a view lands in the tensor that it was cut from.
            if getattr(theirs, "_base", None) is not None:
                subject = "After the call, the tensor that the input is a view of"
                same(mine._base, theirs._base, subject, tolerance)
    except Mistake as mistake:
        labels = ("as you left it", "as it should be left")
        mistake.pictures = dict(zip(labels, mistake.pictures.values(), strict=False))
        raise


def same_strides(got: Any, want: Any) -> None:
    for mine, theirs in zip(tensors_in(got), tensors_in(want), strict=True):
        a, b = views.of(mine, ""), views.of(theirs, "")
        # The stride of a dimension with one index is never used.
        used = zip(a.sizes, a.strides, b.strides, strict=True)
        if 0 not in a.sizes and any(size > 1 and x != y for size, x, y in used):
            x, y = ([stride // v.itemsize for stride in v.strides] for v in (a, b))
            reason = f"The values are right, but the strides are {x}, not {y} ({b.notes[0]})."
            raise Mistake(reason, {"yours": mine, "expected": theirs})


def same_sharing(got: Any, inputs: Sequence[Any], want: Any, their_inputs: Sequence[Any]) -> None:
    """Each result must be a view of an input where the reference's is, and a copy elsewhere."""
    sources = list(zip(tensors_in(inputs), tensors_in(their_inputs), strict=True))
    for mine, theirs in zip(tensors_in(got), tensors_in(want), strict=True):
        for source, their_source in sources:
            is_view, should_be = _overlap(mine, source), _overlap(theirs, their_source)
            if 0 not in theirs.shape and is_view != should_be:
                found, wanted = ("a view", "a copy") if is_view else ("a copy", "a view")
                fault = f"the result is {found} of the input; it should be {wanted}."
                raise Mistake(f"The values are right, but {fault}", dict(input=source, yours=mine))


def tensors_in(value: Any) -> Iterator[Any]:
    if views.is_drawable(value):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def describe(value: Any) -> str:
    """A short, stable spelling of an argument or a result."""
    if views.is_drawable(value):
        return f"<{', '.join(_facts(value))}>"
    if isinstance(value, list | tuple) and any(True for _ in tensors_in(value)):
        return f"[{', '.join(map(describe, value))}]"
    if callable(value):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    text = repr(value)
    return text if len(text) <= 80 else text[:79] + "…"


def _facts(value: Any) -> Iterator[str]:
    kind = "array" if _is_array(value) else "tensor"
    yield f"{str(value.dtype).removeprefix('torch.')} {kind} of sizes {list(value.shape)}"
    if _is_array(value) or value.layout != torch.strided:
        return
    if not value.is_contiguous():
        yield f"strides {list(value.stride())}"
    if value.storage_offset():
        yield f"offset {value.storage_offset()}"
    if value.device.type != "cpu":
        yield f"on {value.device}"
    if value.requires_grad:
        yield "requires grad"
    if 0 < value.numel() <= 12 and not value.is_meta and not value.is_complex():
        yield f"values {_rounded(value.tolist())}"


def _rounded(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_rounded, values))}]"
    return layout.format_value(values)


def _same_tensor(got: Any, want: Any, subject: str, tolerance: float | None) -> None:
    both, more = {"yours": got, "expected": want}, ["layout", "device", "requires_grad"]
    for fact in ["sizes", "dtype", *([] if _is_array(want) else more)]:
        mine, theirs = (list(x.shape) if fact == "sizes" else getattr(x, fact) for x in (got, want))
        if mine != theirs:
            reason = f"{subject} has {fact} {mine}; it should have {theirs}."
            raise Mistake(reason, {} if fact == "requires_grad" else both)
    if (index := _first_difference(got, want, tolerance)) is not None:
        mine, theirs = got[index].item(), want[index].item()
        if layout.format_value(mine) != layout.format_value(theirs):
            mine, theirs = layout.format_value(mine), layout.format_value(theirs)
        place = f" at {list(index)}" if index else ""
        raise Mistake(f"{subject} has the value {mine}{place}; it should be {theirs}.", both)


def _first_difference(got: Any, want: Any, tolerance: float | None) -> tuple[int, ...] | None:
    if _is_array(want):
        epsilon = numpy.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
    elif want.is_meta:
        return None
    else:
        inexact = want.is_floating_point() or want.is_complex()
        epsilon = torch.finfo(want.dtype).eps if inexact else 0
        got, want = _as_array(got), _as_array(want)
    allowed = 8 * epsilon if tolerance is None else tolerance
    if allowed:
        agree = numpy.isclose(got, want, rtol=allowed, atol=allowed, equal_nan=True)
    else:
        agree = (got == want) | ((got != got) & (want != want))
    return next((tuple(map(int, index)) for index in numpy.argwhere(~agree)), None)


def _as_array(tensor: Any) -> Any:
    dense = tensor.detach().to_dense().cpu()
    # The copy matters: .numpy() on the original would stop its storage from ever growing.
    return (dense.double() if dense.is_floating_point() else dense).clone().numpy(force=True)


def _same_scalar(got: Any, want: Any, tolerance: float | None) -> bool:
    if isinstance(want, float) and isinstance(got, int | float):
        allowed = 1e-6 if tolerance is None else tolerance
        both_nan = math.isnan(got) and math.isnan(want)
        return both_nan or math.isclose(got, want, rel_tol=allowed, abs_tol=allowed)
    return bool(got == want)


def _overlap(a: Any, b: Any) -> bool:
    x, y = views.of(a, "").block, views.of(b, "").block
    return x.start < y.stop and y.start < x.stop


def _is_array(value: Any) -> bool:
    return hasattr(value, "ctypes")


def _kind(value: Any) -> str:
    if views.is_drawable(value):
        return "a NumPy array" if _is_array(value) else "a tensor"
    return "None" if value is None else f"of type {type(value).__name__}"
