"""--in and --out."""

import math
import random
from pathlib import Path

import numpy
import pytest
import torch
from strategies import random_view

from tensortrail import CompileError, RunError, UsageError

pytestmark = pytest.mark.any_torch

DTYPES = [
    torch.bool,
    torch.uint8,
    torch.uint16,
    torch.uint32,
    torch.int64,
    torch.float8_e4m3fn,
    torch.bfloat16,
    torch.float32,
    torch.float64,
    torch.complex64,
]


def layout(tensor):
    return tensor.dtype, tensor.device, tensor.shape, tensor.stride(), tensor.storage_offset()


def test_random_views_of_every_dtype_come_back_unchanged(cpp, shell):
    rng = random.Random(1)
    sent = {f"t{n}": random_view(rng, dtype) for n, dtype in enumerate(DTYPES * 4)}
    cpp(";", " ".join(f"--in {name} --out {name}" for name in sent), **sent)
    for name, before in sent.items():
        after = shell.user_ns[name]
        assert after is not before and layout(after) == layout(before)
        assert after.untyped_storage().tolist() == before.untyped_storage().tolist()


def test_cpp_sees_the_values_the_sharing_and_the_flags(cpp, shell):
    a = torch.arange(6.0).view(2, 3)
    z = torch.tensor([1 + 2j]).conj()
    cell = """b.add_(10);
std::cout << a[1][0].item<float>();
std::cout << a.storage().use_count() << a.use_count() << g.requires_grad();
auto c = a.t(), own = a.clone(), imag = torch::imag(z);"""
    inputs = {"a": a, "b": a[1], "z": z, "g": torch.ones(1, requires_grad=True)}
    line = "--in a --in b --in z --in g --out b --out c --out own --out z --out imag --out g"
    assert cpp(cell, line, **inputs).out == "13211"
    b, c, own = (shell.user_ns[name] for name in ("b", "c", "own"))
    assert a.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert b.untyped_storage().data_ptr() == c.data_ptr() != own.data_ptr()
    assert shell.user_ns["z"].item() == 1 - 2j and shell.user_ns["imag"].item() == -2
    assert shell.user_ns["g"].requires_grad


def test_other_values_cross_as_ordinary_cpp_types(cpp, shell):
    sent = {
        "int64_t": -(2**63),
        "double": 0.1,
        "bool": True,
        "std::string": 'é \n\0"',
        "torch::Dtype": torch.bfloat16,
        "torch::Device": torch.device("xpu", 1),
        "std::vector<double>": [math.inf, 2],
        "std::vector<std::string>": ["", "ab", ""],
        "std::map<std::string, std::vector<int64_t>>": {"b": [1], "a": [2, 3]},
    }
    values = {f"v{number}": value for number, value in enumerate(sent.values())}
    cell = "".join(
        f"static_assert(std::is_same_v<decltype({name}), {kind}>);\n"
        for name, kind in zip(values, sent, strict=True)
    )
    line = " ".join(f"--in {name} --out {name}" for name in [*values, "path"])
    cpp(cell, line, path=Path("a b/c"), **values)
    for name, before in {**values, "path": "a b/c"}.items():
        assert shell.user_ns[name] == before and type(shell.user_ns[name]) is type(before)


def test_a_state_dict_a_list_of_views_and_an_array_cross(cpp, shell):
    state, array = torch.nn.Linear(2, 3).state_dict(), numpy.arange(4, dtype=">i2")[::-1]
    cell = """state.at("bias").fill_(rows.size());
rows[0].add_(5);
array *= 2;
auto named = torch::nn::Linear(1, 1)->named_parameters();
auto sizes = state["weight"].sizes();
auto dtype = array.dtype();"""
    line = "--in state --in rows --in array --out state --out rows --out array"
    rows = list(torch.zeros(2, 1))
    cpp(cell, f"{line} --out named --out sizes --out dtype", state=state, rows=rows, array=array)
    got = shell.user_ns
    assert got["state"]["bias"].tolist() == [2] * 3 and got["state"]["weight"].equal(
        state["weight"]
    )
    assert got["rows"][1].as_strided([2], [1], 0).tolist() == [5, 0]
    assert isinstance(got["array"], numpy.ndarray) and got["array"].tolist() == [6, 4, 2, 0]
    assert (list(got["named"]), got["sizes"], got["dtype"]) == (
        ["weight", "bias"],
        [3, 2],
        torch.int16,
    )


def test_storage_can_still_grow_on_both_sides(cpp, shell):
    x = torch.ones(2)
    cpp("x.resize_({50});", "--in x --out x", x=x)
    assert shell.user_ns["x"].resize_(99)[:2].tolist() == x.resize_(99)[:2].tolist() == [1, 1]


def test_a_meta_tensor_keeps_its_device(cpp, shell):
    cpp("x = x.t();", "--in x --out x", x=torch.empty(10**6, 10**5, device="meta"))
    assert shell.user_ns["x"].is_meta and shell.user_ns["x"].stride() == (1, 10**5)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.eye(2).to_sparse(), "--in x: .* sparse_coo"),
        (object, "its type is object"),
        (lambda: [1, "a"], "one type"),
        (lambda: {1: 2}, "strings for keys"),
        (lambda: 2**63, "does not fit"),
        (lambda: numpy.array(["a"]), "ndarray of <U1"),
    ],
)
def test_other_inputs_are_refused_by_name(cpp, make, words):
    with pytest.raises(UsageError, match=words):
        cpp(";", "--in x", x=make())


@pytest.mark.parametrize(
    ("cell", "error", "words"),
    [
        ("auto y = torch::eye(2).to_sparse();", UsageError, "--out y: .* sparse_coo"),
        ("torch::Tensor y;", UsageError, "--out y: .* undefined"),
        ("auto y = torch::eye(2);\nreturn 0;", RunError, "left before the end"),
        ("auto y = torch::eye(2);\nabort();", RunError, "SIGABRT"),
        ("int* y;", CompileError, "--out"),
        (
            "auto y = torch::from_blob(std::vector<float>(1 << 26).data(), {1 << 26});",
            RunError,
            "--out y: the tensor's memory has been freed",
        ),
        ("auto z = torch::eye(2);", CompileError, "--out"),
        ("int main() {}", UsageError, "bare statements"),
    ],
)
def test_a_failed_out_leaves_no_old_value(cpp, shell, cell, error, words):
    with pytest.raises(error, match=words):
        cpp(cell, "--out y", y="as before")
    assert "y" not in shell.user_ns
