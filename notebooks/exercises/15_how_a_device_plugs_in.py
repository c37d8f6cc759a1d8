import itertools
import re
import signal
from pathlib import Path

import torch

from tensortrail import run
from tensortrail.exercises import Exercise, Mistake, Stage

from ..kit import programs, reports

FOLDER = Path(__file__).with_suffix("")
aten = torch.ops.aten


def report_of(source, header, stage="all"):
    """The last report of each kind from the test program, which has passed."""
    ran = run(programs.build(FOLDER / source, header), stage, timeout=120, check=False)
    report = reports.read(ran.out)
    if "passed" in report and not ran.fault:
        return report
    if "wrong" in report:
        outcome = report["wrong"]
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


def passes(source, stage="all"):
    def use(header):
        report_of(source, header, stage)

    return use


def plot_driver_calls(header):
    from matplotlib import pyplot

    report = report_of("tries_card.cpp", header, "picture")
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
        use=passes("tries_empty.cpp"),
    ),
    Exercise(
        name="copy_from",
        cpp=True,
        takes=("file",),
        bug_hunt=True,
        cases=lambda: [()],
        use=passes("tries_copy_from.cpp"),
    ),
    Exercise(
        name="views",
        cpp=True,
        takes=("file",),
        cases=lambda: [()],
        use=passes("tries_views.cpp"),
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
            Stage("memory from the card", use=passes("tries_card.cpp", "memory")),
            Stage("there and back", use=passes("tries_card.cpp", "copies")),
            Stage("adding on the card", use=passes("tries_card.cpp", "additions")),
            Stage(
                "other strides and dtypes",
                use=passes("tries_card.cpp", "layouts"),
                reminder="The driver sees only slots, in storage order. `contiguous()` cannot help "
                "on the card, because it would be a copy within the card.",
            ),
            Stage("refusing the rest", use=passes("tries_card.cpp", "refusals")),
        ],
        picture=plot_driver_calls,
    ),
]
