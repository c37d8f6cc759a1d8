"""Carry values to and from a child program. A tensor keeps its layout and its sharing.

Each direction has two files. `NAME.bin` holds the raw storages, one after another, and `NAME.txt`
has a line for each value, which starts with its kind:

    bool 1 | int 5 | float 0x1.8p+1 | str x68656c6c6f (in hex) | dtype float32 | device cpu
    list COUNT, and then the items | dict COUNT, and then each key and its value
    tensor storage nbytes device dtype requires_grad conj neg offset dim sizes... strides...

Going in, a tensor has one more word before its dtype. It says what `in.bin` has for it: its whole
`storage`, `nothing`, or only its own `values`, which go back to their places in a storage of zeros.

`torch.save` would not do: C++ cannot resize what it loads, and it lacks several dtypes.
"""

import ctypes
import numbers
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import RunError, UsageError
from ..system import folders
from ..system.lazy import is_a, torch
from .building import libtorch

HEADER = "tensortrail/transfer.h"
FOLDER_VARIABLE = "TENSORTRAIL_TRANSFER"

_CPP_TYPES = {"bool": "bool", "int": "int64_t", "float": "double", "str": "std::string"}
_CPP_TYPES |= {"dtype": "torch::Dtype", "device": "torch::Device", "tensor": "torch::Tensor"}
_READ_WORD: dict[str, Callable[[str], object]] = {
    "bool": lambda word: word == "1",
    "int": int,
    "float": float.fromhex,
    "str": lambda word: os.fsdecode(bytes.fromhex(word[1:])),
    "dtype": lambda word: getattr(torch, word),
    "device": lambda word: torch.device(word),
}


def reading_lines(values: Mapping[str, object]) -> list[str]:
    kinds = {name: _cpp_type(name, value) for name, value in values.items()}
    lines = [f"[[maybe_unused]] {y} {x} = tensortrail_in.next<{y}>();" for x, y in kinds.items()]
    start, end = "tensortrail_transfer::Reader tensortrail_in;", "tensortrail_in.finish();"
    return [start, *lines, end] if values else []


def writing_lines(names: Sequence[str]) -> list[str]:
    start = "tensortrail_transfer::Writer tensortrail_out;"
    return [start, *(f"tensortrail_out.add({name});" for name in names)] if names else []


def send(
    values: Mapping[str, object], folder: Path, is_whole: Callable[[Any], bool] = lambda _: True
) -> list[tuple[str, int]]:
    """`is_whole` says if a tensor needs its whole storage. Returns the bytes for each name."""
    with open(folder / "in.txt", "w") as manifest, open(folder / "in.bin", "wb") as data:
        writer, sizes = _Writer(data, is_whole), []
        for name, value in values.items():
            start = data.tell()
            manifest.writelines(f"{line}\n" for line in writer.lines(value))
            sizes.append((name, data.tell() - start))
    return sizes


def ran_out_of_room(output: str) -> bool:
    """Whether a program's output ends with transfer.h's complaint about a full disk."""
    return output.rstrip().endswith(tuple(f"Python: {os.strerror(n)}" for n in folders.NO_ROOM))


def receive(names: Sequence[str], folder: Path, sent: Mapping[str, object]) -> dict[str, Any]:
    """The values of those names. What was sent as a NumPy array comes back as one."""
    if not (folder / "out.txt").exists():
        raise RunError("The program left before the end of the cell, where --out is sent.")
    with open(folder / "out.txt") as manifest, open(folder / "out.bin", "rb") as data:
        reader = _Reader(map(str.split, manifest), data)
        values = {name: reader.value(name) for name in names}
    for name, value in values.items():
        if is_a(sent.get(name), "numpy", "ndarray") and hasattr(value, "numpy"):
            values[name] = value.numpy(force=True)
    return values


def _kind(value: object) -> str:
    kinds = {
        "bool": isinstance(value, bool) or is_a(value, "numpy", "bool_"),
        "int": isinstance(value, numbers.Integral),
        "float": isinstance(value, numbers.Real),
        "str": isinstance(value, str | os.PathLike),
        "dtype": is_a(value, "torch", "dtype"),
        "device": is_a(value, "torch", "device"),
        "tensor": is_a(value, "torch", "Tensor") or is_a(value, "numpy", "ndarray"),
        "list": isinstance(value, list | tuple),
        "dict": isinstance(value, Mapping) and all(isinstance(key, str) for key in value),
    }
    return next(filter(kinds.get, kinds), "")


def _cpp_type(name: str, value: Any) -> str:
    kind = _kind(value)
    if kind in ("list", "dict"):
        types = {_cpp_type(name, item) for item in (value.values() if kind == "dict" else value)}
        types = {"double"} if types == {"int64_t", "double"} else types or {"torch::Tensor"}
        if len(types) > 1:
            raise UsageError(f"--in {name}: a C++ container holds one type, not {sorted(types)}.")
        return ("std::vector<{}>" if kind == "list" else "std::map<std::string, {}>").format(*types)
    if not kind:
        raise UsageError(
            f"--in {name}: its type is {type(value).__name__}. What can cross: tensors, NumPy "
            "arrays, numbers, strings, paths, dtypes, devices, and lists of those, or dicts with "
            "strings for keys."
        )
    if kind == "int" and not -(2**63) <= value < 2**63:
        raise UsageError(f"--in {name}: that integer does not fit in an int64_t.")
    if is_a(value, "numpy", "ndarray"):
        if not libtorch.has_torch():
            raise UsageError(f"--in {name}: an array becomes a tensor, and here there is no torch.")
        if value.dtype.kind not in "biufc" or value.dtype.char in "gG" or hasattr(value, "mask"):
            described = f"{type(value).__name__} of {value.dtype}"
            raise UsageError(f"--in {name}: no tensor is like this {described}.")
    elif kind == "tensor":
        if value.is_nested or value.is_quantized:
            raise _refusal("--in", name, "nested" if value.is_nested else "quantized")
        if (layout := str(value.layout).removeprefix("torch.").lstrip("_")) != "strided":
            raise _refusal("--in", name, layout)
    return _CPP_TYPES[kind]


class _Writer:
    def __init__(self, data: BinaryIO, needs_storage: Callable[[Any], bool]) -> None:
        self._data, self._needs_storage = data, needs_storage
        self._written: set[int] = set()
        self._storages: dict[int, tuple[int, object]] = {}  # held, so that no address is reused

    def lines(self, value: Any) -> Iterator[str]:
        kind = _kind(value)
        if kind in ("list", "dict"):
            yield f"{kind} {len(value)}"
            for item in value if kind == "list" else (x for pair in value.items() for x in pair):
                yield from self.lines(item)
        elif kind == "tensor":
            yield f"tensor {self._tensor(value)}"
        elif kind == "str":
            yield f"str x{os.fsencode(value).hex()}"
        elif kind in ("bool", "int", "float"):
            yield f"{kind} {float(value).hex() if kind == 'float' else int(value)}"
        else:
            yield f"{kind} {str(value).removeprefix('torch.')}"

    def _tensor(self, tensor: Any) -> str:
        if not isinstance(tensor, torch.Tensor):  # a copy, as torch has no backward strides
            tensor = torch.from_numpy(tensor.astype(tensor.dtype.newbyteorder("=")))
        storage = tensor.untyped_storage()
        index, _ = self._storages.setdefault(storage._cdata, (len(self._storages), storage))
        start = [index, storage.nbytes(), tensor.device, self._write(tensor, index)]
        dtype = str(tensor.dtype).removeprefix("torch.")
        bits = map(int, (tensor.requires_grad, tensor.is_conj(), tensor.is_neg()))
        layout = [tensor.storage_offset(), tensor.dim(), *tensor.shape, *tensor.stride()]
        return " ".join(map(str, [*start, dtype, *bits, *layout]))

    def _write(self, tensor: Any, index: int) -> str:
        if tensor.is_meta or index in self._written:
            return "nothing"
        storage, strides = tensor.untyped_storage(), tensor.stride()
        sizes = [n if step else min(n, 1) for n, step in zip(tensor.shape, strides, strict=True)]
        own = torch.empty(0, dtype=tensor.dtype, device=tensor.device)  # with no conj or neg bit
        own.set_(storage, tensor.storage_offset(), sizes, strides)
        if own.nbytes < storage.nbytes() and not self._needs_storage(tensor):
            self._data.write(_buffer(raw := own.contiguous().cpu()))
            return "values"
        raw = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage).cpu()
        self._data.write(_buffer(raw))
        self._written.add(index)
        return "storage"


class _Reader:
    def __init__(self, lines: Iterator[list[str]], data: BinaryIO) -> None:
        self._lines, self._data = lines, data
        self._storages: dict[str, Any] = {}

    def value(self, name: str) -> Any:
        match next(self._lines):
            case [kind, word] if kind in _READ_WORD:
                return _READ_WORD[kind](word)
            case ["list", count]:
                return [self.value(name) for _ in range(int(count))]
            case ["dict", count]:
                return {self.value(name): self.value(name) for _ in range(int(count))}
            case ["tensor", *words]:
                return self._tensor(*words)
            case ["dangling"]:
                raise RunError(
                    f"--out {name}: the tensor's memory has been freed. from_blob does not keep "
                    "memory alive: give its owner a longer life, or clone() the tensor."
                )
            case words:
                raise _refusal("--out", name, words[1])

    def _tensor(self, index: str, nbytes: str, device: str, dtype: str, *numbers: str) -> Any:
        requires_grad, conj, neg, offset, dim, *layout = map(int, numbers)
        if index not in self._storages:
            place = "meta" if device == "meta" else "cpu"
            raw = torch.empty(int(nbytes), dtype=torch.uint8, device=place)
            if not raw.is_meta:
                self._data.readinto(_buffer(raw))  # type: ignore[attr-defined]
            self._storages[index] = raw.to(device).untyped_storage()
        tensor = torch.empty(0, dtype=getattr(torch, dtype), device=device)
        tensor.set_(self._storages[index], offset, layout[:dim], layout[dim:])
        torch._C._set_conj(tensor, bool(conj))
        torch._C._set_neg(tensor, bool(neg))
        return tensor.requires_grad_(bool(requires_grad))


def _buffer(raw: Any) -> "ctypes.Array[ctypes.c_char]":
    # Not raw.numpy(), which forbids resizing the storage ever after.
    return (ctypes.c_char * int(raw.nbytes)).from_address(raw.data_ptr())


def _refusal(option: str, name: str, kind: str) -> UsageError:
    return UsageError(f"{option} {name}: only strided tensors can cross, and this one is {kind}.")
