#include <torch/torch.h>

#include "kit/devices.h"
#include "model.h"
#include "stand_in.h"

// They are weak symbols, so that an answer links before it has all four.
extern "C" {
__attribute__((weak)) decltype(model_load) model_load;
__attribute__((weak)) decltype(model_predict) model_predict;
__attribute__((weak)) decltype(model_free) model_free;
__attribute__((weak)) decltype(model_error) model_error;
}

namespace watched {
auto* volatile c_load = &model_load;
auto* volatile c_predict = &model_predict;
auto* volatile c_free = &model_free;
auto* volatile c_error = &model_error;
}  // namespace watched

#include "answer.h"

namespace watched {

using kit::loaders_alive, kit::loads, kit::runs;

template <class Function>
Function* written(Function* function, const char* name) {
  insist(function, "There is no ", name, " yet, or its parameters differ from the header's.");
  return function;
}

std::string why() { return c_error && c_error() ? c10::str(" It says: ", c_error()) : ""; }

void refused(const std::string& what, std::function<int()> call, int wanted) {
  Model* unused = nullptr;
  doing("model_load", [&] { return c_load("gone.pt2", "cpu", &unused); });
  int status = doing(what, call);
  insist(wanted < 0 ? status != MODEL_OK : status == wanted, what, " returned ", status,
         "; it should ", wanted < 0 ? "fail" : wanted == MODEL_FAILED ? "return MODEL_FAILED"
                                                         : "return MODEL_BAD_ARGUMENT", ".");
  message_has(written(c_error, "model_error"), "", what);
  message_lacks(c_error, "it has gone", what);
}

void not_loaded(const std::string& what, const char* package, const char* on, int wanted) {
  static char junk[1024];
  auto* model = reinterpret_cast<Model*>(junk);
  const int before = loaders_alive;
  refused("model_load with " + what, [&] { return c_load(package, on, &model); }, wanted);
  insist(!model, "After model_load with ", what, ", *model should be NULL.");
  insist(loaders_alive == before, "model_load with ", what, " failed, but left a loader alive.");
}

Model* loaded(const char* package, const char* on = "cpu") {
  Model* model = nullptr;
  auto* load = written(c_load, "model_load");
  int status = doing("model_load", [&] { return load(package, on, &model); });
  insist(status == MODEL_OK, "model_load returned ", status, " for a good package.", why());
  insist(model, "model_load returned MODEL_OK, but did not set *model.");
  return model;
}

// Says whether the package read the caller's own array.
bool predicts(Model* model, int64_t cells, int64_t inputs, int64_t outputs) {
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

void load_and_free() {
  Model *a = loaded("a.pt2"), *b = loaded("b.pt2");
  insist(a != b && loaders_alive == 2,
         "Two handles should have a loader each. Loaders alive: ", loaders_alive.load());
  auto* release = written(c_free, "model_free");
  doing("model_free", [&] { release(a); });
  insist(loaders_alive == 1, "model_free should destroy the handle's loader.");
  doing("model_free", [&] { release(b); });
  doing("model_free(NULL)", [&] { release(nullptr); });
}

void predict() {
  Model *a = loaded("a.pt2"), *b = loaded("b.pt2");
  for (int64_t cells : {4, 1, 3}) predicts(a, cells, 3, 2), predicts(b, cells + 2, 5, 4);
}

void no_copy() {
  Model* model = loaded("a.pt2");
  for (int64_t cells : {4, 100})
    insist(predicts(model, cells, 3, 2), "On the CPU, the package was given a copy of x.");
}

void reports_failures() {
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

void bad_arguments() {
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

void no_cells() {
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

void devices() {
  kit::open_device("sim");
  Model* model = loaded("sim.pt2", "sim:1");
  insist(index == 1, "The loader was not given the index of sim:1.");
  Model* on_cpu = loaded("a.pt2");
  predicts(model, 4, 3, 2), predicts(on_cpu, 4, 3, 2);
  not_loaded("a package for the CPU and the device sim", "a.pt2", "sim", -1);
  not_loaded("a package for sim and the device cpu", "sim.pt2", "cpu", -1);
}

}  // namespace watched

int main() {
  watched::stage_in_a_child("load and free", watched::load_and_free);
  watched::stage_in_a_child("predict", watched::predict);
  watched::stage_in_a_child("no copy", watched::no_copy);
  watched::stage_in_a_child("failures", watched::reports_failures);
  watched::stage_in_a_child("bad arguments", watched::bad_arguments);
  watched::stage_in_a_child("no cells", watched::no_cells);
  watched::stage_in_a_child("devices", watched::devices);
}
