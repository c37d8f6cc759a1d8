"""Lesson 17's readers.h reads what the real libraries write, and refuses a damaged file."""

import contextlib
import json
import random

import numpy
import pytest
import torch
from safetensors.torch import load_file, save_file

from tensortrail.cpp import modules
from tensortrail.cpp.building import build
from tensortrail.system import folders

HEADER = folders.notebooks() / "projects/tensor_files/readers.h"
DTYPES = ["float64", "float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
SIZES = [(), (0, 3), (5,), (2, 3, 4)]


@pytest.fixture(scope="module")
def readers():
    cell = f'#include <torch/extension.h>\n#include "{HEADER}"\n'
    cell += "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {"
    cell += 'm.def("safetensors", &read_safetensors).def("npy", &read_npy); }'
    return modules.load("file_readers", build.module("file_readers", cell).build().path)


def samples(dtypes):
    torch.manual_seed(0)
    return [torch.randint(9, sizes).to(getattr(torch, x)) for x in dtypes for sizes in SIZES]


def test_safetensors_of_every_dtype_with_odd_names_and_metadata(readers, tmp_path):
    saved = {f'größe "{i}".w': x for i, x in enumerate(samples([*DTYPES, "bfloat16"]))}
    save_file(saved, tmp_path / "a", metadata={"config": '{"layers": [1, 2]}\n'})
    torch.testing.assert_close(readers.safetensors(str(tmp_path / "a")), saved, rtol=0, atol=0)


def with_header(file, header):
    file.write_bytes(len(header).to_bytes(8, "little") + header + b"\7")
    return str(file)


def test_every_escape_in_a_name_is_undone(readers, tmp_path):
    chance, entry = random.Random(0), {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
    letters = '"\\/\b\f\n\r\t\0\x1f\x7f\x80éu0\u07ff\u0800層\uffff\U00010000😀\U0010ffff'
    for _ in range(100):
        name = "".join(chance.choices(letters, k=5))
        file = with_header(tmp_path / "a", json.dumps({name: entry}).replace("/", "\\/").encode())
        assert list(readers.safetensors(file)) == list(load_file(file)) == [name]


@pytest.mark.parametrize("name", [r"\x41", r"\u12", r"\u+123", r"\ud83d", r"\ude00\ud83d"])
def test_a_faulty_escape_is_refused(readers, tmp_path, name):
    header = '{"NAME": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}'.replace("NAME", name)
    with pytest.raises(RuntimeError, match="unknown escape|half a character"):
        readers.safetensors(with_header(tmp_path / "a", header.encode()))


@pytest.mark.parametrize("order", "CF")
def test_npy_of_every_dtype_in_both_orders(readers, tmp_path, order):
    for saved in samples(DTYPES):
        numpy.save(tmp_path / "a.npy", saved.numpy().copy(order))
        torch.testing.assert_close(readers.npy(str(tmp_path / "a.npy")), saved, rtol=0, atol=0)


def test_npy_with_the_other_byte_order_is_refused(readers, tmp_path):
    numpy.save(tmp_path / "a.npy", numpy.ones(3, ">f4"))
    with pytest.raises(RuntimeError, match="does not know the dtype >f4"):
        readers.npy(str(tmp_path / "a.npy"))


@pytest.mark.parametrize("kind", ["safetensors", "npy"])
def test_a_short_file_is_refused_and_a_damaged_one_reads_only_its_own_bytes(
    readers, tmp_path, kind
):
    save_file({"w": torch.ones(2, 3)}, tmp_path / "a.safetensors")
    numpy.save(tmp_path / "a.npy", numpy.ones((2, 3), "f4"))
    file, read, chance = tmp_path / f"a.{kind}", getattr(readers, kind), random.Random(0)
    whole = file.read_bytes()
    for length in range(len(whole)):
        file.write_bytes(whole[:length])
        with pytest.raises(RuntimeError):
            read(str(file))
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice(b'0189-,:"[]{}() ')
        file.write_bytes(damaged)
        with contextlib.suppress(RuntimeError):
            result = read(str(file))
            for tensor in result.values() if kind == "safetensors" else [result]:
                assert tensor.numpy().tobytes() in damaged
