import functools
import importlib.util
import json
import runpy
from pathlib import Path

from tensortrail import project, run
from tensortrail.exercises import Exercise, Mistake, Stage, executable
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
    ),
    Exercise(
        name="relu",
        cpp=True,
        bug_hunt=True,
        takes=["file"],
        stages=Trials(relu_values="The values", relu_order="On a slow device").stages(),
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
    ),
    Exercise(
        name="swish",
        cpp=True,
        takes=["file", "file"],
        stages=SWISH.stages(),
        picture=swish_curves,
    ),
]
