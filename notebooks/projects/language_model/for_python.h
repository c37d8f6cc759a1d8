// Hands a model to Python, for lesson 25's measurements.
#pragma once
#include <torch/extension.h>

#include "model.h"

// Adds a function of that name to the module. Each call of it loads a new model, and returns that
// model's `read`. The model's memory is freed when Python drops that.
inline void add_model(py::module_& module, const char* name, MakeLinear linear, MakeLayer layer) {
  module.def(name, [=] {
    auto model = std::make_shared<Model>("out/smollm", torch::kCPU, /*room=*/512, linear, layer);
    return py::cpp_function([model](const torch::Tensor& ids) { return model->read(ids); });
  });
}
