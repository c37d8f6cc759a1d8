"""Every line that a remedy offers is run against the Python that it replaces."""

import contextlib
import itertools
import random
import re
import warnings

import pytest
import torch

from tensortrail.cpp import modules
from tensortrail.cpp.building import build
from tensortrail.cpp.explaining import python_habits, translation

pytestmark = pytest.mark.any_torch

ABOVE = "torch::Tensor x; torch::Tensor i; int64_t n; double f;\n"
FLOATS = torch.tensor([[3.0, -1, 4], [1, 5, -9], [2, 6, 0.5]])
TENSORS = [FLOATS, FLOATS.long(), torch.tensor([[[2.5]]])]
SAMPLES = {
    "T": ["x"], "K": ["x"], "I": ["n", "0", "-1", "3"], "C": ["1", "3"], "F": ["f"], "G": ["2.5"],
    "N": ["n", "2.5"], "A": ["2", "f", "x"], "B": ["True", "n < 1"], "D": ["torch.float64"],
    "S": ["(1, 0)", "[n, 9]", "(3, 3)"], "L": ["[1]", "[0.5, -2.0]", "[[1], [2]]", "[[1, 2]]"],
    "Q": ["[1, 2]"], "R": ["[0.5]"], "M": ["[x, x]"], "P": ["x.max(dim=1)"], "U": ["r"],
    "X": ["i", "1:", "None"], "V": ["n", "'a'"], "W": ["x"], "O": ["std.cout"],
}  # fmt: skip
# What stands around a value that cannot stand alone.
AROUND = {"pair": "{}.indices", "index": "x[{}, 1]", "list": "torch.ones({})"}
AROUND |= {"tensors": "torch.cat({})", "sizes": "torch.ones({})"}
AROUND |= dict.fromkeys(["integers", "decimals", "rows"], "torch.tensor({})")
REPORTED = ["r = x.norm(dim=1)", "r = x.sum(keepdim=True, dim=0)", "for r in range(1, 3):"]
REPORTED += ["r = len(x)", "r = -x ** 2", "r = x @ x @ x", "r = 2 * x @ x", "r = x[x.dim() - 1, :]"]


def filled(pattern, choose):
    pattern = re.sub(r"\*([A-Z])\b", r"\1, \g<1>2", pattern).replace("[(X, X2,)]", "[X, X2]")
    return re.sub(r"(?<!\.)\b([A-Z])\d?\b", lambda hole: choose(hole[1]), pattern)


def as_statement(rule, python):
    if rule.kind in ("statement", "stream"):
        return python
    return "r = " + AROUND.get(rule.kind, "{}").format(re.sub(r"^_\[(.*)\]", r"\1", python))


def in_python(line, x):
    """What the line leaves in `r`, `x` and `n`, and what it prints."""
    printed = []
    names = {"torch": torch, "x": x.clone(), "i": torch.tensor([1, 0]), "n": 1, "f": 1.5, "r": 0}
    names |= {"print": lambda *items: printed.append(" ".join(map(str, items)) + "\n")}
    line = re.sub(r"^r: (float|double|int|int64_t|bool) = (.*)", r"r = \1(\2)", line)
    line = re.sub(r"^r: \S+ =|^return", "r =", line).replace("for r in", "for k in")
    if line.endswith(":"):
        line += "\n  r = 10 * r + k + 1" if line.startswith("for") else "\n  r += 1; n += 1"
        line += "\n  if r > 2: break" if line.startswith("while") else ""
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(line, {"double": float, "int64_t": int}, names)
    return described([names["r"], names["x"], names["n"], "".join(printed)])


def in_cpp(number, line):
    """The same, as a case of a switch."""
    line = re.sub(r"^return", "auto r =", line).replace("std::cout", "printed")
    if line.endswith("{"):
        line = re.sub(r"\br\b", "k", line)
        line += "r = 10 * r + k + 1; }" if line.startswith("for") else "r += 1; n += 1; "
        line += {"w": "if (r > 2) break; }", "i": "}", "f": ""}[line[0]]
    return f"case {number}: {{ {line}\nreturn result(r, x, n, printed); }}\n"


def described(values):
    def describe(value):
        if isinstance(value, torch.Tensor):
            return str(value.tolist()), value.dtype, value.shape  # as text, so that NaN is NaN
        return list(value) if isinstance(value, torch.Size) else value

    return list(map(describe, values))


def outcomes(line):
    """For each tensor that Python takes."""
    found = {}
    for number, x in enumerate(TENSORS):
        with contextlib.suppress(Exception):
            found[number] = in_python(line, x)
    return found


def examples():
    """Of every rule, up to two that Python runs, and then rules nested at random."""
    chance, lines = random.Random(0), list(REPORTED)
    for rule in translation.rules():
        if "std." in rule.python or rule.python.startswith("O "):  # C++ already
            continue
        tries = (filled(rule.python, lambda x: chance.choice(SAMPLES[x])) for _ in range(60))
        tries = (as_statement(rule, python) for python in dict.fromkeys(tries))
        found = list(itertools.islice(filter(outcomes, tries), 2))
        assert found, rule
        lines += found
    nesting = [rule.python for rule in translation.rules() if rule.kind == "tensor"]
    nesting = [
        x for x in nesting if "NAME" not in x and re.search(" [-+*/@<=]+ |^-", x)
    ] * 9 + nesting

    def nested(hole):
        if hole in "TKA" and chance.random() < 0.5:
            return f"({filled(chance.choice(nesting), nested)})"
        return chance.choice(SAMPLES[hole])

    tries = (f"r = {filled(chance.choice(nesting), nested)}" for _ in itertools.count())
    return lines + list(itertools.islice(filter(outcomes, tries), 150))


@pytest.mark.long
def test_every_rule_computes_what_python_does():
    lines = examples()
    written = [translation.line(re.sub("^r =", "auto r =", x), ABOVE) for x in lines]
    assert [python for python, cpp in zip(lines, written, strict=True) if not cpp] == []
    cell = f"""#include <torch/extension.h>
using namespace torch::indexing;
template <class T>
py::object result(T r, at::Tensor x, int64_t n, std::ostringstream& printed) {{
  return py::make_tuple(r, x, n, printed.str());
}}
py::object run(int number, at::Tensor x, at::Tensor i, int64_t n, double f) {{
  std::ostringstream printed;
  int64_t r = 0;
  switch (number) {{ {"".join(itertools.starmap(in_cpp, enumerate(written)))} }}
  return py::none();
}}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.def("run", &run); }}"""
    module = modules.load("translations", build.module("translations", cell).build().path)
    wrong = []
    for number, python in enumerate(lines):
        for which, expected in outcomes(python).items():
            torch.manual_seed(0)
            try:
                got = module.run(number, TENSORS[which].clone(), torch.tensor([1, 0]), 1, 1.5)
            except (RuntimeError, IndexError) as error:
                got = [str(error)[:80]]
            if described(got) != expected:
                wrong.append((python, written[number], described(got)[0], expected[0]))
    assert len(lines) > len(translation.rules()) and wrong == []


@pytest.mark.parametrize(
    "line",
    [
        "r = x.std(1)",  # in C++, 1 is `unbiased`
        "r = x.std(dim=1)",
        "r = x.sum(keepdim=True)",
        "r = x.sum(dim=0, dtype=torch.int32)",
        "r = x.clamp(max=5)",
        "r = x.max(dim=1)",
        "r = x.T",  # t() takes only a matrix
        "r = len(v)",
        "r = len(given)",
        "r = v[1:]",
        "r = v[-1]",
        "r = v.size()",
        "r = n / 2",
        "r = n ** 2",
        "r = n % 2",
        "r = x // 2",
        "r = 2.5 - x",
        "r = 2 / x",
        "r = 0 < n < 2",
        "r = [1, 2]",
        "r = torch.tensor([1, 1.2])",
        "r = torch.tensor([n, 1])",
        "r = torch.zeros(count, 2)",
        "r = x[1:].size()",  # it would dangle
        "r = x.sum().item()",
        "for r in x:",
        "for r in range(3, 0, -1):",
        "if x > 0:",
        "print(f'{n}')",
    ],
)
def test_no_line_is_offered_where_it_could_be_wrong(line):
    above = ABOVE + "std::vector<int> v{1, 2}; size_t count = 2;\n"
    lines = (above + line).split("\n")
    said = python_habits.remedy(lines, 2, "use of undeclared identifier 'r'; len, print")
    assert "Write:" not in said and (said or line.startswith("print"))


@pytest.mark.parametrize(
    ("above", "written"),
    [
        ("auto y = torch::ones({2}), v = torch::ones({3});", "auto r = v.size(0);"),
        ("auto y = torch::ones({2});\nauto v = y * 2;", "auto r = v.size(0);"),
        ("int f(const at::Tensor& v) {", "auto r = v.size(0);"),
        ("at::Tensor v;\n{ std::string v;", ""),
        ("std::vector<at::Tensor> v;", ""),
        ("at::Tensor* v;", ""),
        ("auto v = torch::ones({2}).unbind();", ""),
    ],
)
def test_a_names_kind_comes_from_its_last_declaration(above, written):
    assert translation.line("auto r = len(v)", above) == written
