import contextlib
import functools
import os
import re
import runpy
import shutil
import tempfile
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from tensortrail import CompileError, device, project, run, weights_file
from tensortrail.devices import practice
from tensortrail.exercises import Exercise, Mistake, Stage, executable, same

HERE = Path(__file__).parent
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PACKAGE, PROGRAM = Path("out/minilm.pt2"), Path("out/search")
VOCABULARY, MAX_LENGTH, WIDTH = 1000, 20, 6  # the stand-in's
QUESTIONS = [
    "My program cannot find a library when it starts",
    "Why is my GPU timing too good to be true?",
    "Why does the graphics card look full when I deleted everything?",
]


def padded_vectors():
    for lengths, width in [([2, 1], 1), ([2, 1], 2), ([3, 1, 2], 3), ([5, 2], 4)]:
        mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
        yield torch.randint(1, 10, (*mask.shape, width)).float(), mask
    yield torch.randn(1, 1, 1), torch.tensor([[1]])
    yield torch.randn(1, 3, 2).double(), torch.tensor([[1, 1, 0]])
    yield torch.randn(2, 3, 2).round().transpose(0, 2) / 4, torch.tensor([[0, 1, 1], [1, 0, 1]])


class Counting(TorchFunctionMode):
    calls = 0

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        self.calls += 1
        return function(*arguments, **keywords or {})


def with_no_loop(masked_mean, x, mask):
    result, counts = masked_mean(x, mask), set()
    for copies in (2, 3):
        more = x.repeat(copies, copies, 1), mask.repeat(copies, copies)
        with Counting() as counting:
            masked_mean(*more)
        counts.add(counting.calls)
    if len(counts) > 1:
        raise Mistake("It makes more calls of torch for a larger batch, so it has a loop.")
    return result


def masked_mean(x, mask):
    return x.where(mask[..., None] == 1, torch.nan).nanmean(1)


def pad(texts):
    longest = max(map(len, texts))
    ids = [text + [0] * (longest - len(text)) for text in texts]
    mask = [[1] * len(text) + [0] * (longest - len(text)) for text in texts]
    return torch.tensor(ids, dtype=torch.int64), torch.tensor(mask, dtype=torch.int64)


def texts_to_pad():
    yield ([[101, 102]],)
    yield ([[101, 7, 102], [101, 102]],)
    yield ([[101, 102], [101, 8, 9, 10, 102], [101, 7, 102]],)
    yield ([[101, 0, 102], [101, 102]],)
    yield ([[7]],)
    yield ([[]],)
    yield ([[2**40 + 1], [], [3, 2, 1]],)


class Matcher(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(100, 4)

    def forward(self, question, ids, mask):
        passage = (self.words(ids) * mask.unsqueeze(2)).sum(1)
        return {"score": (self.words(question).sum(1) * passage).sum(1)}


def exports_three_inputs(export_matcher):
    def inputs(batch, asked, length):
        sizes = batch, length
        return (
            torch.randint(100, (batch, asked)),
            torch.randint(100, sizes),
            torch.randint(2, sizes),
        )

    def words(batch, asked, length):
        return f"a batch of {batch}, with questions of length {asked} and passages of {length}"

    model = Matcher().eval()
    program = export_matcher(model)
    if not isinstance(program, torch.export.ExportedProgram):
        raise Mistake("It should return the exported program.")
    for node in program.graph.find_nodes(op="placeholder"):
        if node.name in program.graph_signature.user_inputs:
            # Python forgives another dtype, but a package compiled from it would not.
            same(node.meta["val"].dtype, torch.int64, f"The dtype of the input {node.name}")
    exported = program.module()
    for sizes in [(2, 2, 2), (3, 5, 5), (3, 4, 9), (1, 32, 128), (2, 1, 1), (70_000, 3, 2)]:
        try:
            got = exported(*(given := inputs(*sizes)))
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise Mistake(f"The program refuses {words(*sizes)}: {reason}") from None
        if not torch.allclose(got["score"], model(*given)["score"], atol=1e-4):
            raise Mistake(
                f"For {words(*sizes)}, the scores are not the model's. "
                "Is one tensor the example for two inputs?"
            )
    for sizes in [(2, 33, 8), (2, 8, 129)]:
        try:
            exported(*inputs(*sizes))
        except (AssertionError, RuntimeError):  # from the program's own test of the sizes
            continue
        raise Mistake(f"The program accepts {words(*sizes)}.")


def is_running(thread):
    with contextlib.suppress(OSError):  # it has ended
        return ") S " not in (thread / "stat").read_text()
    return False


def stalls(condition, looks):
    """Whether all the other threads sleep, for that many looks, before the condition holds.

    A clock could not tell a thread that is blocked from one that is waiting for a core.
    """
    own, asleep = str(threading.get_native_id()), 0
    while asleep < looks and not condition():
        time.sleep(0.001)
        others = (x for x in Path("/proc/self/task").glob("*") if x.name != own)
        asleep = 0 if any(map(is_running, others)) else asleep + 1
    return not condition()


def runs_in_parallel(in_parallel, count, failing):
    may_fail, may_finish, returned = (threading.Event() for _ in range(3))
    seen = []

    def work(i):
        seen.append((i, torch.is_grad_enabled()))
        may_fail.wait()
        if i in failing:
            raise LookupError("a bad text")
        may_finish.wait()

    def conduct():
        """Hold the calls until all have begun, and then until a hasty answer has returned."""
        in_vain = stalls(lambda: len(seen) >= count, 500)
        may_fail.set()
        stalls(returned.is_set, 20)
        early = returned.is_set() and count > len(failing)
        may_finish.set()
        return in_vain, early

    raised = None
    with ThreadPoolExecutor(1) as pool:
        conducted = pool.submit(conduct)
        try:
            in_parallel(count, work)
        except LookupError as error:
            raised = error
        finally:
            returned.set()
    in_vain, early = conducted.result()
    if in_vain and len(seen) >= count:
        raise Mistake("The calls do not run at the same time: one waited in vain for the others.")
    if (numbers := sorted(i for i, _ in seen)) != list(range(count)):
        raise Mistake(
            f"`work` should get each of {list(range(count))} once. It got {numbers}. "
            "Is `i` captured by reference?"
        )
    if any(gradients for _, gradients in seen):
        raise Mistake("Gradients are on while `work` runs.")
    if failing and raised is None:
        raise Mistake(f"`work({failing[0]})` raised an error, but it never reached the caller.")
    if early:
        raise Mistake("It returned before all the calls had finished.")


# The learner's header is compiled against a loader with a toy model, which reports each input that
# a real package would misread, and a log. Both can stop a thread.
STAND_IN = r"""
#include <torch/torch.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <atomic>
#include <cmath>
#include <functional>
#include <mutex>

namespace watched {
constexpr int64_t kVocabulary = 1000, kMaxLength = 20, kWidth = 6;

struct Misuse {
  std::string words;
};

template <class... Words>
void insist(bool right, const Words&... words) {
  if (!right) throw Misuse{c10::str(words...)};
}

inline torch::Device device("cpu");
inline std::mutex mutex;  // for the next two
inline std::vector<int64_t> sizes;  // rows and length, for each run
inline int64_t loads = 0, runners = 0;
inline std::function<void()> in_the_package;
inline thread_local std::function<void()> at_each_step;

inline void step() {
  if (at_each_step) at_each_step();
}

// Notes if a thread starts to write while another is writing.
class Log : public std::streambuf {
 public:
  std::string text;
  std::atomic<bool> overlapped = false;

 private:
  std::streamsize xsputn(const char* start, std::streamsize count) override {
    if (++writers_ > 1) overlapped = true;
    step();
    std::lock_guard lock(mutex_);
    text.append(start, count);
    --writers_;
    return count;
  }
  int_type overflow(int_type code) override {
    char character = code;
    if (code != traits_type::eof()) xsputn(&character, 1);
    return traits_type::not_eof(code);
  }

  std::atomic<int> writers_ = 0;
  std::mutex mutex_;
};
}  // namespace watched

namespace torch::inductor {
struct WatchedLoader {
  WatchedLoader(const std::string& path, const std::string& name = "model",
                bool single_threaded = false, size_t runners = 1, c10::DeviceIndex index = -1) {
    using watched::insist;
    insist(path == "the.pt2", "It loads '", path, "', not the package that it was given.");
    insist(name == "model", "The model in the package is called 'model'.");
    insist(!single_threaded, "The loader's third argument must be false, to keep its locks on.");
    insist(index == watched::device.index() || watched::device.is_cpu(),
           "The loader was not given the index of ", watched::device, ".");
    std::lock_guard lock(watched::mutex);
    ++watched::loads;
    watched::runners = runners;
  }
  WatchedLoader(const WatchedLoader&) = delete;

  std::unordered_map<std::string, std::string> get_metadata() {
    return {{"vocabulary", std::to_string(watched::kVocabulary)},
            {"max_length", std::to_string(watched::kMaxLength)},
            {"width", std::to_string(watched::kWidth)},
            {"output.tokens", "0"},
            {"output.mask", "1"},
            {"output.embedding", "2"}};
  }

  std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs, void* = nullptr) {
    using namespace watched;
    using watched::device;  // not torch's function of that name
    step();
    if (in_the_package) in_the_package();
    insist(inputs.size() == 2, "The package takes two tensors, not ", inputs.size(), ".");
    for (const auto& x : inputs) {
      insist(x.device() == device, "The package is on ", device, ", but an input is on ",
             x.device(), ".");
      insist(x.scalar_type() == at::kLong, "The package takes int64, not ", x.dtype(), ".");
      insist(x.dim() == 2 && x.is_contiguous(), "Each input must be a contiguous matrix.");
    }
    insist(inputs[0].sizes() == inputs[1].sizes(), "The ids and the mask have different sizes.");
    int64_t rows = inputs[0].size(0), length = inputs[0].size(1);
    insist(rows > 0 && 2 <= length && length <= kMaxLength, "The package was given sizes ",
           inputs[0].sizes(), ", which it was not compiled for.");

    auto ids = inputs[0].cpu(), mask = inputs[1].cpu(), embedding = torch::zeros({rows, kWidth});
    for (int64_t i = 0; i < rows * length; ++i) {
      int64_t id = ids.data_ptr<int64_t>()[i], visible = mask.data_ptr<int64_t>()[i];
      insist(0 <= id && id < kVocabulary, "The package was given the id ", id, ".");
      insist(visible == 0 || visible == 1, "The mask has the value ", visible, ".");
      for (int64_t j = 0; j < kWidth; ++j)
        embedding.data_ptr<float>()[i / length * kWidth + j] +=
            visible * std::sin((id + 1.0) * (i % length + 1) * (j + 1));
    }
    auto tokens = torch::zeros({rows, length, kWidth});
    std::vector<at::Tensor> outputs = {tokens.to(device), mask.to(device), embedding.to(device)};
    std::lock_guard lock(mutex);
    sizes.insert(sizes.end(), {rows, length});
    return outputs;
  }
  std::vector<at::Tensor> boxed_run(std::vector<at::Tensor>&& inputs, void* = nullptr) {
    return run(inputs);
  }
};
}  // namespace torch::inductor
#define AOTIModelPackageLoader WatchedLoader
"""

FILES = r"""
#include <fstream>
#include <future>
#include <sstream>

namespace files {
using Texts = std::vector<std::vector<int64_t>>;

// Each line is a call: the length of each text, and then its ids.
std::vector<Texts> read_calls(const std::string& folder) {
  std::vector<Texts> calls;
  std::ifstream file(folder + "/calls");
  for (std::string line; std::getline(file, line);) {
    std::istringstream numbers(line);
    auto& texts = calls.emplace_back();
    for (size_t length; numbers >> length;)
      for (auto& id : texts.emplace_back(length)) numbers >> id;
  }
  return calls;
}

void save(const std::string& path, std::vector<c10::IValue> values) {
  auto bytes = torch::pickle_save(c10::ivalue::Tuple::create(std::move(values)));
  std::ofstream(path, std::ios::binary).write(bytes.data(), bytes.size());
}
}  // namespace files
"""

# caller FOLDER MODE DEVICE BATCH_SIZE [BACKEND] leaves a file with the outcome of each call.
CALLER = r"""
#include <ATen/record_function.h>
#include <dlfcn.h>
#include <set>
#include "threads.h"

namespace watched {
using files::Texts;
using Outcome = std::vector<c10::IValue>;
int64_t batch_size;

struct Trial {
  Log log;
  std::ostream stream{&log};
  Encoder encoder{std::string("the.pt2"), device, batch_size, int64_t{6}, stream};
};

Outcome attempt(const std::function<c10::IValue()>& call) {
  try {
    return {"returned", call()};
  } catch (const Misuse& misuse) {
    return {"misused", misuse.words};
  } catch (const c10::ValueError& error) {
    return {"refused", error.what_without_backtrace()};
  } catch (const std::exception& error) {
    return {"threw", error.what()};
  }
}

c10::IValue alone(Texts texts, Texts earlier) {
  loads = 0;
  Trial trial;
  trial.encoder.encode(earlier);
  trial.log.text.clear();
  sizes.clear();
  torch::Tensor result = trial.encoder.encode(texts);
  insist(result.defined() && result.is_cpu(), "The result should be a tensor on the CPU.");
  insist(torch::GradMode::is_enabled(), "It left gradients off. Use a guard.");
  insist(loads == 1, "One Encoder loaded the package ", loads, " times. Load it once.");
  return c10::ivalue::Tuple::create(result, trial.log.text);
}

std::multiset<std::string> lines_of(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

// For each step of the first call (an operator, a run, or a write to the log): stop it there, let
// the second call go until it ends or has to wait, and go on. Nothing is left to chance.
c10::IValue interrupted(Texts first, Texts second) {
  Trial one, another;
  torch::Tensor wanted[] = {one.encoder.encode(first), another.encoder.encode(second)};
  at::addThreadLocalCallback(at::RecordFunctionCallback([](const at::RecordFunction&) {
    step();
    return std::unique_ptr<at::ObserverContext>();
  }));
  for (int64_t stop = 0;; ++stop) {
    Trial trial;
    std::future<torch::Tensor> other;
    int64_t steps = 0;
    at_each_step = [&] {
      if (steps++ != stop) return;
      other = std::async(std::launch::async, [&] { return trial.encoder.encode(second); });
      threads::comes_true([&] {
        return other.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      }, 10);
    };
    struct Reset { ~Reset() { at_each_step = nullptr; } } reset;
    torch::Tensor mine = trial.encoder.encode(first);
    if (!other.valid()) return stop;
    torch::Tensor theirs = other.get();
    insist(mine.equal(wanted[0]) && theirs.equal(wanted[1]),
           "A call got other embeddings than it gets alone. Do both write to one member?");
    insist(!trial.log.overlapped,
           "Both were writing to the log. They must hold the same mutex while they write.");
    insist(lines_of(trial.log.text) == lines_of(one.log.text + another.log.text),
           "The log does not have each batch's line, whole. Hold the mutex for a whole line.");
  }
}

c10::IValue side_by_side(std::vector<Texts> calls) {
  Trial trial;
  insist(runners == 6, "It was asked for 6 runners, but its loader has ", runners, ".");
  std::atomic<size_t> inside = 0;
  std::promise<void> release;
  in_the_package = [&, released = release.get_future().share()] { ++inside, released.wait(); };
  std::vector<std::future<void>> tasks;
  for (auto& texts : calls)
    tasks.push_back(std::async(std::launch::async, [&] { trial.encoder.encode(texts); }));
  const bool met = threads::comes_true([&] { return inside >= calls.size(); }, 2000);
  release.set_value();
  for (auto& task : tasks) task.get();
  insist(met, "The package ran for one thread while the others waited. Is a mutex held then?");
  return true;
}
}  // namespace watched

int main(int argc, char** argv) {
  using namespace watched;
  std::string folder = argv[1], mode = argv[2];
  TORCH_CHECK(argc < 6 || dlopen(argv[5], RTLD_NOW | RTLD_GLOBAL), dlerror());
  watched::device = torch::Device(argv[3]);
  watched::batch_size = std::stoll(argv[4]);
  torch::set_num_threads(1);
  auto calls = files::read_calls(folder);
  for (size_t i = 0; i < (mode == "alone" ? calls.size() : 1); ++i) {
    Outcome outcome = attempt([&] {
      if (mode == "alone") return alone(calls[i], {{1, 2, 3}});
      return mode == "interrupted" ? interrupted(calls[0], calls[1]) : side_by_side(calls);
    });
    outcome.push_back(torch::tensor(watched::sizes).reshape({-1, 2}));
    files::save(c10::str(folder, "/", i), outcome);
  }
}
"""

# Four threads share one Encoder of the real package. It saves their tokens and their embeddings.
REAL_CALLER = r"""
int main(int, char** argv) {
  std::ostringstream log;
  Encoder encoder(std::string("out/minilm.pt2"), torch::Device(argv[2]), 4, 4, log);
  std::vector<std::future<torch::Tensor>> tasks;
  for (auto texts : files::read_calls(argv[1]))
    tasks.push_back(std::async(std::launch::async, [&encoder, texts]() mutable {
      torch::set_num_threads(1);
      return torch::Tensor(encoder.encode(texts));
    }));
  std::vector<c10::IValue> results;
  for (auto& task : tasks) results.push_back(task.get());
  files::save(std::string(argv[1]) + "/0", results);
}
"""


def built(text, flags=()):
    try:
        return executable(text, flags)
    except CompileError as error:
        reason = "The checker's own program, which calls your class, does not compile."
        raise Mistake(f"{reason}\n{error.brief}") from None


def including(header):
    return f'#include <torch/torch.h>\n#include "{os.path.relpath(header)}"\n'


def called(program, calls, *arguments, seconds=30):
    """What the program saved for each call, or ("crashed", why, None) where it saved nothing."""
    with tempfile.TemporaryDirectory() as folder:
        rows = ([number for text in texts for number in (len(text), *text)] for texts in calls)
        Path(folder, "calls").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
        settings = {"TENSORTRAIL_SIM_DEVICES": 2}
        ran = run(program, folder, *arguments, env=settings, timeout=seconds, check=False)
        files = [Path(folder, str(number)) for number in range(len(calls))]
        return [torch.load(x) if x.exists() else ("crashed", ran.fault, None) for x in files]


def outcomes(header, calls, batch_size, mode="alone", where="cpu"):
    """For each call: how it ended, its result or message, and the sizes of the package's runs."""
    caller = built(STAND_IN + including(header) + FILES + CALLER, ["-ldl", f"-I{HERE}"])
    backend = [] if where == "cpu" else [practice.library()]
    return called(caller, calls, mode, where, batch_size, *backend)


def in_words(kind, message):
    if kind == "crashed":
        return message
    return ("" if kind == "misused" else f"It {kind}: ") + message.partition("\n")[0]


def some_texts(*lengths):
    return [torch.randint(1, VOCABULARY, (length,)).tolist() for length in lengths]


def toy_embeddings(texts):
    rows = [torch.zeros(0, WIDTH, dtype=torch.float64)]
    for text in texts:
        numbers = (torch.tensor(text) + 1) * torch.arange(1, len(text) + 1)
        rows.append(torch.outer(numbers.double(), torch.arange(1, WIDTH + 1)).sin().sum(0)[None])
    return torch.cat(rows).float()


def encodes(batch_size, *lengths_of_calls, where="cpu", also=None):
    """`also(lengths, batch_size, runs, log)` returns what else is wrong, if anything is."""

    def use(header):
        calls = [some_texts(*lengths) for lengths in lengths_of_calls]
        results = outcomes(header, calls, batch_size, where=where)
        for lengths, texts, (kind, got, runs) in zip(lengths_of_calls, calls, results, strict=True):
            what = f"For texts of lengths {lengths} and a batch size of {batch_size}"
            if kind != "returned":
                raise Mistake(f"{what}: {in_words(kind, got)}")
            same(got[0], toy_embeddings(texts), f"{what}, the result", 1e-4)
            if also and (fault := also(lengths, batch_size, runs.tolist(), got[1])):
                raise Mistake(f"{what}, {fault}")

    return use


def in_full_batches(lengths, batch_size, runs, _):
    if (most := max((rows for rows, _ in runs), default=0)) > batch_size:
        return f"one run had {most} texts."
    if len(runs) > (fewest := -(-len(lengths) // batch_size)):
        return f"the package ran {len(runs)} times. It needs only {fewest}."
    return ""


def with_little_padding(lengths, batch_size, runs, log):
    def cost(order):
        return sum(len(part) * part.max().item() for part in torch.tensor(order).split(batch_size))

    enough = max(cost(sorted(lengths)), cost(sorted(lengths, reverse=True)))
    if (spent := sum(rows * length for rows, length in runs)) > enough:
        return f"the package read {spent} ids, in batches of sizes {runs}. {enough} are enough."
    return in_full_batches(lengths, batch_size, runs, log)


def with_a_log(_, __, runs, log):
    wanted = [f"{rows} x {length}\n" for rows, length in runs]
    if sorted(log.splitlines(keepends=True)) != sorted(wanted):
        return f"the log has {log!r}. It should have {''.join(wanted)!r}."
    return ""


def refuses(header):
    good, longest = some_texts(2, 2, 2), some_texts(MAX_LENGTH)[0]
    bad = {
        "an empty text": [],
        "a text of one token": [5],
        f"a text of max_length + 1 tokens ({MAX_LENGTH + 1})": [*longest, 5],
        f"an id equal to the size of the vocabulary ({VOCABULARY})": [5, VOCABULARY, 5],
        "the id -1": [5, 5, -1],
    }
    edge = [longest, [0, VOCABULARY - 1]]
    calls = {what: [*good, text] for what, text in bad.items()}
    calls["a bad id at the start of the first text"] = [[2**32, 5], *good]
    *results, (kind, got, _) = outcomes(header, [*calls.values(), edge], 2)
    for what, (ending, message, runs) in zip(calls, results, strict=True):
        if ending != "refused":
            instead = "It returned." if ending == "returned" else in_words(ending, message)
            raise Mistake(f"It did not refuse {what} with TORCH_CHECK_VALUE. {instead}")
        if len(runs):
            raise Mistake(f"It refused {what}, but only after it had run the package.")
    what = f"a text of {MAX_LENGTH} tokens, and one with the ids 0 and {VOCABULARY - 1}"
    if kind != "returned":
        raise Mistake(f"It should accept {what}. {in_words(kind, got)}")
    same(got[0], toy_embeddings(edge), f"For {what}, the result", 1e-4)


def survives_interruption(header):
    calls = [some_texts(4, 2, 3), some_texts(3, 4, 2)]
    (kind, got, _), _ = outcomes(header, calls, 2, "interrupted")
    if kind != "returned":
        raise Mistake(
            f"One call was stopped while a second thread made another. {in_words(kind, got)}"
        )


def runs_side_by_side(header):
    (kind, got, _), *_ = outcomes(header, [some_texts(3, 2) for _ in range(6)], 2, "side by side")
    if kind != "returned":
        raise Mistake(f"Six threads called it at once. {in_words(kind, got)}")


def target():
    """The device that the lesson's package is compiled for."""
    return device() if device().type in ("xpu", "cuda") else torch.device("cpu")


@functools.cache
def python_model():
    return runpy.run_path(str(project("sentence_search") / "minilm.py"))["load"](
        weights_file(MODEL)
    )


def matches_python(header):
    if not (PACKAGE.exists() and Path("out/vocab.txt").exists()):
        raise Mistake(f"There is no {PACKAGE} yet. Run the lesson's cells, down to this one.")
    lengths = [[9, 30, 2, 17, 5], [12], [512], [40, 8, 21, 21, 3, 11]]
    calls = [[torch.randint(30522, (n,)).tolist() for n in call] for call in lengths]
    caller = built(including(header) + FILES + REAL_CALLER)
    results, *_ = called(caller, calls, target(), seconds=120)
    if isinstance(results[0], str):
        raise Mistake(results[1])
    for number, (texts, got) in enumerate(zip(calls, results, strict=True)):
        wanted = python_model()(*pad(texts))["embedding"]
        same(got, wanted, f"Thread {number}'s result", 1e-5 if target().type == "cpu" else 2e-3)


_answers = {}  # for the text of the header that the search program came from, what it printed


def searches(header):
    _answers.clear()
    matches_python(header)
    source = project("sentence_search")
    text = (source / "main.cpp").read_text().replace('#include "encoder.h"', including(header))
    program = built(text.replace('"tokenizer.h"', f'"{source}/tokenizer.h"'))
    printed = run(program, target(), "out", source / "paragraphs.txt", *QUESTIONS, timeout=300).out
    found = [(float(x), line) for x, line in re.findall(r"^  (-?[\d.]+)  (.*)", printed, re.M)]
    if len(found) != 3 * len(QUESTIONS):
        raise Mistake(f"The program should list three lines for each question. It said:\n{printed}")
    PROGRAM.unlink(missing_ok=True)
    shutil.copy(program, PROGRAM)
    _answers[header.read_text()] = found


def draw_the_answers(header):
    from matplotlib import pyplot

    found = _answers[header.read_text()]
    _, axes = pyplot.subplots(len(QUESTIONS), figsize=(8.5, 4.4), sharex=True, layout="tight")
    for number, (axis, question) in enumerate(zip(axes, QUESTIONS, strict=True)):
        for place, (score, line) in enumerate(found[3 * number : 3 * number + 3]):
            axis.barh(-place, round(score, 2), color="#bcd7f5")
            words = textwrap.shorten(line, 115, placeholder=" …")
            axis.text(0.005, -place, words, va="center", fontsize=8.5, parse_math=False)
        axis.set(xlim=(0, 1), yticks=[])
        axis.set_title(question, loc="left", fontsize=10, fontweight="bold")
    axes[-1].set_xlabel("similarity, from your search program")
    best = ", ".join(line.partition(":")[0].lower() for _, line in found[::3])
    return f"Three questions, each with its three nearest paragraphs. The best are from {best}."


EXERCISES = [
    Exercise(
        name="masked_mean",
        cases=padded_vectors,
        use=with_no_loop,
        reference=masked_mean,
        tolerance=1e-5,
    ),
    Exercise(
        name="pad",
        cpp=True,
        cases=texts_to_pad,
        reference=pad,
    ),
    Exercise(
        name="export_matcher",
        cases=lambda: [()],
        use=exports_three_inputs,
    ),
    Exercise(
        name="in_parallel",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [
            (1, []),
            (2, []),
            (40, []),
            (0, []),
            (4, [2]),
            (3, [0]),
            (2, [1]),
            (3, [0, 1]),
        ],
        use=runs_in_parallel,
    ),
    Exercise(
        name="encoder",
        cpp=True,
        takes=["file"],
        stages=[
            Stage("one text", use=encodes(4, [3], [2])),
            Stage("padding", use=encodes(4, [3, 2], [2, 5, 3, 7], also=in_full_batches)),
            Stage("batches", use=encodes(3, [2] * 6, [4, 2, 6, 3, 5], [], also=in_full_batches)),
            Stage(
                "little padding",
                use=encodes(2, [9, 2, 8, 3], [5, 18, 2, 11, 3, 17, 6], also=with_little_padding),
            ),
            Stage("refusals", use=refuses),
            Stage("the device", use=encodes(2, [4, 2, 3], where="sim:1")),
            Stage("the log", use=encodes(2, [3], [4, 12, 2], [], also=with_a_log)),
            Stage("two calls at once", use=survives_interruption),
            Stage("side by side", use=runs_side_by_side),
            Stage("the real model", use=searches),
        ],
        picture=draw_the_answers,
    ),
]
