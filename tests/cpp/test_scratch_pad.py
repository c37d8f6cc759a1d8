"""Bare statements as a scratch pad: definitions, a last expression, headers and pictures."""

from pathlib import Path

import pytest
import torch

from tensortrail import CompileError, UsageError
from tensortrail.cpp.text import statements

pytestmark = pytest.mark.any_torch

DEFINITIONS = """using namespace torch::indexing;
#define TWO 2
constexpr int ROW = 1;
int64_t later(int64_t n);
struct Scale : torch::nn::Module {
  explicit Scale(double by);
  double by;
};
Scale::Scale(double by) : by{by} {}
auto start = x + 1;  // stays in main
// Scales one row.
template <class T = double>
at::Tensor row(const at::Tensor& t, T by) { return t.index({ROW, Slice()}) * by * later(TWO); }
for (int i = 0; i < 1; ++i) { start += i; }
namespace mine { int one() { return __LINE__; } }
int64_t later(int64_t n) { return n; }
auto y = row(start, Scale(10).by);
std::cout << mine::one() << " " << __LINE__;"""


def test_definitions_stand_beside_statements_and_save_as_an_ordinary_program(cpp, shell):
    listed = "saved has a copy of:\n  --in x (16 bytes)\n"
    assert cpp(DEFINITIONS, "--in x --out y --save saved", x=torch.eye(2)) == ("16 19", listed)
    assert shell.user_ns["y"].tolist() == [20, 40]
    above, below = Path("saved/main.cpp").read_text().split("int main")
    assert "// Scales one row.\ntemplate" in above and "stays in main" in below
    assert "#line" not in above + below and "\n\n\n" not in above + below


@pytest.mark.parametrize(
    "cell",
    [
        "int n = 2;\nstruct Local { int f() { return 1; } };\nusing T = decltype(n);",
        "auto f = [](int n) { return n; };\nif (f(1)) { f(2); } else { f(3); }",
        "std::vector<int> v(3);\nstd::sort(v.begin(), v.end(), [](int, int) { return 0; });",
        "try { g(); } catch (const std::exception& e) { h(); }\ndo { g(); } while (false);",
        "torch::NoGradGuard guard{};\n{ int x; }\nswitch (argc) { default: break; }",
    ],
)
def test_a_cell_that_was_legal_in_main_stays_there_whole(cell):
    assert cell in statements.wrap_in_main(cell, []).partition("int main")[2]


def test_a_function_cannot_see_the_cells_variables_and_is_told_so(cpp):
    with pytest.raises(CompileError, match=r"(?s)^line 3: .*scale.*Remedy: .*as an argument"):
        cpp("int scale = 2;\nint f(int n) { return n * scale; }\nf(1);")


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("x.sizes()  // a comment", "[2, 3]"),
        ("x.dim() * x.numel() == 12", "true"),
        ('std::tuple(x.device(), std::string("a"), std::optional<int8_t>(7))', "(cpu, a, 7)"),
        ("std::cout << x.dim() << std::endl", "2"),
        ("x.reset()", ""),
        (
            "torch::arange(6000).view({2, -1})",
            "tensor of sizes [2, 3000], long int, on cpu\n0, 1, 2, ..., 5997, 5998, 5999\n"
            "min 0, mean 2999.5, max 5999",
        ),
    ],
)
def test_a_last_expression_is_displayed(cpp, expression, shown):
    said = cpp(f"auto x = torch::ones({{2, 3}});\n{expression}\n")
    assert (said.out.rstrip(), said.err) == (shown, "")


def test_a_small_tensor_and_a_tuple_of_them_are_displayed_whole(cpp):
    said = cpp("torch::tensor({{4, 9}}).max(1)").out
    assert said.split() == ["(", "9", "[", "CPULongType{1}", "],", "1", "[", "CPULongType{1}", "])"]


@pytest.mark.parametrize("cell", ["auto x = 1", "int x = 1\nx", "abs(1)\nabs(2)", "if (1) abs(1)"])
def test_any_other_missing_semicolon_is_an_error(cpp, cell):
    with pytest.raises(CompileError, match=r"^line [23]: expected .*;"):
        cpp(cell)


def test_show_draws_without_binding(cpp, shell):
    shell.user_ns.pop("a", None)
    said = cpp("auto a = torch::arange(4);\nauto b = a.slice(0, 2);", "--show a --show b").out
    assert "storage shared by a, b" in said and "a" not in shell.user_ns


def test_a_header_cell_serves_later_cells_and_shows_its_errors_at_once(cpp, shell):
    def header(text):
        shell.run_cell_magic("cpp_header", "out/tools.h", text)

    use = '#include "out/tools.h"\ntotal(torch::ones({3}))'
    for factor in (1, 2):
        header(f"#pragma once\ninline int total(at::Tensor t) {{ return {factor} * t.numel(); }}")
        assert cpp(use) == (f"{3 * factor}\n", "")
    with pytest.raises(CompileError, match="^line 3: .*oops"):
        header("\nint total(at::Tensor t) { return oops; }")
    with pytest.raises(CompileError, match="oops"):
        cpp(use)
    Path("out/tools.h").write_text("mine")
    with pytest.raises(UsageError, match="is kept"):
        header("int x;")
    assert Path("out/tools.h").read_text() == "mine"
