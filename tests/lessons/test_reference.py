"""The reference pages under docs/ are true."""

import ast
import re
from pathlib import Path

import nbformat
import pytest
import torch

from tensortrail.cpp import modules
from tensortrail.cpp.building import build

pytestmark = pytest.mark.any_torch

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def table_rows(page):
    lines = (DOCS / page).read_text().splitlines()
    rows = [line[2:-2].split(" | ") for line in lines if line.startswith("| `")]
    return [[cell.strip("`") for cell in row] for row in rows]


TRANSLATIONS = table_rows("python-to-cpp.md")


@pytest.fixture(scope="module")
def compiled():
    functions = "".join(
        f'm.def("row{number}", [](torch::Tensor x, torch::Tensor i) {{ return {cpp}; }}, no_gil);\n'
        for number, (_, cpp) in enumerate(TRANSLATIONS)
    )
    cell = "#include <torch/extension.h>\nusing namespace torch::indexing;\n"
    cell += "const py::call_guard<py::gil_scoped_release> no_gil{};\n"
    cell += f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{functions}}}"
    return modules.load("reference", build.module("reference", cell).build().path)


def in_python(code, x, i):
    names = {"torch": torch, "x": x, "i": i}
    if isinstance(ast.parse(code).body[0], ast.Assign):
        exec(code, names)
        return x
    return eval(code, names)


def observe(function):
    torch.manual_seed(0)
    x = torch.arange(24.0).reshape(2, 3, 4)
    result = function(x, torch.tensor([1, 0]))
    if isinstance(result, torch.Tensor):
        is_view = result.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
        layout = result.shape, result.stride(), result.storage_offset(), is_view
        values = None if result.is_meta else result.tolist()
        result = values, result.dtype, result.device, result.requires_grad, layout
    return result, type(result), x.tolist()


@pytest.mark.parametrize("number", range(len(TRANSLATIONS)), ids=[row[0] for row in TRANSLATIONS])
def test_each_row_means_the_same_in_both_languages(compiled, number):
    python = observe(lambda x, i: in_python(TRANSLATIONS[number][0], x, i))
    assert observe(getattr(compiled, f"row{number}")) == python


@pytest.mark.parametrize(
    ("words", "meaning", "link"), table_rows("errors.md"), ids=lambda s: s[:30]
)
def test_each_error_is_shown_by_its_lesson(words, meaning, link):
    lesson = nbformat.read(DOCS / re.search(r"\((.*)\)", link)[1], as_version=4)
    assert any(words in out.get("text", "") for c in lesson.cells for out in c.get("outputs", []))


@pytest.mark.parametrize("page", [ROOT / "README.md", *DOCS.glob("*.md")], ids=lambda p: p.name)
def test_links_resolve(page):
    prose = re.sub("`.*?`", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
