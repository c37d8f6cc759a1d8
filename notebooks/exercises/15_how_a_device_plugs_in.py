import itertools
import re
import signal

import torch

from tensortrail import run
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, executable

aten = torch.ops.aten

# A backend is tried in a program of its own, which reports in lines that start with @.
PROGRAM = r"""
#include <torch/torch.h>
#include "<HEADER>"

#define TRY(...) (std::cout << "\n@trying " #__VA_ARGS__ << std::endl, __VA_ARGS__)
#define SAME(call, want) same(TRY(call), want)

namespace checker {
using torch::Tensor;
const torch::Device mine(torch::kPrivateUse1, 0);

struct Mistake { std::string words; };

void need(bool holds, const auto&... words) {
  if (!holds) throw Mistake{c10::str(words...)};
}

Tensor grid(torch::Dtype dtype = torch::kFloat32) { return torch::arange(6, dtype).view({2, 3}); }

std::string values(const Tensor& t) {
  const Tensor flat = t.to(torch::kFloat64).contiguous();
  return c10::str(c10::ArrayRef<double>(flat.data_ptr<double>(), flat.numel()));
}

void same_kind(const Tensor& got, const Tensor& want) {
  need(got.defined(), "gave an undefined tensor.");
  need(got.dtype() == want.dtype(), "gave the dtype ", got.dtype(), ", not ", want.dtype(), ".");
  need(got.sizes() == want.sizes(), "gave the sizes ", got.sizes(), ", not ", want.sizes(), ".");
}

void on_device(const Tensor& t) {
  need(t.device() == mine, "gave a tensor on ", t.device(), ", not on ", mine, ".");
  need(t.key_set().has(c10::DispatchKey::PrivateUse1),
       "gave a tensor without the dispatch key PrivateUse1, so your kernels would not get it.");
}

void laid_out(const Tensor& got, const Tensor& want) {
  same_kind(got, want);
  on_device(got);
  need(got.strides() == want.strides(),
       "gave the strides ", got.strides(), ", not ", want.strides(), ".");
}

void same(const Tensor& got, const Tensor& want) {
  same_kind(got, want);
  need(got.equal(want), "gave the values ", values(got), ", not ", values(want), ".");
}

<TESTS>
}  // namespace checker

int main(int, char** argv) {
  try {
    checker::test(argv[1]);
    std::cout << "\n@passed\n";
  } catch (const checker::Mistake& mistake) {
    std::cout << "\n@mistake " << mistake.words << "\n";
  } catch (const c10::Error& error) {
    std::cout << "\n@error " << error.what_without_backtrace() << "\n";
  } catch (const std::exception& error) {
    std::cout << "\n@error " << error.what() << "\n";
  }
}
"""

EMPTY_TESTS = r"""
void test(const std::string&) {
  const auto int16 = torch::device(mine).dtype(torch::kInt16);
  const auto channels_last = torch::MemoryFormat::ChannelsLast;
  laid_out(TRY(torch::empty({2, 3}, mine)), torch::empty({2, 3}));
  laid_out(TRY(torch::empty({2, 3}, int16)), torch::empty({2, 3}, torch::kInt16));
  laid_out(TRY(torch::empty({}, mine)), torch::empty({}));
  laid_out(TRY(torch::empty({3, 0}, mine)), torch::empty({3, 0}));
  laid_out(TRY(torch::empty({1, 3, 4, 5}, mine, channels_last)),
           torch::empty({1, 3, 4, 5}, torch::kCPU, channels_last));
  const auto in_3d = torch::MemoryFormat::ChannelsLast3d;
  laid_out(TRY(torch::empty({1, 3, 2, 4, 5}, mine, in_3d)),
           torch::empty({1, 3, 2, 4, 5}, torch::kCPU, in_3d));
  torch::set_default_dtype(caffe2::TypeMeta::Make<double>());
  std::cout << "\n@given the default dtype is float64";
  laid_out(TRY(torch::empty({2}, mine)), torch::empty({2}));
}
"""

COPY_TESTS = r"""
// Read without the answer's help, so that two mistakes cannot cancel each other.
void holds(const Tensor& got, const Tensor& want) {
  on_device(got);
  same(torch::from_blob(got.data_ptr(), got.sizes(), got.strides(), got.scalar_type()), want);
}

void test(const std::string&) {
  std::cout << "\n@given x is [[0, 1, 2], [3, 4, 5]]";
  const Tensor x = grid();
  holds(TRY(x.to(mine)), x);
  SAME(x.to(mine).cpu(), x);
  holds(TRY(x.slice(1, 0, 2).to(mine)), x.slice(1, 0, 2));
  holds(TRY(x.to(mine, torch::kInt32)), grid(torch::kInt32));
  holds(TRY(x.t().to(mine)), x.t());
  SAME(x.to(mine).to(torch::kCPU, torch::kInt32), grid(torch::kInt32));
  SAME(torch::zeros({3, 2}).t().copy_(x.to(mine)), x);
  holds(TRY(torch::empty_strided({2, 3}, {1, 2}, mine).copy_(x.to(mine))), x);
  holds(TRY(torch::empty_strided({2, 3}, {3, 1}, mine).copy_(x[1])), x[1].expand({2, 3}));
  SAME(torch::zeros({3, 0}).to(mine).cpu(), torch::zeros({3, 0}));
  SAME(torch::tensor(7.5).to(mine).cpu(), torch::tensor(7.5));
  SAME(x.t().to(mine).cpu(), x.t());
  SAME(torch::zeros({2, 3}).copy_(x[1].to(mine)), x[1].expand({2, 3}));
  const Tensor thirds = grid(torch::kFloat64) / 3;
  holds(TRY(x.to(mine).copy_(thirds[1].to(mine))), thirds[1].to(torch::kFloat32).expand({2, 3}));
  holds(TRY(thirds.to(mine)), thirds);

  std::cout << "\n@given x is [[0, 1, 2], [3, 4, 5]], y is x.to(mine), and column makes a view";
  auto column = [](const Tensor& t, int64_t i) {
    return at::native::as_strided_tensorimpl(t, {2}, {3}, i);
  };
  const Tensor y = x.to(mine);
  SAME(torch::zeros({2}).copy_(column(y, 1)), column(x, 1));
  TRY(column(y, 1).copy_(column(10 * x, 0)));
  holds(y, torch::tensor({{0.0, 0.0, 2.0}, {3.0, 30.0, 5.0}}));
}
"""

VIEW_TESTS = r"""
#define VIEW(call) \
  view_of(x, TRY(call), [](const Tensor& x) { return call; }(host))

void view_of(const Tensor& x, const Tensor& got, const Tensor& want) {
  need(got.is_alias_of(x), "gave a copy, not a view.");
  laid_out(got, want);
  need(got.storage_offset() == want.storage_offset(),
       "gave the offset ", got.storage_offset(), ", not ", want.storage_offset(), ".");
}

void test(const std::string&) {
  std::cout << "\n@given x has the sizes [4, 6]";
  const Tensor host = torch::arange(24.0).view({4, 6}), x = host.to(mine);
  VIEW(x.t());
  VIEW(x[1]);
  VIEW(x.view({2, -1}));
  VIEW(x[1].view({2, 3}));
  VIEW(x.t().reshape({6, 2, 2}));
  VIEW(x.slice(1, 2, 6).reshape({4, 2, 2}));
  VIEW(x.unfold(1, 3, 2));
  VIEW(x[2].unfold(-1, 2, 1));
  try {
    TRY(x.t().view({24}));
  } catch (const c10::Error&) {
    return;
  }
  need(false, "should raise an error, because no strides describe that view.");
}
"""

CARD_TESTS = r"""
int calls_of(const std::string& name) {
  int count = 0;
  for (const auto& call : driver::history) count += call.name == name;
  return count;
}

void from_driver(const Tensor& t) {
  on_device(t);
  need(t.numel() == 0 || driver::find(t.data_ptr(), t.nbytes()),
       "gave a tensor whose memory is not a large enough block from driver::allocate.");
}

// Read without the answer's help, so that two mistakes cannot cancel each other.
void holds(const Tensor& got, const Tensor& want) {
  from_driver(got);
  const Tensor host = torch::empty_strided(got.sizes(), got.strides(), got.scalar_type());
  driver::download(host.data_ptr(), got.data_ptr(), got.nbytes());
  same(host, want);
}

void memory() {
  const auto int16 = torch::device(mine).dtype(torch::kInt16);
  from_driver(TRY(torch::empty_strided({2, 3}, {3, 1}, mine)));
  laid_out(TRY(torch::empty_strided({2, 3}, {3, 1}, mine)), grid());
  laid_out(TRY(torch::empty_strided({3, 2}, {1, 3}, int16)), grid(torch::kInt16).t());
  from_driver(TRY(torch::empty_strided({3}, {1}, int16.dtype(torch::kFloat64))));
  laid_out(TRY(torch::empty_strided({}, {}, mine)), torch::empty({}));
}

void copies(const Tensor& x) {
  holds(TRY(x.to(mine)), x);
  SAME(x.to(mine).cpu(), x);
  SAME(x[1].to(mine).cpu(), x[1]);
  SAME(x.to(torch::kInt64).to(mine).cpu(), grid(torch::kInt64));
  SAME(x.to(torch::kUInt8).to(mine).cpu(), grid(torch::kUInt8));
  SAME((x.to(torch::kFloat64) / 3).to(mine).cpu(), grid(torch::kFloat64) / 3);
  SAME((x > 2).to(mine).cpu(), x > 2);
  SAME(torch::tensor(7.5).to(mine).cpu(), torch::tensor(7.5));
  SAME(torch::zeros({3, 0}).to(mine).cpu(), torch::zeros({3, 0}));
}

void additions(const Tensor& x) {
  const Tensor y = TRY(x.to(mine));
  driver::history.clear();
  const Tensor sum = TRY(y + 1);
  const int copies = calls_of("upload") + calls_of("download");
  need(copies == 0, "made ", copies, " copies between the host and the card. It needs none.");
  need(calls_of("add") > 0, "did not call driver::add.");
  holds(sum, x + 1);
  need(y.cpu().equal(x), "changed y. It should return a new tensor.");
  SAME((y + 2.5).cpu(), x + 2.5);
  SAME((y + torch::tensor(3)).cpu(), x + 3);
  SAME((torch::tensor(7.5).to(mine) + 1).cpu(), torch::tensor(8.5));
  SAME((torch::zeros({3, 0}).to(mine) + 1).cpu(), torch::zeros({3, 0}));
  const int alpha = 10;
  std::cout << "\n@given y is [[0, 1, 2], [3, 4, 5]] on the card, and alpha is 10";
  SAME(y.add(2, alpha).cpu(), x + 20);
  SAME(y.add(torch::tensor(0.5), -0.25).cpu(), x - 0.125);
}

void layouts(const Tensor& x) {
  holds(TRY(x.slice(1, 0, 2).to(mine)), x.slice(1, 0, 2));
  holds(TRY(x.t().to(mine)), x.t());
  SAME(x.t().to(mine).cpu(), x.t());
  SAME((x.t().to(mine) + 1).cpu(), x.t() + 1);
  SAME((x[1].expand({2, 3}).to(mine) + 1).cpu(), x[1].expand({2, 3}) + 1);
  holds(TRY(x.to(mine, torch::kInt32)), grid(torch::kInt32));
  SAME(x.to(mine).to(torch::kCPU, torch::kFloat64), grid(torch::kFloat64));
  SAME(torch::zeros({3, 2}).t().copy_(x.to(mine)), x);
  SAME(torch::zeros({2, 3}).copy_(x.t().contiguous().t().to(mine)), x);
  SAME(torch::zeros({2, 3}).copy_(x[1].to(mine)), x[1].expand({2, 3}));
  holds(TRY(x.t().to(mine).copy_(torch::arange(6.0).view({3, 2}))), x.view({3, 2}));
  holds(TRY(x.to(mine).copy_(x[1])), x[1].expand({2, 3}));
}

#define REFUSED(call, why) refused([&] { TRY(call); }, why)

void refused(const std::function<void()>& call, const char* why) {
  try {
    call();
  } catch (const std::exception& error) {
    const std::string said = error.what();
    for (const char* slip : {"Could not run", "INTERNAL ASSERT", "Dimension "}) {
      if (said.substr(0, said.find('\n')).find(slip) != said.npos) throw;
    }
    if (said.starts_with("driver::")) throw;
    return;
  }
  need(false, "should raise an error, because ", why, ".");
}

void refusals(const Tensor& x) {
  const Tensor y = x.to(mine);
  REFUSED(x.to(mine, torch::kInt32) + 1, "the card adds only float32");
  REFUSED(x.to(mine, torch::kFloat64) + 1, "the card adds only float32");
  REFUSED(x.to(mine, torch::kFloat16) + 1, "the card adds only float32");
  REFUSED(y + x, "the card can add only one number to a tensor");
  REFUSED(y + torch::ones({1}), "that tensor has one dimension, and a number has none");
  REFUSED(y + y, "the card can add only one number to a tensor");
  REFUSED(y + torch::ones({1, 1, 1}), "that tensor has three dimensions, and a number has none");
}

void test(const std::string& stage) {
  const Tensor x = grid();
  if (stage != "memory") std::cout << "\n@given x is [[0, 1, 2], [3, 4, 5]], and y is x.to(mine)";
  if (stage == "memory") memory();
  if (stage == "copies") copies(x);
  if (stage == "additions") additions(x);
  if (stage == "layouts") layouts(x);
  if (stage == "refusals") refusals(x);
  if (stage == "picture") {
    const Tensor result = (x.to(mine) + 1).cpu();
    std::cout << "\n@result " << values(x) << " + 1 = " << values(result) << "\n@history";
    for (const auto& call : driver::history) std::cout << " " << call.name << ":" << call.bytes;
    return;
  }
  need(driver::blocks.empty(),
       "worked, but the tensors are gone now, and their memory was not given to driver::release.");
}
"""


def report_of(tests, header, stage="all"):
    """The last report of each kind from the test program, which has passed."""
    program = executable(PROGRAM.replace("<HEADER>", str(header)).replace("<TESTS>", tests))
    ran = run(program, stage, timeout=120, check=False)
    report = dict(re.findall(r"^@(\w+) ?(.*)", ran.out, re.MULTILINE))
    if "passed" in report and not ran.fault:
        return report
    if "mistake" in report:
        outcome = report["mistake"]
    elif "error" in report:
        outcome = f"raised an error: {report['error'].partition('. ')[0].rstrip('.')}."
    elif -ran.status in (signal.SIGSEGV, signal.SIGBUS):
        outcome = (
            "crashed. Either the host touched memory that it cannot use, "
            "or a kernel called itself for ever."
        )
    else:
        last_words = ran.err.partition("what():")[2].partition("Exception raised from")[0]
        lines = [line for line in last_words.strip().splitlines() if "registered at" not in line]
        outcome = "ended the program. " + ("\n".join(lines) or ran.fault)
    if viewer := re.search(r"operator (\S+) appears to be a view", ran.err):
        outcome += f" The operator {viewer[1]} went to the fallback."
    if "PrivateUse1HooksInterface" in outcome:
        outcome += (
            " You need no hooks here. If `from_blob` was given `options()`, those name our "
            "device. Give it only the dtype, and it makes a CPU tensor."
        )
    given = f"\nHere {report['given']}." if "given" in report else ""
    raise Mistake(f"{report.get('trying', 'Loading the backend')} {outcome}{given}")


def passes(tests, stage="all"):
    def use(header):
        report_of(tests, header, stage)

    return use


def plot_driver_calls(header):
    from matplotlib import pyplot

    report = report_of(CARD_TESTS, header, "picture")
    calls = [(name, int(size)) for name, size in re.findall(r"(\w+):(\d+)", report["history"])]
    signs = {"allocate": 1, "release": -1}
    held = list(itertools.accumulate(signs.get(name, 0) * size for name, size in calls))
    colours = {"upload": "tab:blue", "download": "tab:blue", "add": "tab:green"}
    names = [name for name, _ in calls]
    pyplot.figure(figsize=(7.5, 2.6))
    bars = pyplot.bar(range(len(calls)), held, color=[colours.get(x, "silver") for x in names])
    pyplot.bar_label(bars)
    pyplot.margins(y=0.15)
    pyplot.xticks(range(len(calls)), names)
    pyplot.xlabel("your backend's calls to the driver, in order")
    pyplot.ylabel("bytes held on the card")
    pyplot.title(report["result"])
    return f"{report['result']}. The driver's calls: {names}. Bytes held after each: {held}."


def graph_of(expression):
    """The softmax node of a small graph, built by hand as export would build it."""
    graph = torch.fx.Graph()
    a, b = graph.placeholder("a"), graph.placeholder("b")
    operator = aten.mul.Tensor if "*" in expression else aten.add.Tensor
    operator = aten.add_.Tensor if "add_" in expression else operator
    numbers = {"a + 1.0": (a, 1.0), "a + 2": (a, 2), "1.0 + b": (1.0, b), "a + a": (a, a)}
    arguments = next((pair for text, pair in numbers.items() if text in expression), (a, b))
    alpha = re.search(r"alpha=(\d)", expression)
    inner = graph.call_function(operator, arguments, {"alpha": int(alpha[1])} if alpha else {})
    softmax = graph.call_function(
        aten.softmax.int, (a if expression == "softmax(a)" else inner, -1)
    )
    results = [softmax, inner] if "also returned" in expression else [softmax]
    for text, node in {"the sum": inner, "the softmax": softmax, "a": a}.items():
        if expression.endswith(f"relu of {text}"):
            results.append(graph.call_function(aten.relu.default, (node,)))
    graph.output(results)
    return softmax


EXPRESSIONS = [
    "softmax(a + b)",
    "softmax(a * b)",
    "softmax(a)",
    "softmax(a + b), with a + b also returned",
    "softmax(a + 1.0)",
    "softmax(add(a, b, alpha=2))",
    "softmax(a + a)",
    "softmax(a + 2)",
    "softmax(1.0 + b)",
    "softmax(a.add_(b))",
    "softmax(add(a, b, alpha=0))",
    "softmax(add(a, b, alpha=1))",
    *(f"softmax(a + b), and a relu of {text}" for text in ("the sum", "the softmax", "a")),
]


def can_fuse(node):
    inner = node.args[0]
    tensors = [arg for arg in inner.args if isinstance(arg, torch.fx.Node)]
    plain = inner.target is aten.add.Tensor and len(tensors) == 2
    return plain and not inner.kwargs and list(inner.users) == [node]


EXERCISES = [
    Exercise(
        name="empty",
        cpp=True,
        takes=("file",),
        cases=lambda: [()],
        use=passes(EMPTY_TESTS),
        hints=[
            "Start from `empty_strided`. Compare the two schemas: one argument has gone, and one "
            "is new. The C++ function needs all six, in the schema's order.",
            "The last parameter is a `std::optional<torch::MemoryFormat>`. Pass it on to "
            "`empty_generic` as it is.",
            "Add a `TORCH_LIBRARY_IMPL` block of your own. The name to register includes the "
            'overload: `"empty.memory_format"`.',
        ],
        reasoning="""
            The C++ parameters follow the schema one for one, even those that the kernel does not
            use. An option that the caller left out arrives empty, so `dtype_or_default` supplies
            torch's current default. `empty_generic` works out the strides from the memory format.

            A real backend also refuses a sparse layout and `pin_memory`, and starts with a
            `c10::DeviceGuard` for `device`, so that the memory comes from the right GPU.
        """,
        wrong=[
            Wrong(
                {"(dtype), format)": "(dtype), std::nullopt)"}, "gave the strides [60, 20, 5, 1]"
            ),
            Wrong(
                {"c10::dtype_or_default(dtype)": "dtype.value_or(torch::kFloat32)"},
                "the default dtype is float64",
            ),
            Wrong(
                {'"empty.memory_format"': '"empty"'}, "Could not run 'aten::empty.memory_format'"
            ),
        ],
    ),
    Exercise(
        name="copy_from",
        cpp=True,
        takes=("file",),
        bug_hunt=True,
        cases=lambda: [()],
        use=passes(COPY_TESTS),
        hints=[
            "`memcpy` sees only bytes. The CPU's own `copy_` already handles strides, dtypes and "
            "broadcasting, but it needs two CPU tensors.",
            "The host can read this device's memory. Which function of lesson 05 makes a CPU "
            "tensor from an address?",
            "Wrap each side with `torch::from_blob`, giving its address, sizes, strides and "
            "`scalar_type()`. Then call `copy_` on the wrapper of `to`.",
        ],
        reasoning="""
            Each wrapper describes the same bytes in the same way, but as a CPU tensor. So the
            CPU's `copy_` does all the work, in every direction. Calling `to.copy_(from)`,
            `.cpu()` or `.contiguous()` on the device's tensor would come back to this kernel.

            This works only because `malloc` gave us memory that the host can read. The build at
            the end of the lesson has to manage without that.

            One case is left. `z.conj()` only sets a flag on a complex tensor. Before `_copy_from`
            runs, torch applies that flag by making a copy, which calls `_copy_from` again, until
            the program crashes. A real backend turns that off: it registers
            `torch::CppFunction::makeFallthrough()` for `_copy_from`, under the keys `Conjugate` and
            `Negative`. Then it passes the flags to each wrapper, with `_set_conj` and `_set_neg`.
        """,
        wrong=[
            Wrong(
                """
                torch::Tensor copy_from(const torch::Tensor& from, const torch::Tensor& to, bool) {
                  std::memcpy(to.data_ptr(), from.contiguous().data_ptr(), to.nbytes());
                  return to;
                }

                TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) { lib.impl("_copy_from", &copy_from); }
                """,
                "x.to(mine, torch::kInt32) gave the values",
            ),
            Wrong({"t.sizes(), t.strides(), ": "t.sizes(), "}, "x.t().to(mine) gave the values"),
            Wrong({"t.scalar_type()": "t.options()"}, "Give it only the dtype"),
            Wrong({"on_host(to).copy_(on_host(from))": "to.copy_(from)"}, "called itself for ever"),
            Wrong(
                {"from_blob(t.data_ptr()": "from_blob(t.storage().mutable_data()"},
                "copy_(column(y, 1)) gave the values",
            ),
        ],
    ),
    Exercise(
        name="views",
        cpp=True,
        takes=("file",),
        cases=lambda: [()],
        use=passes(VIEW_TESTS),
        hints=[
            "You need one `TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib)` block, and no function of "
            "your own. Register one operator, and let the verdict name the next.",
            '`t()` and `x[1]` both need `lib.impl("as_strided", '
            "&at::native::as_strided_tensorimpl)`.",
            "`reshape` calls `view` for a contiguous tensor, and `_reshape_alias` for others that "
            "need no copy. The fourth operator is `unfold`.",
        ],
        reasoning="""
            A view reads no element: it makes a new `TensorImpl` over the same storage. So the
            CPU's four functions are right for any device whose tensors have an ordinary storage.
            Torch just does not register them for you. For complex numbers, add `view_as_real` and
            `view_as_complex` in the same way.
        """,
        wrong=[
            Wrong(
                {'  lib.impl("_reshape_alias", &at::native::_reshape_alias);\n': ""},
                "aten::_reshape_alias went to the fallback",
            ),
            Wrong(
                {'  lib.impl("unfold", &at::native::unfold);\n': ""},
                "x.unfold(1, 3, 2) gave a copy",
            ),
        ],
    ),
    Exercise(
        name="can_fuse",
        cases=lambda: [(expression,) for expression in EXPRESSIONS],
        use=lambda answer, expression: {f"For {expression}, it": answer(graph_of(expression))},
        reference=can_fuse,
        hints=[
            "`node.args[0]` is the node that feeds the softmax. Test its `target` first.",
            "A tensor argument is a `torch.fx.Node`, and `len(addition.users)` counts the readers.",
        ],
        reasoning="""
            Each condition is a case that the fused operator cannot express. A lost `alpha` is the
            worst, because it gives wrong numbers with no error. `a + a` is safe, so look at `args`
            and not at `all_input_nodes`, which lists a node only once. A real pass would also
            check sizes and dtypes, since lesson 07's kernel does not broadcast.
        """,
        wrong=[
            Wrong(
                "return node.args[0].target is torch.ops.aten.add.Tensor",
                "also returned, it is True",
            ),
            Wrong({'        and "alpha" not in addition.kwargs\n': ""}, "alpha=2)), it is True"),
            Wrong(
                {
                    "all(isinstance(arg, torch.fx.Node) for arg in addition.args)": (
                        "len(addition.all_input_nodes) == 2"
                    )
                },
                "softmax(a + a), it is False",
            ),
        ],
    ),
    Exercise(
        name="card",
        cpp=True,
        takes=("file",),
        stages=[
            Stage("memory from the card", use=passes(CARD_TESTS, "memory")),
            Stage("there and back", use=passes(CARD_TESTS, "copies")),
            Stage("adding on the card", use=passes(CARD_TESTS, "additions")),
            Stage(
                "other strides and dtypes",
                use=passes(CARD_TESTS, "layouts"),
                reminder="The driver sees only slots, in storage order. `contiguous()` cannot help "
                "on the card, because it would be a copy within the card.",
            ),
            Stage("refusing the rest", use=passes(CARD_TESTS, "refusals")),
        ],
        picture=plot_driver_calls,
        hints=[
            "Start from the lesson's `allocator.h` and `empty_strided.h`: copy their code, and do "
            "not include them. `driver::release` already has the type of a deleter. `copy_data` "
            "must exist, but may raise an error. Then add `_copy_from` and `add.Tensor`.",
            "In `_copy_from`, `from.is_cpu()` tells you the direction. The driver counts bytes, "
            "and `nbytes()` gives them. `from_blob` is no use here, because the CPU's kernels "
            "cannot read the card.",
            "The diagram shows that `x + 1` reaches `add.Tensor`. Its kernel takes `self`, `other` "
            "and `const torch::Scalar& alpha`. `other.item<float>()` and `alpha.toFloat()` give "
            "the two numbers.",
            "The driver copies bytes in order, so both sides must have the same layout. Make a "
            "CPU tensor with the sizes, strides and dtype of the tensor on the *card*. Use the "
            "driver between those two, and the CPU's `copy_` between the two CPU tensors.",
            "Call that CPU tensor `staging`. Going up, do `staging.copy_(from)` and then upload "
            "it. Going down, download into it and then do `to.copy_(staging)`. For the addition, "
            "check the dtype and `other.dim()`, make the result with `torch::empty_like(self)`, "
            "which keeps the strides, and add over `self.numel()` elements.",
        ],
        reasoning="""
            Three kernels are enough, because composites reduce `to`, `cpu`, `copy_`, `empty_like`
            and `add.Scalar` to them.

            The driver moves bytes and knows nothing of layout. So `copy_from` uses a **staging**
            tensor: host memory that is laid out exactly as the card's tensor is. The driver copies
            between those two, and the CPU's `copy_` handles strides, dtypes and broadcasting. A
            real backend skips the staging tensor when the two sides already match.

            `add` needs no `contiguous()`, which would be a copy within the card. Its input has no
            gaps, and `empty_like` gives the result the same strides, so slot `i` of one belongs to
            slot `i` of the other. That stops being true once you register `as_strided`.

            It is also right to leave `add.Tensor` to its composite, and register the two operators
            that it calls, as below. Torch then checks devices and sizes for you. But the same
            kernel now serves `add_` and `out=` too, so it has more to check.
        """,
        wrong=[
            Wrong({"&driver::release": "[](void*) {}"}, "not given to driver::release"),
            Wrong(
                {"from.data_ptr(), staging.nbytes()": "from.data_ptr(), staging.numel()"},
                "x.to(mine).cpu() gave the values",
            ),
            Wrong(
                {
                    "  auto out = torch::empty_like(self);": (
                        "  auto out = (self.cpu() + other * alpha).to(mine);"
                    )
                },
                "made 2 copies between the host and the card",
            ),
            Wrong({" * alpha.toFloat()": ""}, "gave the values [2, 3, 4, 5, 6, 7]"),
            Wrong(
                {"empty_strided(card.sizes(), card.strides(),": "empty(card.sizes(),"},
                "x.t().to(mine) gave the values",
            ),
            Wrong({" && other.dim() == 0": ""}, "should raise an error"),
            Wrong(
                {", const torch::Scalar& alpha": "", " * alpha.toFloat()": ""},
                "Mismatch in kernel C++ signatures",
            ),
            Wrong({"alpha.toFloat()": "alpha.toInt()"}, "-0.25).cpu() gave the values"),
        ],
        also_right=[
            """
            struct Card : c10::Allocator {
              c10::DataPtr allocate(size_t bytes) override {
                void* address = driver::allocate(bytes);
                return {address, address, &driver::release, mine};
              }
              void copy_data(void*, const void*, size_t) const override { TORCH_CHECK(false); }
            } card;
            const c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);
            using torch::Tensor, torch::IntArrayRef, std::optional;

            Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, optional<torch::Dtype> d,
                                 optional<torch::Layout>, optional<torch::Device>, optional<bool>) {
              const auto dtype = c10::dtype_or_default(d);
              return at::detail::empty_strided_generic(sizes, strides, &card, keys, dtype);
            }

            Tensor empty(IntArrayRef sizes, optional<torch::Dtype> d, optional<torch::Layout>,
                         optional<torch::Device>, optional<bool>, optional<torch::MemoryFormat> f) {
              return at::detail::empty_generic(sizes, &card, keys, c10::dtype_or_default(d), f);
            }

            Tensor copy_from(const Tensor& from, const Tensor& to, bool) {
              const Tensor& t = from.is_cpu() ? to : from;
              std::vector<char> bytes(t.nbytes());
              Tensor host = torch::from_blob(bytes.data(), t.sizes(), t.strides(), t.scalar_type());
              if (from.is_cpu()) {
                host.copy_(from);
                driver::upload(to.data_ptr(), bytes.data(), bytes.size());
                return to;
              }
              driver::download(bytes.data(), from.data_ptr(), bytes.size());
              return to.copy_(host);
            }

            Tensor& add(const Tensor& a, const Tensor& b, const at::Scalar& alpha, Tensor& out) {
              TORCH_CHECK(b.dim() == 0 && out.sizes() == a.sizes(), "only a number can be added");
              TORCH_CHECK(out.numel() == 0 || out.strides() == a.strides(), "the strides differ");
              const float number = b.item<float>() * alpha.toFloat();
              driver::add(out.data_ptr<float>(), a.data_ptr<float>(), number, a.numel());
              return out;
            }

            TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) {
              lib.impl("empty_strided", &empty_strided);
              lib.impl("empty.memory_format", &empty);
              lib.impl("_copy_from", &copy_from);
              lib.impl("add.out", &add);
            }
            """
        ],
    ),
]
