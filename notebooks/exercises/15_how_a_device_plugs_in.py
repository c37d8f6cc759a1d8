import itertools
import re
import signal

import torch

from tensortrail import run
from tensortrail.exercises import Exercise, Mistake, Stage, executable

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
    ),
    Exercise(
        name="copy_from",
        cpp=True,
        takes=("file",),
        bug_hunt=True,
        cases=lambda: [()],
        use=passes(COPY_TESTS),
    ),
    Exercise(
        name="views",
        cpp=True,
        takes=("file",),
        cases=lambda: [()],
        use=passes(VIEW_TESTS),
    ),
    Exercise(
        name="can_fuse",
        cases=lambda: [(expression,) for expression in EXPRESSIONS],
        use=lambda answer, expression: {f"For {expression}, it": answer(graph_of(expression))},
        reference=can_fuse,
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
    ),
]
