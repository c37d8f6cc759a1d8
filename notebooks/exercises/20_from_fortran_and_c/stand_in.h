// Packages with a linear model of any size.
#pragma once

#include "kit/watched_loader.h"
#include "trials.h"

namespace watched {

struct Shape {
  int64_t inputs, outputs;
  std::string device;
};

inline const std::map<std::string, Shape> packages = {
    {"a.pt2", {3, 2, "cpu"}}, {"b.pt2", {5, 4, "cpu"}}, {"sim.pt2", {3, 2, "sim"}}};
inline int index = -1;           // that the latest loader was given
inline const void* address;      // of the latest input
inline const Failure* failure;   // which each run raises, if it is set

inline at::Tensor answer(const at::Tensor& x, int64_t outputs) {
  return x.matmul(at::arange(x.size(1) * outputs, x.options()).view({-1, outputs})) + 1;
}

inline at::Tensor run(const Shape& shape, const at::Tensor& x) {
  if (failure) failure->raise();
  insist(x.dim() == 2 && x.size(0) > 0 && x.size(1) == shape.inputs, "The package takes [cells, ",
         shape.inputs, "], with one cell or more, but was given ", x.sizes(), ".");
  insist(x.is_contiguous(), "The package's input is not contiguous, so it would be misread.");
  address = x.data_ptr();
  return answer(x, shape.outputs);
}

}  // namespace watched

kit::Package kit::package_at(const std::string& path) {
  if (path == "missing.pt2") throw std::runtime_error("there is no such file");
  if (path == "gone.pt2") throw std::runtime_error("it has gone");
  insist_on_path(watched::packages.contains(path), path);
  const watched::Shape shape = watched::packages.at(path);
  return {
      .metadata = {{"inputs", std::to_string(shape.inputs)},
                   {"outputs", std::to_string(shape.outputs)},
                   {"device", shape.device},
                   {"AOTI_DEVICE_KEY", shape.device}},
      .device = at::Device(shape.device == "cpu" ? "cpu" : "sim:1"),
      .inputs = 1,
      .dtype = at::kFloat,
      .on_load = [](const LoadOptions& options) { watched::index = options.index; },
      .run = [shape](const Tensors& inputs) { return Tensors{watched::run(shape, inputs[0])}; },
  };
}
