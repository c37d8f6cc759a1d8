"""A cell of bare statements means what it reads as, from top to bottom, or it is refused."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from tensortrail import CompileError
from tensortrail.cpp.building import toolchain
from tensortrail.cpp.text import source, statements

pytestmark = pytest.mark.any_torch

MAIN = "int main("

# Each is plain C++, so that hundreds fit in one build.
ORDINARY = re.findall(
    r"(?s)(\S.*?)\n--- prints (\d+)",
    Path(__file__).with_name("ordinary_cells.txt").read_text("utf-8"),
)

REFUSED = [
    ("int daylight = 7;\nint f() { return daylight; }", 3, "'daylight', a variable of line 2"),
    ("int n = 1;\nint f() {\n  { int n; }\n  return n;\n}", 4, "'n'"),
    ("auto time = [](int) { return 1; };\nlong f() { return time(0); }", 3, "'time'"),
    ("int y1 = 1;\nvoid f(int a) { std::vector<int> v(a * y1); }", 3, "'y1'"),
    ('_Pragma("pack(1)")\nstruct A { char c; int i; };\nvoid f(A) {}', 3, "_Pragma"),
    ("int f() { return argc; }", 2, "'argc', a variable of line 1"),
    ("int y1 = 1;\n#define GET y1\n#define ALSO GET\nauto f() { return ALSO; }", 5, "'y1'"),
    ("#define INT(x) int x = 7\nINT(daylight);\nint f() { return daylight; }", 4, "'daylight'"),
    ("struct P { int x; } index;\nauto f() { return index; }", 3, "'index'"),
    ("auto [signal, b] = std::pair(1, 2);\nauto f() { return signal; }", 3, "'signal'"),
    ("int n = 1;\nstruct S { int n; };\nint f(S s) { return n; }", 4, "'n'"),
    ("const int N = 2;\nstruct A { int v[N]; };\nint f(A) { return 1; }", 3, "'N'"),
    ("int daylight;\nstruct S { static int n; int f() { return daylight; } };", 3, "'daylight'"),
    ("int f(double) { return 1; }\nf(1);\nint f(int) { return 2; }", 4, "above line 3"),
    ("int f(double);\nf(1);\nint f(int) { return 2; }", 4, "above line 3"),
    ("pow(2, 3);\nint pow(int, int) { return 0; }", 3, "above line 2"),
    ("template <class T> int f(T) { return 1; }\nf(1);\ntemplate <> int f<int>(int) {}", 4, "'f'"),
    ("template <class T> struct W {};\nW<int> w;\ntemplate <> struct W<int> {};", 4, "'W'"),
    ("namespace a { int f(double); }\na::f(1);\nnamespace a { int f(int); }", 4, "'f'"),
    ("abs(-1.5);\nnamespace { int abs(double) { return 0; } }", 3, "'abs'"),
    ("enum E { a };\nE e = a;\nstd::cout << e;\nvoid operator<<(std::ostream&, E) {}", 5, "line 4"),
    ("auto f = [] { return 1; };\nint f() { return 2; }", 3, "'f'"),
    ("abs(-1.5);\nusing namespace std;\nint f() { return 1; }", 3, "'abs'"),
    ("abs(-1.5);\nusing std::abs;\ndouble f() { return abs(-2.5); }", 3, "'abs'"),
    ("srand(1);\nnamespace a { int n = rand(); }", 3, "get their values before line 2"),
    ("struct S { static int n; };\nsrand(1);\nint S::n = rand();", 4, "before line 3"),
    ("srand(1);\nstruct S { static inline int n = rand(); };", 3, "before line 2"),
    ("struct L { L(); };\nputs(\"\");\nnamespace a { L loud; }", 4, "before line 3"),
    ("x.add(1);\nTORCH_LIBRARY_IMPL(aten, CPU, m) {}", 3, "register its kernels before line 2"),
    ('call("own::f");\nTORCH_LIBRARY(own, m) {}', 3, "register"),
    ('int n;\n#pragma GCC optimize("O2")\nint f() { return 1; }', 3, "top of the cell"),
    ("#ifdef M_PI\nint n;\n#endif\n#include <cmath>", 5, "top of the cell"),
    ("int n;\n#include <cmath>\n#ifndef M_PI\n#define M_PI 3\n#endif\nvoid f() {}", 3, "top of"),
]  # fmt: skip


def refusal(cell):
    found = re.search(
        r'#line (\d+) .*\n#pragma GCC error "(.*)"', statements.wrap_in_main(cell, [])
    )
    return found and (int(found[1]), found[2])


def outputs(cells):
    """What each prints. One build has them all, each in a namespace and with its own macros."""
    parts = ["#include <iostream>\n#include <typeinfo>\n#include <tensortrail/display.h>\n"]
    for number, cell in enumerate(cells):
        macros = "".join(f"#undef {name}\n" for name in re.findall(r"#define (\w+)", cell))
        text = statements.wrap_in_main(cell, []).replace(MAIN, "void run(")
        text = text.replace(source.FILE_NAME, f"cell {number}")
        parts.append(f"namespace cell{number} {{\n{text}}}\n{macros}#pragma pack()\n")
    calls = "".join(f'cell{n}::run(1, 0); std::cout << "|";' for n in range(len(cells)))
    Path("all.cpp").write_text("".join(parts) + f"int main() {{ {calls} }}")
    command = [toolchain.current().compiler, "-std=c++20", "-w", f"-I{toolchain.SUPPORT}/include"]
    built = subprocess.run([*command, "all.cpp", "-o", "all"], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr[:3000]
    return subprocess.check_output(["./all"], text=True).split("|")[:-1]


def test_ordinary_cells_print_what_they_read_as(shell):
    cells = [cell for cell, _ in ORDINARY]
    assert [(cell, refusal(cell)) for cell in cells if refusal(cell)] == []
    assert list(zip(cells, map(str.strip, outputs(cells)), strict=True)) == ORDINARY


@pytest.mark.parametrize(("cell", "line", "words"), REFUSED)
def test_a_move_that_could_change_the_meaning_is_refused(cell, line, words):
    found = refusal(cell)
    assert found and found[0] == line and words in found[1]


class Writer:
    """Writes a random cell, and works out what it prints by reading it from top to bottom."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.lines, self.printed, self.risky = [], "", False
        self.variables, self.macros, self.packing = {}, {}, [4]
        self.constants = {"1": 1}  # expressions that a function may use
        self.overloads = {}  # for a name: the value of name(0), and whether a statement has had it
        self.steps = [self.variable, self.show, self.show, self.function, self.define, self.branch]
        self.steps += [self.constant, self.structure, self.pack, self.overload, self.shadow]
        for _ in range(self.chance.randint(4, 16)):
            self.chance.choice(self.steps)(f"n{len(self.lines)}")
        self.lines += ["#pragma pack(pop)"] * (len(self.packing) - 1)
        self.cell = "\n".join(self.lines)

    def value(self, in_function=False):
        known = self.constants | self.macros
        if not in_function:
            known |= {f"{name}(0)": value for name, (value, _) in self.overloads.items()}
        if not in_function or self.chance.random() < 0.1:
            known |= self.variables
        text = self.chance.choice(sorted(known))
        self.risky |= in_function and text in self.variables
        if text[:-3] in self.overloads:
            self.overloads[text[:-3]] = known[text], True
        return text, known[text]

    def variable(self, name):
        text, self.variables[name] = self.value()
        forms = ["int {} = {};", "auto {}{{{}}};", "long {}({});  // é😀"]
        self.lines.append(self.chance.choice(forms).format(name, text))

    def show(self, _name):
        text, value = self.value()
        forms = ["{}", "if (1) {{ {} }} else {{}}", "do {{ {} }} while (0);", "[&] {{ {} }}();"]
        self.lines.append(self.chance.choice(forms).format(f'std::cout << {text} << " ";'))
        self.printed += f"{value} "

    def function(self, name):
        text, value = self.value(in_function=True)
        starts = ["int", "static auto", "decltype(auto)", "template <class = int>\nint"]
        start = self.chance.choice(
            [*starts, "__attribute__((noinline)) long", "/* ü */ inline int"]
        )
        self.lines.append(f"{start} {name}() {{ return {text} + 1; }}")
        self.constants[f"{name}()"] = value + 1

    def shadow(self, name):
        hidden = self.chance.choice([*self.variables, "other"])
        self.lines.append(f"int {name}(int {hidden}) {{ return 2 * {hidden}; }}")
        self.constants[f"{name}(4)"] = 8

    def overload(self, name):
        weak = [key for key, (value, _) in self.overloads.items() if value == 1]
        if weak:
            self.risky |= self.overloads[weak[0]][1]
            self.lines.append(f"int {weak[0]}(int) {{ return 2; }}")
            self.overloads[weak[0]] = 2, False
        else:
            self.lines.append(f"int {name}(double) {{ return 1; }}")
            self.overloads[name] = 1, False

    def constant(self, name):
        value = self.chance.randrange(100)
        form, use = self.chance.choice(
            [
                ("constexpr int {} = {};", "{}"),
                ("enum {{ {} = {} }};", "(0 + {})"),
                ("namespace {} {{ int value = {}; }}", "{}::value"),
                ("struct {0} {{ static int value; }};\nint {0}::value = {1};", "{}::value"),
                ("using {} = char[{} + 1];", "(sizeof({}) - 1)"),
            ]
        )
        self.lines.append(form.format(name, value))
        self.constants[use.format(name)] = value

    def structure(self, name):
        variable = self.chance.choice(["", f" {name}_one"])
        self.lines.append(f"struct {name} {{ char c; int i; }}{variable};")
        self.constants[f"sizeof({name})"] = 4 + self.packing[-1]

    def pack(self, _name):
        if len(self.packing) > 1 and self.chance.random() < 0.6:
            self.packing.pop()
            self.lines.append("#pragma pack(pop)")
        else:
            self.packing.append(self.chance.choice([1, 2]))
            self.lines.append(f"#pragma pack(push, {self.packing[-1]})")

    def define(self, _name):
        macro = self.chance.choice("AB")
        self.lines.append(f"#undef {macro}")
        self.macros.pop(macro, None)
        if self.chance.random() < 0.8:
            self.macros[macro] = self.chance.randrange(100)
            self.lines.append(f"#define {macro} {self.macros[macro]}")

    def branch(self, _name):
        macro, test = self.chance.choice("AB"), self.chance.choice(["ifdef", "ifndef"])
        self.lines.append(f"#{test} {macro}")
        if (macro in self.macros) == (test == "ifndef"):
            self.lines += ['std::cout << "never";', f"#undef {macro}", "#else"]
        for _ in range(2):
            self.chance.choice(self.steps)(f"n{len(self.lines)}")
        self.lines.append("#endif")


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 3000), marks=pytest.mark.slow)]
)
def test_a_generated_cell_prints_what_it_reads_as_and_only_a_risky_one_is_refused(shell, seeds):
    written = [Writer(seed) for seed in seeds]
    assert [x.cell for x in written if x.risky != bool(refusal(x.cell))] == []
    safe = [x for x in written if not x.risky]
    assert len(written) / 2 < len(safe) < len(written)
    printed = outputs([x.cell for x in safe])
    assert [x.cell for x, said in zip(safe, printed, strict=True) if said != x.printed] == []


def test_a_half_typed_cell_is_still_read_and_no_line_of_it_is_lost():
    chance = random.Random(0)
    for cell in [cell for cell, *_ in ORDINARY + REFUSED] * 5:
        start = chance.randrange(len(cell))
        broken = (
            cell[:start] + chance.choice(["", *"{}();<#\"'"]) + cell[start + chance.randrange(9) :]
        )
        text = statements.wrap_in_main(broken, [])
        assert MAIN not in text or source.words(broken) <= source.words(text), broken


def test_torchs_macros_and_an_alias_work_in_a_cell(cpp):
    cell = """auto x = torch::ones({2});
namespace F = torch::nn::functional;
struct NetImpl : torch::nn::Module { auto forward(at::Tensor x) { return F::relu(x); } };
TORCH_MODULE(Net);
C10_ALWAYS_INLINE at::Tensor twice(const at::Tensor& x) {
  auto y = Net()(x);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "twice", [&] { y.data_ptr<scalar_t>()[0] *= 2; });
  return y;
}
TORCH_LIBRARY(order, m) { m.def("twice", &twice); }
auto op = c10::Dispatcher::singleton().findSchemaOrThrow("order::twice", "");
op.typed<at::Tensor(const at::Tensor&)>().call(x).sum().item<int>()"""
    assert cpp(cell) == ("3\n", "")


def test_sycls_attributes_do_not_hide_a_function():
    function = "SYCL_EXTERNAL float f(float x) { return x; }"
    launch = "q.parallel_for(r, [=](auto i) [[sycl::reqd_sub_group_size(16)]] { f(1); });"
    above, below = statements.wrap_in_main(f"int x;\n{function}\n{launch}", []).split(MAIN)
    assert function in above and launch in below and "error" not in above + below


def test_a_refusal_quotes_the_line_and_an_input_is_a_variable_too(cpp):
    with pytest.raises(CompileError) as caught:
        cpp("int f() {\n  return daylight;\n}\nf()", "--in daylight", daylight=7)
    assert str(caught.value).splitlines() == [
        "line 3: this goes above main, where it cannot see 'daylight', a variable of line 1.",
        "    3 |   return daylight;",
        "Remedy: Pass daylight as an argument, make it constexpr, or use a lambda.",
    ]


def test_a_header_of_ones_own_is_read_as_if_it_stood_there(shell):
    Path("own.h").write_text("inline real pow(int, int) { return 0; }")
    assert "'pow'" in refusal('using real = float;\npow(2, 3);\n#include "own.h"')[1]
    Path("own.inc").write_text("4, 5")
    cell = 'using real = float;\n#include "own.h"\nint v[] = {\n#include "own.inc"\n};\n'
    assert outputs([cell + "pow(2, 3) + v[1]"]) == ["5\n"]


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        ("int n = 1\nint f() { return 2; }\nf()", "line [23]: expected .*;"),
        ("int f() {\n  return 2\n}\nf()", "line [34]: expected .*;"),
        ("int f() {\n  return g(1;\n}\nint n;", "line 3: "),
        ("int n;\nint f() {\n  if (1) {\n  return 2;\n}", "line 6: expected .*}"),
        ("int n;\nn\ntorch::manual_seed(n);", "line 3: expected .*;"),
        ("struct P { int x; }\nint f() { return 1; }", "line 2: expected .*;"),
        ('auto é = "😀"; int f() { return oops; }', r"line 2: .*oops.*\n.*\n      \| {32}\^"),
    ],
)
def test_a_syntax_error_is_the_compilers_at_the_editors_line(cpp, cell, start):
    with pytest.raises(CompileError, match=f"^{start}"):
        cpp(cell)
