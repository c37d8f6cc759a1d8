import functools
import importlib.util
import json
import runpy
from pathlib import Path

from tensortrail import project, run
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, executable
from tensortrail.system import folders

TRIALS = Path(__file__).with_name("plugin_trials.py")
MARK = "A trial says: "


class Trials:
    """Stages that need TensorFlow. To start it only once, the first stage runs them all."""

    def __init__(self, **titles):
        self.titles, self.said, self.fault = titles, {}, ""

    def stages(self):
        return [
            Stage(title, use=functools.partial(self.judge, name))
            for name, title in self.titles.items()
        ]

    def judge(self, name, *files):
        if name == next(iter(self.titles)):
            self.run_all(files)
        if name not in self.said:
            raise Mistake(
                f"TensorFlow stopped in this stage. {self.fault}\n"
                "Look for an index past the end, or a queued lambda that captures by reference."
            )
        if self.said[name]:
            raise Mistake(self.said[name])

    def run_all(self, files):
        self.said = {}
        tools = runpy.run_path(str(folders.notebooks() / "projects" / "tf_tools" / "plugins.py"))
        given = {"MARK": MARK, "files": [str(file) for file in files]}
        script = f"import runpy; trials = runpy.run_path({str(TRIALS)!r}, globals() | {given})\n"
        script += f"trials['try_in_order']({list(self.titles)})"
        ran = tools["run_with"](files[0], script, check=False, timeout=120)
        self.fault = ran.fault
        for line in ran.out.splitlines():
            if line.startswith(MARK):
                self.said |= json.loads(line.removeprefix(MARK))
            elif line:
                print(line)


# Calls the learner's functions while their stream is held up. It prints only what is wrong.
STREAM_TESTS = r"""
#include <iostream>

#include "threads.h"

SP_Stream_st first, second;
SP_StreamExecutor executor{};

void launch(SP_Stream stream, const char*, std::function<void()> work) { stream->enqueue(work); }
void synchronize_device() { first.record().wait(), second.record().wait(); }
void TF_SetStatus(TF_Status*, TF_Code, const char*) {}

void require(bool holds, const std::string& reason) {
  if (holds) return;
  std::cout << reason << std::endl;
  std::_Exit(0);
}

bool is_ready(Event event) {
  return event.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// False once every other thread is blocked.
bool gets_ready(Event event) { return threads::comes_true([=] { return is_ready(event); }, 500); }

struct Hold {
  std::promise<void> released;

  explicit Hold(Stream& stream = first) { stream.wait(released.get_future().share()); }
};

void require_no_wait(const std::string& name, std::function<void()> call) {
  std::promise<void> returned;
  std::jthread watcher([&, event = returned.get_future().share()] {
    require(gets_ready(event), name + " made the host wait. It should queue the work, and return.");
  });
  call();
  returned.set_value();
}

void try_copy(const std::string& name, bool to_device) {
  char from[] = "abcdef", to[] = "------", other[] = "??????";
  SP_DeviceMemoryBase memory{};
  memory.opaque = to_device ? to : from;
  memory.size = 6;
  Hold hold;
  require_no_wait(name, [&] {
    if (to_device) executor.memcpy_htod(nullptr, &first, &memory, from, 4, nullptr);
    else executor.memcpy_dtoh(nullptr, &first, to, &memory, 4, nullptr);
  });
  require(to[0] == '-', name + " copied at once, before the stream's earlier work was done.");
  memory.opaque = other;
  hold.released.set_value();
  first.record().wait();
  require(other[0] == '?' && to[0] != '?',
          name + " read the SP_DeviceMemoryBase after it had returned. Capture its address, "
                 "opaque, and not the pointer to the struct.");
  require(to == std::string("abcd--"),
          name + " should copy 4 bytes of abcdef over ------. It gave " + to + ".");
}

// `second_is_busy` keeps the waiting stream from looking at anything until more has been queued.
void require_second_waits(Hold& hold, Hold& second_is_busy, const std::string& name) {
  Event later = second.record();
  Hold afterwards;
  second_is_busy.released.set_value();
  require(!gets_ready(later), "After " + name + ", the stream that should wait ran on.");
  hold.released.set_value();
  require(gets_ready(later), name + " waits too long: also for work that was queued after it.");
  afterwards.released.set_value();
}

void try_events() {
  SP_Event_st event{first.record()};
  Event done = event.reached;
  done.wait();
  Hold hold, second_is_busy(second);
  require_no_wait("record_event", [&] { executor.record_event(nullptr, &first, &event, nullptr); });
  require(!is_ready(event.reached), "After record_event, the event is ready too soon.");
  require_no_wait("wait_for_event", [&] {
    executor.wait_for_event(nullptr, &second, &event, nullptr);
  });
  event.reached = done;  // TensorFlow uses an event again
  require_second_waits(hold, second_is_busy, "wait_for_event");
}

#define REQUIRE_SET(name) require(executor.name, "add_my_streams does not set se->" #name ".")

int main(int, char** arguments) {
  const std::string part = arguments[1];
  require(add_my_streams, "The file does not define add_my_streams(SP_StreamExecutor* se).");
  add_my_streams(&executor);
  if (part == "copies") {
    REQUIRE_SET(memcpy_htod);
    try_copy("memcpy_htod", true);
    REQUIRE_SET(memcpy_dtoh);
    try_copy("memcpy_dtoh", false);
  } else if (part == "events") {
    REQUIRE_SET(record_event);
    REQUIRE_SET(wait_for_event);
    try_events();
  } else {
    REQUIRE_SET(create_stream_dependency);
    Hold hold, second_is_busy(second);
    require_no_wait("create_stream_dependency", [] {
      executor.create_stream_dependency(nullptr, &second, &first, nullptr);
    });
    require_second_waits(hold, second_is_busy, "create_stream_dependency");
  }
  std::_Exit(0);
}
"""


def try_streams(file, part):
    headers = Path(importlib.util.find_spec("tensorflow").origin).with_name("include")
    flags = [f"-I{project('tf_plugin').resolve()}", f"-I{headers}", "-pthread"]
    flags.append(f"-I{folders.notebooks() / 'exercises'}")
    ran = run(executable(f'#include "{file}"\n{STREAM_TESTS}', flags), part, check=False)
    if ran.status:
        raise Mistake("It crashed. Does a queued lambda capture something by reference?")
    if ran.out:
        raise Mistake(ran.out.strip())


def placed_graph(nodes):
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef()
    for text in nodes:
        name, device, *inputs = text.split()
        graph.node.add(name=name, device=f"/job:localhost/device:{device}:0", input=inputs)
    return graph


def count_copies(graph):
    device = {node.name: node.device for node in graph.node}
    wanted = {
        (*f"{text}:0".split(":")[:2], node.device)
        for node in graph.node
        for text in node.input
        if text[0] != "^"
    }
    return sum(device[source] != destination for source, _, destination in wanted)


SWISH = Trials(
    swish_definition="The definition",
    swish_kernel="The kernel",
    swish_gradient="The gradient",
    swish_fusion="The fusion",
    swish_only_where_safe="Only where it should",
)


def swish_curves(*_files):
    from matplotlib import pyplot

    x, values, slopes = SWISH.said["x"], SWISH.said["values"], SWISH.said.get("slopes")
    _, axis = pyplot.subplots(figsize=(5, 2.6))
    axis.plot(x, values, label="ToySwish, on TOY")
    if slopes:
        axis.plot(x, slopes, "--", label="its gradient")
    axis.set(xlabel="x", ylim=(-1, 4))
    axis.grid(alpha=0.3)
    axis.legend()
    steepest = f" Its gradient rises to {max(slopes):.2f}." if slopes else ""
    return f"Your op from -6 to 6. Its lowest value is {min(values):.2f}.{steepest}"


FROM_THE_SIGMOID = """
void same_shape(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

const bool defined = [] {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("ToySwish");
  TF_OpDefinitionBuilderAddInput(op, "features: T");
  TF_OpDefinitionBuilderAddOutput(op, "activations: T");
  TF_OpDefinitionBuilderAddAttr(op, "T: {float}");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, same_shape);
  TF_RegisterOpDefinition(op, new_status().get());
  return true;
}();

void swish(Call& call) {
  Tensor x = call.input(0), out = call.output_like(x);
  launch(call.stream(), "ToySwish", [x, out] {
    std::transform(x.data, x.data + x.count, out.data,
                   [](float v) { return v * (1 + std::tanh(v / 2)) / 2; });
  });
}

void add_my_kernels() {
  register_mul_and_sigmoid();
  register_kernel<swish>("ToySwish");
}

void add_my_fusions(Graph& graph) {
  for (const Node& sigmoid : graph.nodes) {
    if (!sigmoid.is_on_toy("Sigmoid") || sigmoid.users != 1) continue;
    const std::vector<std::string> wanted = {sigmoid.inputs[0], sigmoid.name};
    for (Node& mul : graph.nodes) {
      if (mul.is_on_toy("Mul") && std::is_permutation(wanted.begin(), wanted.end(),
                                                      mul.inputs.begin())) {
        graph.replace(mul, "ToySwish", {wanted[0]});
      }
    }
  }
}
"""

FROM_THE_OUTPUT = """
@tf.RegisterGradient("ToySwish")
def swish_gradient(op, g):
    y, s = op.outputs[0], tf.sigmoid(op.inputs[0])
    return g * (y + s * (1 - y))
"""

EXERCISES = [
    Exercise(
        name="streams",
        cpp=True,
        takes=["file"],
        use=try_streams,
        stages=[
            Stage("Copies", lambda: [("copies",)]),
            Stage("Events", lambda: [("events",)]),
            Stage("One stream after another", lambda: [("dependency",)]),
            *Trials(tensorflow_runs_on_it="TensorFlow runs on it").stages(),
        ],
        hints=[
            "Each is `se->name = [](parameters) { … };`, with the parameters from the list. A "
            "parameter that you do not use needs no name.",
            'A copy calls `launch(stream, "copy in", [=] { std::memcpy(…); })`. Before that, put '
            "`to->opaque` in a local variable, so that the lambda captures the address itself.",
            "The other three are one line each. `record_event` stores `stream->record()` in "
            "`event->reached`. The two that wait call `wait` on the stream that must be held up.",
        ],
        reasoning="""
            All five return at once, and leave their work on a stream. So each queued lambda
            keeps its own copy of what it needs: the address, and not the struct that held it.
            `wait` copies its `Event` for the same reason. A dependency is a record and a wait in
            one, with an event that has no name.

            For a SYCL device, a copy is `queue.memcpy(to, from, size)`, which also returns at
            once. The project's own versions are in `device.cpp`.
        """,
        wrong=[
            Wrong(
                {"std::memcpy(address, from, size)": "std::memcpy(to->opaque, from, size)"},
                "memcpy_htod read the SP_DeviceMemoryBase after it had returned",
            ),
            Wrong(
                {
                    'launch(stream, "copy out", [=] { std::memcpy(to, address, size); });': (
                        "std::memcpy(to, address, size);"
                    )
                },
                "memcpy_dtoh copied at once",
            ),
            Wrong(
                {"stream->wait(event->reached)": "event->reached.wait()"},
                "wait_for_event made the host wait",
            ),
            Wrong(
                {"later->wait(earlier->record())": "earlier->wait(later->record())"},
                "the stream that should wait ran on",
            ),
            Wrong(
                {
                    "later->wait(earlier->record())": (
                        "later->enqueue([=] { earlier->record().wait(); })"
                    )
                },
                "waits too long",
            ),
        ],
    ),
    Exercise(
        name="relu",
        cpp=True,
        bug_hunt=True,
        takes=["file"],
        stages=Trials(relu_values="The values", relu_order="On a slow device").stages(),
        hints=[
            "When `relu` is called, the addition before it has only been queued. Where must the "
            "loop go, so that it runs after the addition?",
            'Give the loop to `launch(call.stream(), "Relu", [=] { … })`, as `add` does.',
        ],
        reasoning="""
            The faulty kernel did the device's half on the host, at once. Its input had been
            allocated, but not yet computed. On the stream, the loop runs after all the work that
            was queued before it. `[=]` copies the two `Tensor`s into the lambda, which matters,
            because `relu` has returned by then.

            On a GPU with memory of its own, the host could not read `x.data` at all. Calling
            `synchronize_device()` first would give right values, but the host could never work
            ahead of the device.
        """,
        wrong=[
            Wrong(
                {'launch(call.stream(), "Relu", [=] {': "std::invoke([=] {"},
                "With the device paused, the result is wrong",
            ),
            Wrong(
                {'launch(call.stream(), "Relu", [=] {': "synchronize_device();\nstd::invoke([=] {"},
                "The kernel made the host wait",
            ),
            Wrong({'register_kernel<relu>("Relu");': ""}, "TOY has no kernel for Relu"),
            Wrong({"i < out.count": "i <= out.count"}, "wrote past the end"),
        ],
    ),
    Exercise(
        name="count_copies",
        cases=lambda: [
            (["a CPU", "b TOY a"],),
            (["a TOY", "b TOY a", "c CPU b", "d TOY c a"],),
            (["a CPU", "b TOY a", "c TOY a:0"],),
            (["a CPU", "b TOY a a:1"],),
            (["a CPU", "b TOY ^a"],),
            (["b TOY a", "a TOY"],),
            (["a CPU", "b TOY a", "c XPU a"],),
            (["a CPU", "b CPU", "c TOY a:1 a:10 a:11 b:1", "d TOY ^c b:1"],),
            ([],),
        ],
        use=lambda answer, nodes: answer(placed_graph(nodes)),
        reference=count_copies,
        reminder="In the failing case, each node is its name, its device, and its inputs.",
        hints=[
            "First make a dict from each node's name to its `device`. A node may be listed "
            "after one that reads it.",
            'Collect a set of (node, output, destination). `text.partition(":")` splits an '
            'input, and no number means "0".',
        ],
        reasoning="""
            When TensorFlow splits a graph between devices, it adds one send and one receive for
            each of these. A kernel that is missing from the middle of a chain costs two copies
            and the waits that go with them, so this count tells you which kernel to write next.
        """,
        wrong=[
            Wrong(
                """
                device = {node.name: node.device for node in graph.node}
                edges = [(t, node.device) for node in graph.node for t in node.input]
                return sum(device[t.split(":")[0]] != to for t, to in edges if t[0] != "^")
                """,
                "is 2; it should be 1",
            ),
            Wrong(
                """
                device = {node.name: node.device for node in graph.node}
                edges = {(t.split(":")[0], node.device) for node in graph.node for t in node.input}
                return sum(device[name] != to for name, to in edges if name[0] != "^")
                """,
                "is 1; it should be 2",
            ),
            Wrong({'output or "0", node.device)': 'output or "0")'}, "is 1; it should be 2"),
        ],
    ),
    Exercise(
        name="swish",
        cpp=True,
        takes=["file", "file"],
        stages=SWISH.stages(),
        picture=swish_curves,
        hints=[
            "Copy the lesson's definition of `ToyAddSoftmax`, and give it the new name and one "
            "input. Above it, write the shape function: make a handle, get input 0 into it, set "
            "output 0 from it, and delete it.",
            "The kernel is your `relu` with another formula: `x / (1 + std::exp(-x))`. Register "
            "it in `add_my_kernels`, and call `register_mul_and_sigmoid()` there too.",
            'In the Python file, put `@tf.RegisterGradient("ToySwish")` above a function of `op` '
            "and `g`. `x` is `op.inputs[0]`, and `tf.sigmoid(x)` gives `s`.",
            "Loop over the nodes, and for each `Mul` on TOY try both sides: `for (int side : {0, "
            "1})`. The source of `inputs[side]` must be a `Sigmoid` with one user, whose own input "
            "equals `inputs[1 - side]`. After a `replace` the node has only one input, so leave "
            "the inner loop with `break`.",
        ],
        reasoning="""
            An op has four parts, and each has a different reader. Tracing reads the definition,
            the placer and the executor use the kernel, the tape uses the gradient, and Grappler
            calls the fusion. With the fusion in place, nobody has to call the op by name. Such a
            model does not even need your gradient, because `tf.function` derives gradients from
            the graph as written.

            The fusion compares inputs, and not nodes: `split` and `split:1` come from one node,
            but are different tensors. It leaves a sigmoid with a second user alone, because that
            one must still run, and the fused kernel would compute it again.

            `x / (1 + exp(-x))` is safe for large inputs. At -100 the exponential is infinite,
            and the result is 0. The form `x * exp(x) / (1 + exp(x))` gives NaN at 100.

            It is also right to start from each `Sigmoid` and look for its `Mul`, and to write the
            gradient in terms of the op's output. ITEX has this same fusion, in
            `remapper/swish_pattern.cc`.
        """,
        wrong=[
            Wrong({" || sigmoid.inputs[0] != x": ""}, "changed the result of x * sigmoid(y)"),
            Wrong({"{0, 1}": "{1}"}, "runs as Sigmoid, Mul. It should have 1 ToySwish"),
            Wrong({" || sigmoid.users != 1": ""}, "where s = sigmoid(x), runs as"),
            Wrong(
                {"sigmoid.inputs[0] != x": "&graph.source(sigmoid.inputs[0]) != &graph.source(x)"},
                "for two outputs of one node",
            ),
            Wrong({'mul.is_on_toy("Mul")': '(mul.op == "Mul")'}, "with the product on the CPU"),
            Wrong({"return g * s *": "return s *"}, "g = [2, 3, -1], the gradient has the value"),
            Wrong(
                {"/ (1 + std::exp(-x.data[i]))": "* expf(x.data[i]) / (1 + expf(x.data[i]))"},
                "For [-100.0, 100.0], the result has the value nan",
            ),
            Wrong({'@tf.RegisterGradient("ToySwish")': ""}, "registers no gradient for ToySwish"),
            Wrong(
                {'if (!mul.is_on_toy("Mul")) break;': 'if (!side && !mul.is_on_toy("Mul")) break;'},
                "an index past the end",
            ),
            Wrong(
                {"SetOutput(context, 0, shape.get(), status)": "SetUnknownShape(context, status)"},
                "the shape function gives <unknown>",
            ),
        ],
        also_right=[[FROM_THE_SIGMOID, FROM_THE_OUTPUT]],
    ),
]
