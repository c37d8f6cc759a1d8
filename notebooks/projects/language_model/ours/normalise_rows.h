#pragma once
#include <torch/torch.h>

inline torch::Tensor normalise_rows(const torch::Tensor& x, const torch::Tensor& weight,
                                    float eps) {
  auto result = torch::empty_like(x);
  const int64_t width = x.size(1);
  const float* w = weight.data_ptr<float>();
  for (int64_t row = 0; row < x.size(0); ++row) {
    const float* in = x.data_ptr<float>() + row * width;
    float* out = result.data_ptr<float>() + row * width;
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < width; ++i) sum += in[i] * in[i];
    const float scale = 1 / std::sqrt(sum / width + eps);
    for (int64_t i = 0; i < width; ++i) out[i] = in[i] * scale * w[i];
  }
  return result;
}
