"""Python in a C++ cell gets the line to write, and LibTorch's riddles get their answers."""

import re
import shutil
from pathlib import Path

import pytest
import torch

from tensortrail import CompileError, RunError
from tensortrail.course import lessons
from tensortrail.cpp.building import toolchain
from tensortrail.cpp.explaining import python_habits

pytestmark = pytest.mark.any_torch

START = "using namespace torch::indexing;\n"
START += "auto x = torch::ones({2, 3, 4}), i = torch::tensor({1, 0});\n"
REFERENCE = (Path(__file__).parents[2] / "docs/python-to-cpp.md").read_text()


ALSO_CPP = {'x.to("meta")', "x.resize_(5)", "x.sum().item()"}


@pytest.fixture
def complaint(cpp, capsys):
    def about(line):
        try:
            return cpp(START + line).err
        except (CompileError, RunError) as error:
            return capsys.readouterr().err + error.brief

    return about


@pytest.mark.parametrize(
    ("python", "written"),
    [
        ("t = torch.ones(2, 3)", "auto t = torch::ones({2, 3});"),
        ("auto t = torch::zeros(2, 3);", "auto t = torch::zeros({2, 3});"),
        ("std::cout << x.shape;", "std::cout << x.sizes();"),
        ("std::cout << x.size();", "std::cout << x.sizes();"),
        ("auto t = x[:, 1];", "auto t = x.index({Slice(), 1});"),
        ("auto t = x.sum(dim=1);", "auto t = x.sum(1);"),
        ("auto t = x.norm(dim=1);", "auto t = x.norm(2, 1);"),
        ("auto t = x.sum(keepdim=True, dim=0);", "auto t = x.sum(0, true);"),
        ("float f = x.sum().item();", "float f = x.sum().item<float>();"),
        ("float f = x.sum();", "float f = x.sum().item<float>();"),
        ("# it's a note", "// it's a note"),
        ("x += 1;  # a note", "x += 1;  // a note"),
        ("std::cout << “a”;", 'std::cout << "a";'),
        ("print(x.ndim, 'hello')", 'std::cout << x.dim() << " " << "hello" << "\\n";'),
        # These two run, and mislead.
        ("auto t = x[0, 1];", "auto t = x.index({0, 1});"),
        ("std::cout << 'hello';", 'std::cout << "hello";'),
    ],
)
def test_a_habit_gets_a_line_that_works(complaint, python, written):
    assert f"Write:\n        {written}" in complaint(python)
    assert complaint(written) == ""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("x.reshpe({-1});", "reshape"),
        ("x.relu6();", "torch::relu6"),
        ("x.clamp(max=5);", "std::nullopt"),
        ("auto t = x // 5;\nt += 1;", "floor_divide"),
        ("std::cin >> argc;", "no keyboard"),
        ('bool b = std::cin.peek() == "#";', "single quotes"),
        ("auto t = torch::ones({argc * sizeof(float), 1});", "static_cast<int64_t>"),
        ("std::min(x.numel(), 2);", "std::min<int64_t>"),
        ("torch::Dtype d = x.dtype();", "scalar_type()"),
        ("#include <torch/script.h>\ntorch::jit::Module().forward(x);", "forward({x})"),
        ('c10::Dict<std::string, double> d;\nd["a"];', ".at(key)"),
        ("struct A { A() {} torch::Device d; };", "initialiser list"),
        ("bool b = c10::Scalar(1) > 0;", ".to<double>()"),
        ("struct A { virtual void start() = 0; };\nnew A;", "must define: start"),
        ("if (x > 0) x += 1;", ".all().item<bool>()"),
        ("std::vector<int> v;\nauto n = len(v);", "a vector or a string has size()"),
        ("auto x = torch::ones(1);", "declared once"),
        ("int f(int n) { return g(n); }\nint g(int n) { return n; }", "Move the function g"),
    ],
)
def test_a_habit_with_no_one_line_answer_gets_advice(complaint, line, words):
    assert words in complaint(line)


def test_a_lambda_that_is_returned_is_advised_to_capture_a_copy(complaint):
    cell = "auto make(double factor) { return CAPTURE(at::Tensor t) { return t * factor; }; }\n"
    cell += "auto twice = make(2), other = make(-100);\nstd::cerr << twice(x).max().item<int>();"
    capture = re.search(r"Remedy: .*?(\[.*?\])", complaint(cell.replace("CAPTURE", "[]")))[1]
    assert capture == "[factor]" and complaint(cell.replace("CAPTURE", capture)) == "2"


def test_a_missing_argument_name_is_explained(shell):
    cell = """#include <torch/extension.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", [](int a, int b) {}, py::arg("a")); }"""
    with pytest.raises(CompileError, match="one py::arg for each") as caught:
        shell.run_cell_magic("cpp_module", "m", cell)
    assert "due to requirement" not in caught.value.brief


def test_a_misleading_line_is_advised_on_once(complaint):
    assert complaint("std::cout << 'hello';").count("Remedy") == 1


def test_a_whole_cell_of_python_is_named(cpp):
    with pytest.raises(CompileError, match="This cell is Python"):
        cpp("import torch\nx = torch.ones(2)\nprint(x)")


@pytest.mark.parametrize(
    "line",
    [
        "for (int a=1, b=2; a < oops; ++a) {}",
        "auto [a, b] = f(oops);",
        "auto g = f([a, b](int n) { return v[std::size(v) - 1] + oops; });",
        'auto t = torch::zeros(sizes, options) + oops;  // not t[:, 1], or "torch.zeros"',
        "int** p = oops ? v[a ? 1 : 2] : config.shape;",
        "#include <torch/torch.h>",
    ],
)
def test_good_cpp_beside_another_error_gets_no_advice(line):
    assert python_habits.remedy([line], 0, "use of undeclared identifier 'oops'") == ""


def test_no_line_of_the_courses_own_cpp_gets_advice():
    cells = [cell.source for lesson in lessons.every() for cell in lesson.read().cells]
    lines = {
        line
        for cell in cells
        if cell.startswith("%%cpp") and "torch.zeros(2, 3)" not in cell
        for line in cell.split("\n")[1:]
    }
    message = "cannot be narrowed from type 'size_type' to 'long' in initializer list"
    assert (
        len(lines) > 500
        and [line for line in lines if python_habits.remedy([line], 0, message)] == []
    )


@pytest.mark.long
@pytest.mark.xdist_group("habits-reference")
@pytest.mark.parametrize(
    ("python", "right"), re.findall(r"(?m)^\| `(.*)` \| `(.*)` \|$", REFERENCE)
)
@pytest.mark.slow
def test_each_python_spelling_in_the_reference_gets_a_remedy(complaint, python, right):
    said = complaint(f"{python};" if " = " in python else f"auto r = {python};")
    assert said == "" if python in (right, *ALSO_CPP) else "Remedy: " in said


def test_pasted_spaces_and_fences_run(cpp):
    assert cpp('```cpp\nstd::cout\u00a0<<\u200b "a\u00a0b" << __LINE__;\n```') == ("a\u00a0b3", "")


@pytest.fixture
def files(shell):
    model = torch.nn.Linear(2, 2)
    torch.save(model.state_dict(), "weights.pt")
    torch.export.save(torch.export.export(model, (torch.ones(2),)), "exported.pt2")


LOADER = "#include <torch/csrc/inductor/aoti_package/model_package_loader.h>\n"
LOADER += "torch::inductor::AOTIModelPackageLoader loader"


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (
            '#include <fstream>\nstd::ifstream in("weights.pt");\n'
            "torch::pickle_load({std::istreambuf_iterator<char>(in), {}}).toGenericDict();",
            r"dict\(model.state_dict\(\)\)",
        ),
        ('torch::Tensor t;\ntorch::load(t, "weights.pt");', "torch::pickle_load"),
        (f'{LOADER}("exported.pt2");', "aoti_compile_and_package"),
        (f'{LOADER}("absent.pt2");', "no such file"),
        ('#include <torch/script.h>\ntorch::jit::load("absent.pt");', "no such file"),
    ],
)
def test_the_wrong_kind_of_file_is_named(cpp, files, cell, words):
    with pytest.raises(RunError, match=f"Remedy: .*{words}"):
        cpp(cell)


@pytest.mark.parametrize(
    "cell", ["torch::ones({1}, torch::kXPU);", "#include <c10/xpu/XPUFunctions.h>\nint n;"]
)
def test_an_xpu_in_a_build_without_one_is_named(cpp, cell):
    if torch.xpu._is_compiled():
        pytest.skip("this torch has XPU support")
    with pytest.raises((CompileError, RunError), match="Remedy: This torch has no XPU support"):
        cpp(cell)


def test_another_libtorch_on_the_library_path_is_named(cpp, monkeypatch):
    from tensortrail.cpp.building import build

    Path("other").mkdir()
    shutil.copy(build.support_library("trim"), "other/libc10.so")
    assert toolchain.current().torch.libraries
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("other").absolute()))
    with pytest.raises(
        RunError, match="(?s)PATH has [^\n]*other, whose LibTorch.*Remedy: Take that"
    ):
        cpp("torch::ones({1});", '--flags "-Wl,--enable-new-dtags"')
