import collections
import functools
import os
import re
import runpy
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import torch

from tensortrail import CPU_TORCH, CompileError, device, project, run
from tensortrail.devices import practice
from tensortrail.exercises import Exercise, Mistake, Stage, executable, same

PACKAGE, BUILD = Path("out/cell.pt2"), Path("out/tissue")
WITH_SOLVER = all(map(shutil.which, ["gfortran", "mpifort", "mpiexec.hydra"]))


def fortran_code(file, sign_of_an_answer):
    """The file's text in lower case, with no comments."""
    text = file.read_text(errors="replace")
    code = re.sub(r"!.*", "", text).lower()
    if "not attempted" in text and not re.search(sign_of_an_answer, code):
        raise NotImplementedError
    if not shutil.which("gfortran"):
        raise Mistake("gfortran is not installed, so this answer cannot be checked.")
    return code


def gfortran(folder, failure, *arguments):
    ran = run("gfortran", "-w", *arguments, cwd=folder, env={"LC_ALL": "C"}, check=False)
    if ran.fault:
        first = re.search(r"(?s).*?Error: [^\n]*", ran.err)
        said = first[0].replace(f"{Path.cwd()}{os.sep}", "") if first else ran.fault
        raise Mistake(f"{failure}\n" + re.sub(r"\n+", "\n", said))
    return ran.out


def run_with(module, caller, c_function):
    """What a Fortran program prints, if it uses the learner's module to reach a C function."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "caller.f90").write_text(caller)
        Path(folder, "function.c").write_text(c_function)
        gfortran(folder, "It does not compile.", "-c", module, "-o", "module.o")
        run("cc", "-c", "function.c", cwd=folder)
        failure = "It compiles, but the checker's program cannot call it."
        gfortran(folder, failure, "caller.f90", "module.o", "function.o", "-o", "caller")
        return run(Path(folder, "caller"), timeout=20).out


CLIP = """
#include <stdint.h>
int clip(float* x, int64_t n, double limit, int64_t* changed) {
  *changed = 0;
  for (int64_t i = 0; i < n; ++i)
    if (x[i] > limit) x[i] = limit, ++*changed;
  return 0;
}
"""

CALLS_CLIP = """
program caller
  use, intrinsic :: iso_c_binding
  use clipping, only: clip
  real(c_float) :: x(4) = [1, 5, 2, 7]
  integer(c_int64_t) :: changed = -1
  integer :: status
  status = clip(x, 4_c_int64_t, 3.0_c_double, changed)
  print '(*(i0, 1x))', status, changed, nint(x)
end program
"""


def declares_clip(file):
    code = fortran_code(file, "function|subroutine")
    with tempfile.TemporaryDirectory() as folder:
        header = gfortran(folder, "It does not compile.", "-fc-prototypes", "-fsyntax-only", file)
    header = re.sub(r"\blong(?:[ _]long)?\b", "int64_t", header)
    if not (found := re.search(r"^(.+?) *\bclip \((.*)\);", header, re.MULTILINE)):
        raise Mistake("It declares no C function called clip. Does it have that name, and bind(C)?")
    stands_for = f"Your interface stands for: {found[0]}"
    if found[1] != "int":
        raise Mistake(f"The result should be an int.\n{stands_for}")
    types = [re.sub(r"\w+$", "", x).replace(" *", "*").strip() for x in found[2].split(",")]
    wanted = {"x": "float*", "n": "int64_t", "limit": "double", "changed": "int64_t*"}
    if len(types) != len(wanted):
        raise Mistake(f"It should have four arguments.\n{stands_for}")
    if re.search(r"\(\s*(:|\.\.)\s*\)", code):
        raise Mistake("For x(:), Fortran passes a description of the array, and not its address.")
    for got, (name, want) in zip(types, wanted.items(), strict=True):
        if got != want:
            advice = {
                f"{want}*": " Without `value`, Fortran passes an address.",
                f"const {want}*": " Without `value`, Fortran passes an address.",
                "void*": " Declare the number that it points at, with no `value`.",
                f"const {want}": " C writes to it, so it cannot be intent(in).",
            }.get(got, "")
            raise Mistake(f"{name} should be {want}, but is {got}.{advice}\n{stands_for}")
    if re.search(r"intent\s*\(\s*out\s*\).*\(\s*\*\s*\)", code):
        raise Mistake("C reads x as well as writing it, so its intent is inout.")
    if run_with(file, CALLS_CLIP, CLIP).split() != ["0", "2", "1", "3", "2", "3"]:
        raise Mistake(f"Clipping 1, 5, 2, 7 at 3 did not give 1, 3, 2, 3.\n{stands_for}")


def padded_fields():
    for lead, nx, ny, channels in [(3, 3, 2, 1), (3, 2, 2, 1), (4, 3, 2, 2), (8, 5, 4, 3)]:
        yield torch.arange(float(lead * ny * channels)), lead, nx, ny, channels
    yield torch.rand(9)[3:], 3, 1, 1, 2
    yield torch.rand(4), 2, 0, 2, 1


def wrap_field(memory, lead, nx, ny, channels):
    return memory.view(channels, ny, lead)[:, :, :nx]


RECORD = r"""
#include <stdint.h>
#include <stdio.h>
float array[12];   /* the caller's */
int record(const char* name, const float* x, int64_t rows, int64_t columns) {
  printf("%.400s|%d by %d|", name, (int)rows, (int)columns);
  for (int i = 0; i < rows * columns && i < 12; ++i) printf("%g ", x[i]);
  printf("|%s\n", x >= array && x < array + 12 ? "own" : "copy");
  fflush(stdout);
  return 7;
}
"""

CALLS_SAVE_FIELD = """
module memory
  use, intrinsic :: iso_c_binding
  real(c_float), bind(C) :: array(4, 3)
end module

program caller
  use memory
  use saving, only: save_field
  character(12) :: name = "sea level"
  integer :: status = 0, i
  array = reshape([(i, i = 1, 12)], [4, 3])
  call save_field(name, array, status)
  call save_field(name(1:3), array(2:3, :), status)
  call save_field("wind", array(:, 2:3), status)
  call save_field(repeat("long", 80), array(4:1:-3, ::2), status)
  call save_field("", array(:, 3:2), status)
  print '(i0)', status
end program
"""


def saves_fields(file):
    code = fortran_code(file, r"status\s*=|(?s:contains.*record)")
    *calls, status = run_with(file, CALLS_SAVE_FIELD, RECORD).splitlines()
    wanted = {
        "a whole array(4, 3)": ("sea level", "4 by 3", range(1, 13), True),
        "array(2:3, :)": ("sea", "2 by 3", [2, 3, 6, 7, 10, 11], False),
        "array(:, 2:3)": ("wind", "4 by 2", range(5, 13), True),
        "array(4:1:-3, ::2)": ("long" * 80, "2 by 2", [4, 1, 12, 9], False),
        "array(:, 3:2)": ("", "4 by 0", [], False),
    }
    # What follows a string in memory may be a zero byte by luck, so a run cannot prove this.
    if calls and not re.search(r"c_null_char|char\s*\(\s*0", code):
        raise Mistake("The name has no zero byte at its end, so C cannot tell where it stops.")
    if len(calls) != len(wanted):
        raise Mistake("Each call of save_field should call record once.")
    for call, (what, (name, sizes, values, contiguous)) in zip(calls, wanted.items(), strict=True):
        got_name, got_sizes, got_values, memory = call.rsplit("|", 3)
        same(got_name, name, f"For a name of {len(name)} characters, what C got")
        if got_sizes != sizes:
            raise Mistake(f"For {what}, C got the sizes {got_sizes}; it should get {sizes}.")
        if got_values.strip() != (text := " ".join(map(str, values))):
            raise Mistake(f"For {what}, C read {got_values.strip()}; it should read {text}.")
        if contiguous and memory != "own":
            raise Mistake(f"For {what}, which is contiguous, C got a copy.")
    if status != "7":
        raise Mistake(f"record returned 7, but status is {status}.")


# Each trial runs in a process of its own, and says what it is about to do, in case it never ends.
TRIALS = r"""
#include <torch/torch.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <fstream>
#include <thread>

namespace watched {
inline void say(const char* kind, std::string words) {
  std::replace(words.begin(), words.end(), '\n', ' ');
  std::cout << "\n@" << kind << " " << words.substr(0, 400) << std::endl;
}

template <class... Words>
void insist(bool right, const Words&... words) {
  if (!right) say("wrong", c10::str(words...)), _exit(0);
}

template <class Call>
auto doing(const std::string& what, Call call) {
  say("doing", what);
  try {
    return call();
  } catch (...) {
    insist(false, "An exception escaped from ", what, ".");
    throw;
  }
}

// The time that a process spends waiting for a core does not count: the machine may be busy.
inline int wait_for(pid_t child, double seconds) {
  const auto start = std::chrono::steady_clock::now();
  int status = 0;
  while (!waitpid(child, &status, WNOHANG)) {
    usleep(2000);
    double running = 0, queued = 0;   // nanoseconds
    std::ifstream(c10::str("/proc/", child, "/schedstat")) >> running >> queued;
    const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start;
    if (passed.count() - queued / 1e9 > seconds) kill(child, SIGALRM);
  }
  return status;
}

inline void trial(const char* name, void (*steps)()) {
  say("trial", name);
  int status = 0;
  if (pid_t child = fork()) {
    status = wait_for(child, 20);
  } else {
    steps();
    say("right", "");
    _exit(0);
  }
  say("signal", std::to_string(WIFSIGNALED(status) ? WTERMSIG(status) : 0));
}

struct Failure { const char* kind; std::string words; std::function<void()> raise; };
inline const std::vector<Failure> failures = {
    {"a c10::Error", "out of device memory", [] { TORCH_CHECK(false, "out of device memory"); }},
    {"a std::runtime_error", "the package could not run",
     [] { throw std::runtime_error("the package could not run"); }},
    {"something that is not a std::exception", "", [] { throw 42; }}};

inline void message_has(const char* (*error)(), const std::string& words, const std::string& kind) {
  const char* kept = doing("the function that returns the message", error);
  insist(kept, "After ", kind, ", the message is a null pointer.");
  std::vector<std::string> litter;   // takes over any memory that has been freed
  for (int size = 8; size < 600; size += 4) litter.emplace_back(size, '?');
  std::string text = kept;
  insist(!text.empty() && text.find(words) != text.npos, "After ", kind, ", the message ",
         words.empty() ? "is empty." : "does not say '" + words + "'. Is the exception's text "
         "copied, before the exception is destroyed?");
  insist(text.find("frame #") == text.npos && text.find("Exception raised from") == text.npos,
         "After ", kind, ", the message has a stack trace. Use what_without_backtrace().");
}

inline void message_lacks(const char* (*error)(), const char* earlier, const std::string& kind) {
  insist(std::string(error()).find(earlier) == std::string::npos,
         "After ", kind, ", the message is still about an earlier failure.");
}

// `fail` makes a call that fails in the given way.
inline void own_messages(const char* (*error)(), std::function<void(const Failure&)> fail) {
  fail(failures[0]);
  std::thread([&] { fail(failures[1]); }).join();
  insist(std::string(error()).find(failures[0].words) != std::string::npos,
         "A failure on another thread changed this thread's message.");
}
}  // namespace watched
"""

CALLS_GUARDED = r"""
int main() {
  watched::trial("guarded", [] {
    auto status_of = [](const std::string& kind, std::function<void()> work, int wanted) {
      int status = watched::doing("guarded, when the work " + kind, [&] { return guarded(work); });
      watched::insist(status == wanted, "When the work ", kind, ", the status is ", status,
                      "; it should be ", wanted, ".");
    };
    int runs = 0;
    status_of("succeeded", [&] { ++runs; }, 0);
    watched::insist(runs == 1, "It should run the work once.");
    status_of("refused an argument", [] { TORCH_CHECK_VALUE(false, "too many cells here"); }, 1);
    watched::message_has(last_error, "too many cells here", "a refusal");
    auto failures = watched::failures;
    failures.push_back({"a c10::TypeError", "not a float",
                        [] { TORCH_CHECK_TYPE(false, "not a float"); }});
    failures.push_back({"a std::invalid_argument", "not a number",
                        [] { throw std::invalid_argument("not a number"); }});
    for (const auto& failure : failures) {
      guarded([] { TORCH_CHECK_VALUE(false, "too many cells here"); });
      status_of(std::string("threw ") + failure.kind, failure.raise, 2);
      watched::message_has(last_error, failure.words, failure.kind);
      watched::message_lacks(last_error, "too many cells here", failure.kind);
    }
    watched::own_messages(last_error, [](const auto& failure) { guarded(failure.raise); });
  });
}
"""

# A loader with a linear model of any size, which reports each input that a real one may misread.
# The four functions are weak symbols, so that an answer links before it has them all.
LOADER = r"""
#include "model.h"
extern "C" {
__attribute__((weak)) decltype(model_load) model_load;
__attribute__((weak)) decltype(model_predict) model_predict;
__attribute__((weak)) decltype(model_free) model_free;
__attribute__((weak)) decltype(model_error) model_error;
}

namespace watched {
inline auto* volatile c_load = &model_load;
inline auto* volatile c_predict = &model_predict;
inline auto* volatile c_free = &model_free;
inline auto* volatile c_error = &model_error;

struct Package { int64_t inputs, outputs; std::string device; };
inline const std::map<std::string, Package> packages = {
    {"a.pt2", {3, 2, "cpu"}}, {"b.pt2", {5, 4, "cpu"}}, {"sim.pt2", {3, 2, "sim"}}};
inline int loads = 0, alive = 0, runs = 0, index = -1;
inline const void* address;
inline const Failure* failure;

inline at::Tensor answer(const at::Tensor& x, int64_t outputs) {
  return x.matmul(at::arange(x.size(1) * outputs, x.options()).view({-1, outputs})) + 1;
}
}  // namespace watched

namespace torch::inductor {
class WatchedLoader {
 public:
  using Metadata = std::unordered_map<std::string, std::string>;

  WatchedLoader(const std::string& path, const std::string& name = "model", bool = false,
                size_t = 1, c10::DeviceIndex index = -1)
      : path_(path), package_(find(path)) {
    watched::insist(name == "model", "The model in the package is called 'model'.");
    watched::index = index;
    ++watched::loads, ++watched::alive;
  }
  WatchedLoader(const WatchedLoader&) = delete;
  ~WatchedLoader() { --watched::alive; }

  static Metadata load_metadata_from_package(const std::string& path, const std::string&) {
    auto [inputs, outputs, device] = find(path);
    return {{"inputs", std::to_string(inputs)}, {"outputs", std::to_string(outputs)},
            {"device", device}, {"AOTI_DEVICE_KEY", device}};
  }
  Metadata get_metadata() { return load_metadata_from_package(path_, "model"); }

  std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs, void* = nullptr) {
    using watched::insist;
    if (watched::failure) watched::failure->raise();
    insist(inputs.size() == 1, "The package takes one tensor, not ", inputs.size(), ".");
    const auto& x = inputs[0];
    at::Device device(package_.device == "cpu" ? "cpu" : "sim:1");
    insist(x.device() == device, "The package is on ", device, ", but its input is on ",
           x.device(), ".");
    insist(x.scalar_type() == at::kFloat, "The package takes float32, not ", x.dtype(), ".");
    insist(x.dim() == 2 && x.size(0) > 0 && x.size(1) == package_.inputs,
           "The package takes [cells, ", package_.inputs, "], with one cell or more, but was "
           "given ", x.sizes(), ".");
    insist(x.is_contiguous(), "The package's input is not contiguous, so it would be misread.");
    watched::address = x.data_ptr();
    ++watched::runs;
    return {watched::answer(x, package_.outputs)};
  }
  std::vector<at::Tensor> boxed_run(std::vector<at::Tensor>&& inputs, void* = nullptr) {
    return run(inputs);
  }

 private:
  static watched::Package find(const std::string& path) {
    if (path == "missing.pt2") throw std::runtime_error("there is no such file");
    if (path == "gone.pt2") throw std::runtime_error("it has gone");
    watched::insist(watched::packages.count(path), "It loads '", path,
                    "', not the package that it was given.");
    return watched::packages.at(path);
  }

  std::string path_;
  watched::Package package_;
};
}  // namespace torch::inductor
#define AOTIModelPackageLoader WatchedLoader
"""

CALLS_MODEL = r"""
namespace watched {
inline const char* practice_device;

template <class Function>
Function* written(Function* function, const char* name) {
  insist(function, "There is no ", name, " yet, or its parameters differ from the header's.");
  return function;
}

inline std::string why() { return c_error && c_error() ? c10::str(" It says: ", c_error()) : ""; }

inline void refused(const std::string& what, std::function<int()> call, int wanted) {
  Model* unused = nullptr;
  doing("model_load", [&] { return c_load("gone.pt2", "cpu", &unused); });
  int status = doing(what, call);
  insist(wanted < 0 ? status != MODEL_OK : status == wanted, what, " returned ", status,
         "; it should ", wanted < 0 ? "fail" : wanted == MODEL_FAILED ? "return MODEL_FAILED"
                                                         : "return MODEL_BAD_ARGUMENT", ".");
  message_has(written(c_error, "model_error"), "", what);
  message_lacks(c_error, "it has gone", what);
}

inline void not_loaded(const std::string& what, const char* package, const char* on, int wanted) {
  static char junk[1024];
  auto* model = reinterpret_cast<Model*>(junk);
  const int before = alive;
  refused("model_load with " + what, [&] { return c_load(package, on, &model); }, wanted);
  insist(!model, "After model_load with ", what, ", *model should be NULL.");
  insist(alive == before, "model_load with ", what, " failed, but left a loader alive.");
}

inline Model* loaded(const char* package, const char* on = "cpu") {
  Model* model = nullptr;
  auto* load = written(c_load, "model_load");
  int status = doing("model_load", [&] { return load(package, on, &model); });
  insist(status == MODEL_OK, "model_load returned ", status, " for a good package.", why());
  insist(model, "model_load returned MODEL_OK, but did not set *model.");
  return model;
}

// Says whether the package read the caller's own array.
inline bool predicts(Model* model, int64_t cells, int64_t inputs, int64_t outputs) {
  auto x = at::randint(40, {cells, inputs}, at::kFloat) / 4, before = x.clone();
  auto y = at::full({cells + 1, outputs}, -1, at::kFloat);
  auto* predict = written(c_predict, "model_predict");
  auto what = c10::str("model_predict, for ", cells, " cells of ", inputs, " inputs");
  const int loads_before = loads, runs_before = runs;
  int status = doing(what, [&] {
    return predict(model, cells, x.data_ptr<float>(), inputs, y.data_ptr<float>(), outputs);
  });
  insist(status == MODEL_OK, what, ", returned ", status, ".", why());
  insist(loads == loads_before, "model_predict loads the package again.");
  insist(runs == runs_before + 1, what, ", should run the package once.");
  insist(x.equal(before), what, ", changed x.");
  insist(y.ne(-1).any().item<bool>(), what, ", wrote nothing to y. Assigning to a tensor "
         "variable does not write to its memory, and copy_ does.");
  insist(y.slice(0, 0, cells).equal(answer(x, outputs)), what, ", wrote the wrong values to y.");
  insist(y[cells].eq(-1).all().item<bool>(), what, ", wrote past the end of y.");
  return address == x.data_ptr();
}

inline void load_and_free() {
  Model *a = loaded("a.pt2"), *b = loaded("b.pt2");
  insist(a != b && alive == 2, "Two handles should have a loader each. Loaders alive: ", alive);
  auto* release = written(c_free, "model_free");
  doing("model_free", [&] { release(a); });
  insist(alive == 1, "model_free should destroy the handle's loader.");
  doing("model_free", [&] { release(b); });
  doing("model_free(NULL)", [&] { release(nullptr); });
}

inline void predict() {
  Model *a = loaded("a.pt2"), *b = loaded("b.pt2");
  for (int64_t cells : {4, 1, 3}) predicts(a, cells, 3, 2), predicts(b, cells + 2, 5, 4);
}

inline void no_copy() {
  Model* model = loaded("a.pt2");
  for (int64_t cells : {4, 100})
    insist(predicts(model, cells, 3, 2), "On the CPU, the package was given a copy of x.");
}

inline void reports_failures() {
  not_loaded("a missing file", "missing.pt2", "cpu", MODEL_FAILED);
  message_has(c_error, "there is no such file", "a missing file");
  not_loaded("the device 'xpu;0'", "a.pt2", "xpu;0", -1);
  Model* model = loaded("a.pt2");
  auto fail = [&](const Failure& how) {
    float x[3] = {}, y[2];
    failure = &how;
    return c_predict(model, 1, x, 3, y, 2);
  };
  for (const auto& how : failures) {
    refused(c10::str("model_predict, with a package that throws ", how.kind),
            [&] { return fail(how); }, MODEL_FAILED);
    message_has(c_error, how.words, how.kind);
  }
  own_messages(c_error, fail);
  failure = nullptr;
  predicts(model, 2, 3, 2);
  insist(std::string(c_error()).find(failures[0].words) != std::string::npos,
         "A call that succeeded changed the message. It must last until the next failure.");
}

inline void bad_arguments() {
  const int bad = MODEL_BAD_ARGUMENT;
  Model* model = loaded("a.pt2");
  float x[64] = {}, y[64] = {};
  auto with = [&](std::string what, auto... arguments) {
    refused("model_predict with " + what, [&] { return c_predict(arguments...); }, bad);
  };
  with("4 inputs for a package of 3", model, 2, x, 4, y, 2);
  with("3 outputs for a package of 2", model, 2, x, 3, y, 3);
  with("2 inputs for a package of 3", model, 2, x, 2, y, 2);
  with("1 output for a package of 2", model, 2, x, 3, y, 1);
  with("-1 cells", model, -1, x, 3, y, 2);
  with("a null model", nullptr, 2, x, 3, y, 2);
  with("a null x", model, 2, nullptr, 3, y, 2);
  with("a null y", model, 2, x, 3, nullptr, 2);
  not_loaded("a null package", nullptr, "cpu", bad);
  not_loaded("a null device", "a.pt2", nullptr, bad);
  refused("model_load with a null model", [] { return c_load("a.pt2", "cpu", nullptr); }, bad);
}

inline void no_cells() {
  Model* model = loaded("a.pt2");
  float memory[1];
  for (float* array : {memory, static_cast<float*>(nullptr)}) {
    auto what = c10::str("model_predict with no cells", array ? "" : " and null arrays");
    int status = doing(what, [&] { return c_predict(model, 0, array, 3, array, 2); });
    insist(status == MODEL_OK, what, " returned ", status, ".", why());
  }
  refused("model_predict with no cells, and 4 inputs for a package of 3",
          [&] { return c_predict(model, 0, memory, 4, memory, 2); }, MODEL_BAD_ARGUMENT);
  refused("model_predict with no cells, and 3 outputs for a package of 2",
          [&] { return c_predict(model, 0, memory, 3, memory, 3); }, MODEL_BAD_ARGUMENT);
  refused("model_predict with no cells, and a null model",
          [&] { return c_predict(nullptr, 0, memory, 3, memory, 2); }, MODEL_BAD_ARGUMENT);
}

inline void devices() {
  TORCH_CHECK(dlopen(practice_device, RTLD_NOW | RTLD_GLOBAL), dlerror());
  Model* model = loaded("sim.pt2", "sim:1");
  insist(index == 1, "The loader was not given the index of sim:1.");
  Model* on_cpu = loaded("a.pt2");
  predicts(model, 4, 3, 2), predicts(on_cpu, 4, 3, 2);
  not_loaded("a package for the CPU and the device sim", "a.pt2", "sim", -1);
  not_loaded("a package for sim and the device cpu", "sim.pt2", "cpu", -1);
}
}  // namespace watched

int main(int, char** argv) {
  watched::practice_device = argv[1];
  watched::trial("load and free", watched::load_and_free);
  watched::trial("predict", watched::predict);
  watched::trial("no copy", watched::no_copy);
  watched::trial("failures", watched::reports_failures);
  watched::trial("bad arguments", watched::bad_arguments);
  watched::trial("no cells", watched::no_cells);
  watched::trial("devices", watched::devices);
}
"""


@functools.lru_cache(maxsize=1)
def trials_of(program, *arguments):
    """For each trial, the last thing of each kind that it said. An edit makes a new program."""
    ran = run(program, *arguments, env={"TENSORTRAIL_SIM_DEVICES": 2})
    said = collections.defaultdict(dict)
    for kind, words in re.findall(r"^@(\w+) (.*)", ran.out, re.MULTILINE):
        if kind == "trial":
            name = words
        said[name][kind] = words
    return said


def passes(name, before, file, after, flags=(), arguments=()):
    try:
        program = executable(f'{TRIALS}{before}#include "{os.path.relpath(file)}"{after}', flags)
    except CompileError as error:
        raise Mistake(f"It does not compile with the checker's program.\n{error.brief}") from None
    said = trials_of(os.fspath(program), *arguments)[name]
    if "wrong" in said:
        raise Mistake(said["wrong"])
    if "right" not in said:
        number = int(said["signal"])
        fate = "ended" if not number else f"crashed ({signal.Signals(number).name})"
        fate = "hung" if number == signal.SIGALRM else fate
        raise Mistake(f"The program {fate} in {said.get('doing', 'your code')}.")


def guards(header):
    passes("guarded", "", header, CALLS_GUARDED)


def quick_stage(name):
    def use(file):
        flags = [f"-I{project('tissue')}", "-ldl"]
        passes(name, LOADER, file, CALLS_MODEL, flags, [practice.library()])

    return Stage(name, use=use)


def target():
    """The device that the lesson's package is compiled for."""
    return device() if device().type in ("xpu", "cuda") else torch.device("cpu")


@functools.cache
def in_python():
    """One cell's voltage at each step, and the sheet's voltages at the end."""
    names = runpy.run_path(str(project("tissue") / "cell_model.py"))
    model, cell, trace = names["trained"](), torch.tensor([0.0, -0.6, 0.7]), []
    for _ in range(300):
        trace.append(cell[0].item())
        cell[:2] += 0.05 * model(cell)
    return torch.tensor(trace), list(names["simulate"](model))[-1]


def build(file, program):
    if not PACKAGE.exists():
        raise Mistake(f"There is no {PACKAGE} yet. Run the lesson's cells, down to this one.")
    # Ninja goes by files' times, so it compiles a copy that changes only when the text does.
    copy, text = BUILD / "checked.cc", f'#line 1 "{os.path.relpath(file)}"\n{file.read_text()}'
    if not (copy.exists() and copy.read_text() == text):
        BUILD.mkdir(exist_ok=True)
        copy.write_text(text)
    settings = [f"-DCMAKE_PREFIX_PATH={torch.utils.cmake_prefix_path};{sys.prefix}"]
    if torch.version.cuda or torch.version.xpu:
        settings += [f"-DTorch_DIR={CPU_TORCH}", "-DWITH_GPU=ON"]
    settings += [f"-DMODEL_SOURCE={copy.absolute()}", f"-DWITH_SOLVER={program == 'tissue'}"]
    configure = ["cmake", "-S", project("tissue"), "-B", BUILD, "-G", "Ninja", *settings]
    run(*configure, env={"FC": "gfortran"})
    run("cmake", "--build", BUILD, "--target", program)
    return BUILD / program


_results = {}  # what the two programs gave, by the text of the answer


def compare(file, name, text, wanted):
    """A GPU may multiply in TF32, which moves the steep edges of a wave."""
    got = torch.tensor([float(word) for word in text.split()])
    if got.numel() != wanted.numel():
        raise Mistake(f"{name} gave {got.numel()} voltages; it should give {wanted.numel()}.")
    _results[file.read_text(), name] = got = got.view_as(wanted)
    error = (got - wanted).abs().mean()
    if not error < (0.001 if target().type == "cpu" else 0.05):
        raise Mistake(f"The voltages from {name} differ from Python's by {error:.3f} on average.")


def runs_from_c(file):
    ran = run(build(file, "one_cell"), PACKAGE, target(), timeout=120)
    compare(file, "one_cell", ran.out, in_python()[0])


def runs_from_fortran(file):
    solver, kind = build(file, "tissue"), target().type
    count = 0 if kind == "cpu" else getattr(torch, kind).device_count()
    devices = [f"{kind}:{index}" for index in range(count)] or [kind]
    here = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]

    def launch(package, **options):
        command = ["mpiexec.hydra", *here, "-n", 2, solver, package, BUILD / "voltage.txt"]
        return run(*command, *devices, env={"OMP_NUM_THREADS": 1}, timeout=120, **options)

    launch(PACKAGE)
    compare(file, "tissue", (BUILD / "voltage.txt").read_text(), in_python()[1])
    ran = launch("out/missing.pt2", check=False)
    if not re.search(r"rank \d: status 2: \S", ran.err):
        raise Mistake(f"With no package, the solver should get MODEL_FAILED.\n{ran.fault}")


def draw_the_voltages(file):
    from matplotlib import pyplot

    trace = _results[file.read_text(), "one_cell"]
    sheet = _results.get((file.read_text(), "tissue"))
    count = 1 if sheet is None else 2
    _, axes = pyplot.subplots(1, count, figsize=(4.2 * count, 2.9), layout="tight", squeeze=False)
    left, right = axes[0, 0], axes[0, -1]
    left.plot(in_python()[0], linewidth=6, alpha=0.3, label="Python")
    left.plot(trace, "k", linewidth=1, label="C")
    left.set(title="One cell, from C", xlabel="step", ylabel="voltage")
    left.legend(loc="upper right")
    if sheet is None:
        return "One cell's voltage, from your library: it fires once, and returns to rest."
    right.imshow(sheet, cmap="magma", vmin=-2, vmax=2, origin="lower")
    right.axhline(31.5, color="white", linestyle="--", linewidth=1)
    right.set(title="The sheet, from Fortran", xticks=[])
    right.set_yticks([16, 48], ["rank 0", "rank 1"])
    return (
        "From your library: one cell fires and returns to rest, and a spiral wave crosses the "
        "line between the two ranks with no break."
    )


EXERCISES = [
    Exercise(
        name="clip",
        takes=["file"],
        cases=lambda: [()],
        use=declares_clip,
    ),
    Exercise(
        name="wrap_field",
        cpp=True,
        cases=padded_fields,
        reference=wrap_field,
        memory=True,
    ),
    Exercise(
        name="save_field",
        takes=["file"],
        cases=lambda: [()],
        use=saves_fields,
    ),
    Exercise(
        name="guarded",
        cpp=True,
        bug_hunt=True,
        takes=["file"],
        cases=lambda: [()],
        use=guards,
    ),
    Exercise(
        name="model",
        cpp=True,
        takes=["file"],
        stages=[
            *map(quick_stage, ["load and free", "predict", "no copy", "failures"]),
            *map(quick_stage, ["bad arguments", "no cells", "devices"]),
            Stage("from C", use=runs_from_c),
            *[Stage("from Fortran, on two ranks", use=runs_from_fortran)] * WITH_SOLVER,
        ],
        picture=draw_the_voltages,
    ),
]
