#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "queue_for.h"

using at::Tensor;

void launch_rms_norm(sycl::queue&, const float*, const float*, float*, size_t, size_t, float);

// Checks the arguments, and makes the result. With no values in it, this is also the fake kernel.
Tensor empty_result(const Tensor& x, const Tensor& weight, double) {
  TORCH_CHECK(x.device() == weight.device(), "x is on ", x.device(), ", but weight is not");
  TORCH_CHECK(x.dtype() == at::kFloat && weight.dtype() == at::kFloat, "expected float32");
  TORCH_CHECK(x.dim() > 0 && weight.dim() == 1 && weight.sym_size(0) == x.sym_size(-1),
              "expected sizes [..., n] and [n], not ", x.sym_sizes(), " and ", weight.sym_sizes());
  return x.new_empty_symint(x.sym_sizes());
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps) {
  const c10::DeviceGuard guard(x.device());
  Tensor y = empty_result(x, weight, eps);
  if (y.numel() == 0) return y;
  const Tensor in = x.contiguous(), w = weight.contiguous();
  sycl::queue queue = queue_for(x.device());
  launch_rms_norm(queue, in.data_ptr<float>(), w.data_ptr<float>(), y.data_ptr<float>(),
                  x.numel() / w.numel(), w.numel(), float(eps));
  if (x.is_cpu()) queue.wait_and_throw();
  return y;
}

TORCH_LIBRARY(sycl_norm, lib) { lib.def("rms_norm(Tensor x, Tensor weight, float eps) -> Tensor"); }
TORCH_LIBRARY_IMPL(sycl_norm, XPU, lib) { lib.impl("rms_norm", &rms_norm); }
TORCH_LIBRARY_IMPL(sycl_norm, CPU, lib) { lib.impl("rms_norm", &rms_norm); }
TORCH_LIBRARY_IMPL(sycl_norm, Meta, lib) { lib.impl("rms_norm", &empty_result); }
