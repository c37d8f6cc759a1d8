#pragma once
#include <torch/torch.h>

inline torch::Tensor int8_product(torch::Tensor x, torch::Tensor integers, torch::Tensor scales) {
  TORCH_CHECK_VALUE(x.is_cpu() && integers.is_cpu() && scales.is_cpu(), "expected CPU tensors");
  TORCH_CHECK_VALUE(x.dim() == 2 && integers.dim() == 2 && x.size(1) == integers.size(1),
                    "cannot multiply sizes ", x.sizes(), " and ", integers.sizes());
  const int64_t n = x.size(0), outputs = integers.size(0), inputs = integers.size(1);
  TORCH_CHECK_VALUE(scales.dim() == 1 && scales.size(0) == outputs, "expected one scale a row");
  x = x.contiguous();
  integers = integers.contiguous();
  scales = scales.contiguous();
  auto y = torch::empty({n, outputs}, x.options());
  const float *in = x.data_ptr<float>(), *scale = scales.data_ptr<float>();
  const int8_t* weights = integers.data_ptr<int8_t>();
  float* out = y.data_ptr<float>();

  at::parallel_for(0, outputs, 32, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int8_t* w = weights + row * inputs;   // it stays in the cache for all the tokens
      for (int64_t token = 0; token < n; ++token) {
        const float* values = in + token * inputs;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < inputs; ++i) sum += w[i] * values[i];
        out[token * outputs + row] = sum * scale[row];
      }
    }
  });
  return y;
}
