"""The real library reads what lesson 22's writers.h writes, and a failed write loses nothing."""

import contextlib
import json
import random
import resource
import signal
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from tensortrail import run
from tensortrail.cpp import modules
from tensortrail.cpp.building import build
from tensortrail.exercises import executable
from tensortrail.system import folders

FOLDER = folders.notebooks() / "projects/tensor_files"
BINDINGS = f"""#include <torch/extension.h>
#include "{FOLDER}/readers.h"
#include "{FOLDER}/writers.h"
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{
  using Metadata = std::map<std::string, std::string>;
  m.def("write", &write_safetensors, py::arg(), py::arg(), py::arg("metadata") = Metadata());
  m.def("read", &read_safetensors);
  m.def("write_undefined", [](std::string path) {{ write_safetensors(path, {{{{"w", {{}}}}}}); }});
}}"""
DIES_WRITING = f"""#include "{FOLDER}/writers.h"
#include <csignal>
int main(int, char** argv) {{
  replace_file(argv[1], [](std::ostream& file) {{
    file << std::string(9999, 'x') << std::flush;
    std::raise(SIGKILL);
  }});
}}"""
COMMON = ["float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8"]
COMMON += ["uint8", "bool"]
RARE = ["uint64", "uint32", "uint16", "complex64", "float8_e4m3fn", "float8_e4m3fnuz"]
RARE += ["float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu", "float4_e2m1fn_x2"]


@pytest.fixture(scope="module")
def files() -> ModuleType:
    return modules.load("file_writers", build.module("file_writers", BINDINGS).build().path)


@pytest.fixture
def path(tmp_path: Path) -> str:
    return str(tmp_path / "a.safetensors")


@pytest.fixture
def old_file(path: str) -> Iterator[str]:
    """It must be as it was after the test, with nothing beside it."""
    save_file({"old": torch.ones(3)}, path)
    before = Path(path).read_bytes()
    yield path
    assert Path(path).read_bytes() == before
    assert list(Path(path).parent.iterdir()) == [Path(path)]


def layouts(name: str) -> dict[str, torch.Tensor]:
    dtype, chance = getattr(torch, name), torch.Generator().manual_seed(0)
    limit = 2 if dtype == torch.bool else 256
    raw = torch.randint(limit, (3, 5, 7 * dtype.itemsize), generator=chance, dtype=torch.uint8)
    whole = raw.view(dtype)
    views = {"whole": whole, "tied": whole, "offset": whole[2], "empty": whole[:, :0]}
    views |= {"transposed": whole.permute(2, 0, 1), "strided": whole[1, :, 3]}
    views |= {"expanded": whole[0, :1].expand(4, 7)}
    if name != "float4_e2m1fn_x2":
        views["0-d"] = whole[1, 2, 3]
    return {f"{name} {kind}": view for kind, view in views.items()}


def bits(tensors: dict[str, torch.Tensor]) -> dict[str, object]:
    integers = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return {
        k: (x.dtype, x.shape, x.view(integers[x.itemsize]).tolist()) for k, x in tensors.items()
    }


@pytest.mark.parametrize("dtype", COMMON + RARE)
def test_the_library_reads_each_dtype_in_each_layout(
    files: ModuleType, path: str, dtype: str
) -> None:
    tensors = layouts(dtype)
    try:
        save_file({"w": tensors[f"{dtype} whole"]}, path)
        load_file(path)
    except Exception:
        assert dtype in RARE
        pytest.skip("this safetensors is older than the dtype")
    files.write(path, tensors)
    assert bits(load_file(path)) == bits(tensors)


def test_mixed_dtypes_are_aligned_and_both_readers_agree(files: ModuleType, path: str) -> None:
    tensors = {name: x for dtype in COMMON for name, x in layouts(dtype).items()}
    files.write(path, tensors)
    assert bits(load_file(path)) == bits(files.read(path)) == bits(tensors)
    raw = Path(path).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    for name, entry in json.loads(raw[8:start]).items():
        assert (start + entry["data_offsets"][0]) % tensors[name].itemsize == 0


def test_lazy_signs_and_parameters_are_written_by_value(files: ModuleType, path: str) -> None:
    z = torch.tensor([1 + 2j])
    tensors = {"conj": z.conj(), "neg": z.conj().imag, "p": torch.ones(2, requires_grad=True)}
    files.write(path, tensors)
    read = {name: x.tolist() for name, x in load_file(path).items()}
    assert read == {"conj": [1 - 2j], "neg": [-2], "p": [1, 1]}


def test_no_tensors_and_a_bare_file_name(
    files: ModuleType, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    files.write("bare", {})
    assert load_file("bare") == {}


def test_odd_names_and_metadata(files: ModuleType, path: str) -> None:
    chance = random.Random(0)
    letters = '"\\/\b\f\n\r\t\0\x1f\x7f\x80 ,{}éu0\u07ff\u0800層\uffff\U00010000😀\U0010ffff'
    names = ["", *("".join(chance.choices(letters, k=4)) for _ in range(200))]
    tensors = {name: torch.tensor(number) for number, name in enumerate(names)}
    files.write(path, tensors, metadata := {name: name[::-1] for name in names})
    assert bits(load_file(path)) == bits(files.read(path)) == bits(tensors)
    with safe_open(path, "pt") as file:
        assert file.metadata() == metadata


def test_a_name_is_taken_only_if_it_is_utf8(files: ModuleType, path: str) -> None:
    chance, edges = random.Random(0), b"a\x80\x8f\x90\x9f\xa0\xbf"
    for first in b"\x80\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xf8\xff":
        for _ in range(40):
            name = bytes([first, *chance.choices(edges, k=chance.randrange(4))])
            is_utf8 = name.decode(errors="ignore").encode() == name
            with contextlib.nullcontext() if is_utf8 else pytest.raises(RuntimeError, match="UTF"):
                files.write(path, {name: torch.ones(1)})


@pytest.mark.parametrize(
    ("name", "tensor", "words"),
    [
        ("__metadata__", torch.ones(1), "keeps the name"),
        ("w", torch.ones(1, dtype=torch.complex128), "w has the dtype ComplexDouble"),
        ("w", torch.ones(1).to_sparse(), "w is not dense"),
        ("w", torch.ones(1, device="meta"), "w is a meta tensor"),
        ("w", torch.empty((), dtype=torch.float4_e2m1fn_x2), "needs a dimension"),
    ],
    ids=["name", "dtype", "sparse", "meta", "pair"],
)
def test_what_the_format_cannot_hold_is_named(
    files: ModuleType, old_file: str, name: str, tensor: torch.Tensor, words: str
) -> None:
    with pytest.raises(RuntimeError, match=words):
        files.write(old_file, {"good": torch.ones(1), name: tensor})


def test_an_undefined_tensor_is_named(files: ModuleType, old_file: str) -> None:
    with pytest.raises(RuntimeError, match="w is an undefined tensor"):
        files.write_undefined(old_file)


@pytest.mark.parametrize(("elements", "room"), [(10, 0), (10, 100), (10**5, 200_000)])
def test_a_full_disk_loses_nothing(
    files: ModuleType, old_file: str, elements: int, room: int
) -> None:
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(RuntimeError, match="cannot write .*File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))  # Python ignores SIGXFSZ
            files.write(old_file, {"w": torch.ones(elements)})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_path_that_cannot_be_a_file_is_an_error(files: ModuleType, tmp_path: Path) -> None:
    with pytest.raises(RuntimeError, match="cannot create .*No such file"):
        files.write(str(tmp_path / "missing/a"), {})
    (folder := tmp_path / "folder").mkdir()
    with pytest.raises(RuntimeError, match="Is a directory"):
        files.write(str(folder), {})
    assert list(tmp_path.iterdir()) == [folder]


def test_a_kill_loses_nothing_and_the_next_write_tidies_up(files: ModuleType, path: str) -> None:
    save_file({"old": torch.ones(3)}, path)
    assert run(executable(DIES_WRITING), path, check=False).status == -signal.SIGKILL
    assert list(load_file(path)) == ["old"] and Path(f"{path}.partial").exists()
    files.write(path, {"new": torch.ones(3)})
    assert list(load_file(path)) == ["new"] and not Path(f"{path}.partial").exists()
