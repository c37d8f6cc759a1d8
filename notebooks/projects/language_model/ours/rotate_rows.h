#pragma once
#include <torch/torch.h>

inline void rotate_rows(torch::Tensor rows, int64_t heads, const torch::Tensor& cosines,
                        const torch::Tensor& sines) {
  const int64_t half = cosines.size(1);
  for (int64_t row = 0; row < rows.size(0); ++row) {
    const float* cos = cosines.data_ptr<float>() + row * half;
    const float* sin = sines.data_ptr<float>() + row * half;
    for (int64_t h = 0; h < heads; ++h) {
      float* head = rows.data_ptr<float>() + row * rows.size(1) + h * 2 * half;
      for (int64_t i = 0; i < half; ++i) {
        const float a = head[i], b = head[half + i];
        head[i] = a * cos[i] - b * sin[i];
        head[half + i] = b * cos[i] + a * sin[i];
      }
    }
  }
}
