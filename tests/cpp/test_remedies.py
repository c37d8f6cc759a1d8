"""Each error in the table is caused, and gets its remedy, and the remedy works."""

import re

import pytest
import torch
from remedy_cells import TABLE, as_if_saved_on, assert_remedied, complaint, rows_with

from tensortrail import CompileError, RunError, run
from tensortrail.course import lessons
from tensortrail.cpp.building import toolchain
from tensortrail.cpp.explaining import diagnostics, python_habits, remedies
from tensortrail.exercises import executable

CAUSES = [
    pytest.param(name, marks=[pytest.mark.slow] if "slow" in TABLE[name] else [])
    for name in rows_with("cell")
]
KEYS = "stage words message remedy meaning names only code lesson shown cell corrected before"
KEYS += " needs slow"


@pytest.mark.parametrize("name", TABLE)
def test_a_row_is_whole(name):
    row = TABLE[name]
    assert set(row) <= set(KEYS.split())
    assert row["words"] and row["lesson"] in {lesson.id for lesson in lessons.every()}
    assert "cell" in row if row["remedy"] else "shown" in row and row["meaning"]


@pytest.mark.parametrize("name", CAUSES)
def test_a_rows_cell_gets_its_remedy(shell, capsys, name):
    said = complaint(shell, capsys, name, "cell")
    assert_remedied(name, said)
    assert len(said) < 1500, said
    if toolchain.current().is_clang:  # the page has clang's words
        assert TABLE[name]["words"] in said, said


@pytest.mark.slow
@pytest.mark.parametrize("name", rows_with("corrected"))
def test_a_rows_corrected_cell_runs(shell, capsys, name):
    assert complaint(shell, capsys, name, "corrected") == ""


# GCC suggests the nearest name by itself, and blames a missing semicolon on the next line.
ONLY_CLANG = ["misspelt name", "floor division"]
QUICK = [x for x in rows_with("cell") if TABLE[x]["stage"] == "building" and "slow" not in TABLE[x]]


@pytest.mark.slow
@pytest.mark.xdist_group("remedies-gcc")
@pytest.mark.parametrize("name", [name for name in QUICK if name not in ONLY_CLANG])
def test_gccs_words_get_the_same_remedy(shell, capsys, monkeypatch, name):
    monkeypatch.setenv("TENSORTRAIL_CXX", "g++")
    assert_remedied(name, complaint(shell, capsys, name, "cell"))


DTYPES = {name: dtype for name, dtype in vars(torch).items() if isinstance(dtype, torch.dtype)}


@pytest.mark.slow
def test_every_python_dtype_gets_the_constant_of_that_dtype(cpp):
    constants = []
    for name in DTYPES:
        with pytest.raises(CompileError) as caught:
            cpp(f"torch::empty({{0}}, torch::{name});")
        constants += re.findall(r"Remedy: .* Write (torch::k\w+)\.$", caught.value.brief)
    cell = f"for (auto k : {{{', '.join(constants)}}})\n"
    cell += '  std::cout << "torch." << c10::getDtypeNames(k).first << " ";'
    assert cpp(cell).out.split() == [str(dtype) for dtype in DTYPES.values()]


AOTI = "torch/csrc/inductor/aoti_package"
HEADERS = {
    "at::autocast::clear_cache": "ATen/autocast_mode.h",
    "at::OpaqueTensorImpl": "ATen/OpaqueTensorImpl.h",
    "at::fromDLPack": "ATen/DLConvertor.h",
    "c10::make_scope_exit": "c10/util/ScopeExit.h",
    "torch::inductor::AOTIModelPackageLoader": f"{AOTI}/model_package_loader.h",
    "AT_DISPATCH_V2": "ATen/Dispatch_v2.h",
    # Names that torch has, but in other namespaces, and one that it does not have.
    "at::clear_cache": "",
    "torch::nn::AOTIModelPackageLoader": "",
    "at::autocast::absent": "",
}


@pytest.mark.parametrize("written", HEADERS)
def test_a_names_header_is_found_among_those_installed(written):
    name = written.split("::")[-1]
    said = python_habits.remedy([f"{written};"], 0, f"use of undeclared identifier '{name}'")
    assert said == (HEADERS[written] and f"Remedy: Add #include <{HEADERS[written]}>.")


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("auto net = torch::nn::Sequential(layer);\nnet(x)", 3),
        ("void f(torch::nn::Sequential& net) {\n  for (auto x : xs) net(x);\n}", 3),
        ("struct M { Sequential head; };\nint n;\nmodel->head(x);", 4),
        ("Sequential net(layer);\nif (a) f(); else net(x);", 3),
        ("Sequential net(layer);\nnet->forward(x);  // not net(x);\nsubnet(x);", None),
        ("struct M {\n  Sequential net;\n  M(int n) : net(layer) {}\n};", None),
        ("{ Sequential net(layer); }\n{ Linear net(2, 3); net(x); }", None),
        ("Sequential make() { return {}; }\nmake();", None),
        ("Sequential make(int n) { return {}; }\nmake(2);", None),
    ],
)
def test_only_a_sequential_that_is_called_gets_the_warning(cell, line):
    warned = re.findall(r"line (\d+): calling a Sequential", diagnostics.warnings("", cell))
    assert warned == ([str(line)] if line else [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "device", [f"{x}:0" for x in ("cuda", "xpu") if not getattr(torch.version, x)]
)
def test_a_program_that_loads_a_gpus_file_is_told_to_pass_a_device(shell, device):
    torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save("model.pt")
    as_if_saved_on(device, "model.pt")
    with pytest.raises(RunError) as caught:
        run(executable('#include <torch/script.h>\ntorch::jit::load("model.pt");'))
    assert_remedied("file saved on a GPU", caught.value.brief)
    assert len(caught.value.brief) < 700


def test_a_remedy_is_added_with_no_code(monkeypatch):
    row = {**TABLE["time limit"], "message": r"lost (\w+)", "remedy": r"Find `\1`.", "only": ""}
    monkeypatch.setitem(TABLE, "new", row)
    assert remedies.for_message("it lost keys") == "Remedy: Find keys."
