"""Carry tensors to and from a child program, layout and sharing included.

Each direction has two files. `NAME.bin` holds the raw storages, one after another, and
`NAME.txt` has a line per tensor:

    storage nbytes device dtype requires_grad conj neg offset dim sizes... strides...

`torch.save` would not do: C++ cannot resize what it loads, and it lacks several dtypes.
"""

import ctypes
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .. import folders
from ..errors import RunError, UsageError

if TYPE_CHECKING:
    import torch

HEADER = "tensortrail/transfer.h"
FOLDER_VARIABLE = "TENSORTRAIL_TRANSFER"


def reading_lines(names: Sequence[str]) -> list[str]:
    start = f"tensortrail_transfer::Reader<{len(names)}> tensortrail_in;"
    lines = [f"[[maybe_unused]] torch::Tensor {name} = tensortrail_in.next();" for name in names]
    return [start, *lines] if names else []


def writing_lines(names: Sequence[str]) -> list[str]:
    start = f"tensortrail_transfer::Writer<{len(names)}> tensortrail_out;"
    return [start, *(f"tensortrail_out.add({name});" for name in names)] if names else []


def check_sendable(tensors: Mapping[str, object]) -> None:
    import torch

    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise UsageError(
                f"--in {name}: it is a {type(tensor).__name__}, not a tensor. "
                "Wrap it in torch.as_tensor(), or pass a number or a path with --args."
            )
        if tensor.is_nested or tensor.is_quantized:
            raise _refusal("--in", name, "nested" if tensor.is_nested else "quantized")
        if tensor.layout != torch.strided:
            raise _refusal("--in", name, str(tensor.layout).removeprefix("torch.").lstrip("_"))


def send(tensors: Mapping[str, "torch.Tensor"], folder: Path) -> None:
    import torch

    indices: dict[int, int] = {}
    with open(folder / "in.txt", "w") as manifest, open(folder / "in.bin", "wb") as data:
        for tensor in tensors.values():
            storage = tensor.untyped_storage()
            if storage._cdata not in indices and not tensor.is_meta:
                raw = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage).cpu()
                data.write(_buffer(raw))
            index = indices.setdefault(storage._cdata, len(indices))
            dtype = str(tensor.dtype).removeprefix("torch.")
            bits = map(int, (tensor.requires_grad, tensor.is_conj(), tensor.is_neg()))
            layout = [tensor.storage_offset(), tensor.dim(), *tensor.shape, *tensor.stride()]
            print(index, storage.nbytes(), tensor.device, dtype, *bits, *layout, file=manifest)


def ran_out_of_room(output: str) -> bool:
    """Whether a program's output ends with transfer.h's complaint about a full disk."""
    return output.rstrip().endswith(tuple(f"Python: {os.strerror(n)}" for n in folders.NO_ROOM))


def receive(names: Sequence[str], folder: Path) -> dict[str, "torch.Tensor"]:
    import torch

    manifest = folder / "out.txt"
    lines = manifest.read_text().splitlines() if manifest.exists() else []
    if len(lines) != len(names):
        raise RunError("The program left before the end of the cell, where --out is sent.")
    storages: dict[str, torch.UntypedStorage] = {}
    tensors = {}
    with open(folder / "out.bin", "rb") as data:
        for name, line in zip(names, lines, strict=True):
            if line.startswith("refused"):
                raise _refusal("--out", name, line.split()[1])
            index, nbytes, device, dtype, *numbers = line.split()
            requires_grad, conj, neg, offset, dim, *layout = map(int, numbers)
            if index not in storages:
                place = "meta" if device == "meta" else "cpu"
                raw = torch.empty(int(nbytes), dtype=torch.uint8, device=place)
                if not raw.is_meta:
                    data.readinto(_buffer(raw))
                storages[index] = raw.to(device).untyped_storage()
            tensor = torch.empty(0, dtype=getattr(torch, dtype), device=device)
            tensor.set_(storages[index], offset, layout[:dim], layout[dim:])
            torch._C._set_conj(tensor, bool(conj))
            torch._C._set_neg(tensor, bool(neg))
            tensors[name] = tensor.requires_grad_(bool(requires_grad))
    return tensors


def _buffer(raw: "torch.Tensor") -> "ctypes.Array[ctypes.c_char]":
    # Not raw.numpy(), which forbids resizing the storage ever after.
    return (ctypes.c_char * int(raw.numel())).from_address(raw.data_ptr())


def _refusal(option: str, name: str, kind: str) -> UsageError:
    return UsageError(f"{option} {name}: only strided tensors can cross, and this one is {kind}.")
