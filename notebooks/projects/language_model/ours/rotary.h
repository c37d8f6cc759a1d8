#pragma once
#include <torch/torch.h>

inline torch::Tensor angles(int64_t start, int64_t n, int64_t size, double theta,
                            torch::Device device) {
  const auto options = torch::dtype(torch::kFloat32).device(device);
  auto speeds = torch::pow(theta, -torch::arange(0, size, 2, options) / size);
  return torch::outer(torch::arange(start, start + n, options), speeds);
}

inline torch::Tensor rotate(const torch::Tensor& x, const torch::Tensor& cos,
                            const torch::Tensor& sin) {
  const auto halves = x.chunk(2, -1);
  const auto a = halves[0], b = halves[1];
  return torch::cat({a * cos - b * sin, b * cos + a * sin}, -1);
}
