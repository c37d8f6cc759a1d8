"""One description of a tensor or a NumPy array: where each element is, and what it holds."""

import ctypes
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import UsageError
from ..system.lazy import is_a, numpy, torch

Index = tuple[int, ...]

_MASKED = "--"  # as NumPy and torch print it
_OPAQUE_DTYPE = re.compile(r"torch\.(u?int[1-7]|(bits|float[46]_|qu?int).*)")


class View:
    """Positions and strides are in bytes. A position is an address on the device."""

    name: str
    dtype: str
    device: str
    itemsize: int
    sizes: Index
    strides: Index
    first: int  # the position of element [0, 0, ...]
    block: range  # the positions of its whole storage
    notes: list[str]
    value: Callable[[Index], Any]
    read: Callable[[int, int], bytes]  # `count` bytes from a position in `block`
    decode: Callable[[bytes], Any]

    def position(self, index: Index) -> int:
        return self.first + sum(i * stride for i, stride in zip(index, self.strides, strict=True))

    def indices_at(self, position: int) -> Iterator[Index]:
        """The indices of the elements at `position`, with 0 along a dimension of stride 0."""
        if 0 in self.sizes:
            return
        moving = [d for d, stride in enumerate(self.strides) if stride and self.sizes[d] > 1]
        moving.sort(key=lambda d: -abs(self.strides[d]))
        # Count a backwards dimension from its far end, so that every step is forwards.
        lowest = tuple(n - 1 if s < 0 else 0 for n, s in zip(self.sizes, self.strides, strict=True))
        yield from self._search(moving, position - self.position(lowest), lowest)

    def _search(self, dims: list[int], distance: int, index: Index) -> Iterator[Index]:
        """Each way to cover `distance` by stepping from `index` along `dims`, longest first."""
        if not dims:
            yield from [index] if distance == 0 else []
            return
        dim, *rest = dims
        step = abs(self.strides[dim])
        reach = sum(abs(self.strides[d]) * (self.sizes[d] - 1) for d in rest)
        fewest = max(0, -((reach - distance) // step))
        for count in range(fewest, min(self.sizes[dim] - 1, distance // step) + 1):
            moved = (*index[:dim], abs(index[dim] - count), *index[dim + 1 :])
            yield from self._search(rest, distance - count * step, moved)


def is_drawable(thing: object) -> bool:
    return is_a(thing, "torch", "Tensor") or is_a(thing, "numpy", "ndarray")


def of(thing: Any, name: str) -> View:
    if is_a(thing, "torch.masked", "MaskedTensor"):
        kept = thing.get_mask()
        return _with_mask(_OfTensor(thing.get_data(), name), lambda index: not kept[index])
    if is_a(thing, "torch", "Tensor"):
        return _OfTensor(thing, name)
    if not is_a(thing, "numpy", "ndarray"):
        kind = type(thing).__name__
        kind = f"a {kind} scalar" if is_a(thing, "numpy", "generic") else f"of type {kind}"
    elif thing.dtype.kind not in "biufc":
        kind = f"an array of {'strings' if thing.dtype.kind in 'SUT' else f'dtype {thing.dtype}'}"
    elif is_a(thing, "numpy.ma", "MaskedArray"):
        return _with_mask(_OfArray(thing.data, name), lambda at: thing[at] is numpy.ma.masked)
    else:
        return _OfArray(thing, name)
    raise UsageError(f"show draws tensors and numeric arrays; {name} is {kind}.")


def _why_undrawable(tensor: Any) -> str | None:
    kind = f"of type {type(tensor).__name__}"
    if torch.nn.parameter.is_lazy(tensor):
        return f"is {kind}, which has no shape or memory until its lazy module is first called"
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        form = "nested" if tensor.is_nested else "quantized" if tensor.is_quantized else None
        return f"is {form or tensor.layout}, not a plain strided tensor"
    if tensor.device.type == "lazy":
        return "is on the lazy device, which holds a graph and not memory. Draw its .cpu() copy"
    is_fake = isinstance(tensor, torch._subclasses.FakeTensor)
    if not is_fake and type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"is {kind}, a subclass that handles its own operators. Draw the tensors it wraps"
    if any(isinstance(n, torch.SymInt) for n in (*tensor.shape, *tensor.stride())):
        return "has symbolic sizes or strides"
    try:
        if tensor.untyped_storage().device.type == "meta":
            return None
        tensor.untyped_storage().data_ptr()
    except RuntimeError:
        return "has no memory of its own, as happens inside vmap, grad and other transforms"
    if _OPAQUE_DTYPE.fullmatch(str(tensor.dtype)):
        advice = "Draw its bytes, with .view(torch.uint8)"
        return f"has dtype {tensor.dtype}, whose elements torch cannot read one by one. {advice}"
    return None


def _with_mask(view: View, is_masked: Callable[[Index], bool]) -> View:
    """The grid hides a masked element. The strip still shows what its slot holds."""
    held = view.value
    view.value = lambda index: _MASKED if is_masked(index) else held(index)
    view.notes.append(f"{_MASKED} is masked")
    return view


class _OfTensor(View):
    def __init__(self, tensor: Any, name: str) -> None:
        if reason := _why_undrawable(tensor):
            raise UsageError(f"show cannot draw {name}: it {reason}.")
        storage, self.itemsize = tensor.untyped_storage(), tensor.element_size()
        self.name, self.notes, self.sizes = name, list(_notes(tensor)), tuple(tensor.shape)
        self.dtype, self.device = str(tensor.dtype).removeprefix("torch."), str(tensor.device)
        self.strides = tuple(stride * self.itemsize for stride in tensor.stride())
        has_values = storage.device.type != "meta"  # a fake tensor names another device
        # Storages with no memory all have the address 0, so give each a place of its own.
        start = (has_values and storage.data_ptr()) or -(storage._cdata << 64)
        self.block = range(start, start + storage.nbytes())
        self.first = start + tensor.storage_offset() * self.itemsize
        last = self.position(tuple(size - 1 for size in self.sizes))
        if tensor.numel() and last + self.itemsize > self.block.stop:
            raise UsageError(f"{name} reaches past the end of its storage, so it cannot be read.")
        for_real = torch.utils._python_dispatch._disable_current_modes  # as under a FakeTensorMode

        def value(index: Index) -> Any:
            with for_real():
                return tensor.detach()[index].item() if has_values else None

        def read(position: int, count: int) -> bytes:
            if not has_values:
                return b""
            with for_real():
                raw = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
                return bytes(raw[position - start :][:count].tolist())

        def decode(data: bytes) -> Any:
            with for_real():
                raw = torch.tensor(list(data), dtype=torch.uint8)
                return raw.view(tensor.dtype).item() if data else None

        self.value, self.read, self.decode = value, read, decode


def _notes(tensor: Any) -> Iterator[str]:
    if tensor.is_contiguous():
        yield "contiguous"
    else:
        is_last = tensor.dim() == 4 and tensor.is_contiguous(memory_format=torch.channels_last)
        yield "channels-last" if is_last else "not contiguous"
    if tensor.is_conj():
        yield "conjugated on reading"
    if tensor.is_neg():
        yield "negated on reading"
    if isinstance(tensor, torch._subclasses.FakeTensor):
        yield "fake"


class _OfArray(View):
    def __init__(self, array: Any, name: str) -> None:
        self.name, self.dtype, self.device = name, array.dtype.name, "cpu"
        self.itemsize, self.sizes, self.strides = array.itemsize, array.shape, array.strides
        self.notes = ["contiguous" if array.flags.c_contiguous else "not contiguous", "NumPy"]
        self.value, self.read = lambda index: array[index].item(), ctypes.string_at
        self.decode = lambda data: numpy.frombuffer(data, array.dtype).item()
        owner = base = array
        while (base := getattr(base, "base", None)) is not None:  # as_strided puts a dummy between
            owner = base if isinstance(base, numpy.ndarray) else owner
        reaches = [(size - 1) * step for size, step in zip(owner.shape, owner.strides, strict=True)]
        low = owner.ctypes.data + sum(reach for reach in reaches if reach < 0)
        size = sum(map(abs, reaches)) + owner.itemsize if owner.size else 0
        self.first, self.block = array.ctypes.data, range(low, low + size)
