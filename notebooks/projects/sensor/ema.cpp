// The moving average of lesson 07, for float32. Loading this library registers it.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

at::Tensor ema(const at::Tensor& x, double decay) {
  TORCH_CHECK(x.dim() == 1, "expected a vector, not ", x.sizes());
  auto out = at::empty(x.sizes(), x.options());
  auto from = x.accessor<float, 1>(), to = out.accessor<float, 1>();
  double level = 0;
  for (int64_t i = 0; i < x.size(0); ++i) {
    level = decay * level + (1 - decay) * from[i];
    to[i] = level;
  }
  return out;
}

TORCH_LIBRARY(sensor, lib) { lib.def("ema(Tensor x, float decay) -> Tensor"); }
TORCH_LIBRARY_IMPL(sensor, CPU, lib) { lib.impl("ema", &ema); }
